"""A TV curve as a figure."""

from typing import Any

import numpy as np

from jaxsample.diagnostics.tv.band import mixing_time, require_curve


def plot_tv_curve(curve: Any, epsilon: float | None = 0.25, ax: Any = None) -> Any:
    """Draw a curve with its band, the plug-in, its noise floor and the mixing time. Returns the matplotlib Figure."""
    from matplotlib.figure import Figure

    time, about = require_curve(curve)["time"].values, curve.attrs
    if ax is None:
        ax = Figure(figsize=(7, 4.5), layout="constrained").subplots()
    bottom = max(min(float(curve["high"].min()), epsilon or 1, 0.1) / 5, 1e-9)
    band = f"{100 * about['confidence']:g}% band"
    ax.fill_between(time, np.maximum(curve["low"], bottom), curve["high"], color="C0", alpha=0.2, lw=0, label=band)
    ax.plot(time, curve["high"], color="C0", lw=0.8)
    # Where the band reaches 0 the value is noise, which a logarithmic axis would magnify.
    ax.plot(time, curve["value"].where(curve["low"] > 0), "o-", color="C0", ms=4, label="measured distance")
    if curve["plug_in"].notnull().any():
        ax.plot(time, curve["plug_in"], "x", color="C1", ms=4, label="plug-in")
        ax.plot(time, curve["noise_floor"], ":", color="C1", label="its noise floor")
    if epsilon is not None:
        found = mixing_time(curve, epsilon)
        span = f"{found.low:,.0f}" + (
            " or more" if np.isinf(found.high) else f" to {found.high:,.0f}" * (found.low < found.high)
        )
        ax.axhline(epsilon, color="0.4", ls="--", lw=1, label=f"ε = {epsilon:g}, reached at {span}")
    ax.set(yscale="log", ylim=(bottom, 1.3), xlabel=about["unit"], ylabel="TV distance from the model")
    ax.locator_params(axis="x", integer=True)
    chain = f"{about['dynamics']} dynamics, D = {about['degree_threshold']}, {about['chains']:,} chains"
    ax.set_title(f"{about['model']}\n{chain}", fontsize="medium", parse_math=False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
    return ax.figure
