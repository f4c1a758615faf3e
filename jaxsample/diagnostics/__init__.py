"""Numbers for the objects of mixing theory: distances, spectra, influences and the convergence of chains."""

import importlib
from typing import Any

# A name loads on first use, so that one diagnostic does not wait for the imports of all.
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
    "coupling": ("CouplingTimes", "coupling_times"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
