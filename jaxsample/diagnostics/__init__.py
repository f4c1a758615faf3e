"""Numbers for the objects of mixing theory: distances, spectra, influences and the convergence of chains."""

from jaxsample.lazy import lazy_names

_NAMES = {
    "tv": ("mixing_time", "plot_tv_curve", "tv_curve", "tv_distance"),
    "brackets": ("marginal_brackets",),
    "operators": ("spectral_gap", "transition_operator"),
    "inspection": ("inspect_graph",),
    "influence": (
        "Influence",
        "influence_matrix",
        "influence_row_sums",
        "marginal_bound",
        "spectral_independence",
        "worst_case_independence",
    ),
    "relaxation": ("gap_estimate", "relaxation_time"),
    "convergence": ("ChainSummary", "autocorrelation_time", "chain_summary", "ess", "nested_rhat", "rhat"),
    "windows": ("Equilibration", "equilibration"),
    "coupling": ("CouplingTimes", "coupling_times"),
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES)
