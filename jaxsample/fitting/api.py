"""`js.fit`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsample import exact
from jaxsample.errors import (
    Argument,
    BadInput,
    Message,
    NotMixed,
    Phrase,
    Remedy,
    TooLarge,
    fraction,
    one_of,
    whole_number,
)
from jaxsample.exact.costs import concrete
from jaxsample.fitting import targets
from jaxsample.fitting.chains import PersistentChains
from jaxsample.fitting.descent import Descent
from jaxsample.fitting.elimination import Elimination
from jaxsample.fitting.objective import Objective
from jaxsample.fitting.result import Fit
from jaxsample.fitting.steps import from_optax, preconditioned
from jaxsample.models import Model
from jaxsample.pilots import ACCEPT, accepted, advice
from jaxsample.results import Estimate
from jaxsample.results.guarantee import closed_form
from jaxsample.runtime import Progress, Report, progress_from
from jaxsample.seeds import Key, key_of

TOLERANCE = 0.003
LEAST_SAMPLED_TOLERANCE = 1e-4
_ROUNDS = 4


def fit(
    model: Model,
    marginals: Any = None,
    *,
    correlations: Any = None,
    data: Any = None,
    parameters: str | Sequence[str] | None = None,
    shared: bool | str | Sequence[str] = False,
    optimizer: Any = None,
    tolerance: float = TOLERANCE,
    method: str = "auto",
    max_steps: int = 5000,
    seed: Any = 0,
    accept_diagnosed: bool = False,
    on_failure: str = "raise",
    progress: bool | Report | Progress | None = None,
) -> Fit:
    """Find parameters whose model has these marginals and correlations, or that make `data` most likely.

    Both minimise ln Z(θ) - θ · target, which is convex, and whose gradient is E_θ[statistic] - target (Wainwright and
    Jordan). The error that is left is measured afresh: exactly, or from samples with a guarantee.

    >>> import jaxsample as js
    >>> js.fit(js.HardCore(js.grid(1, 2)), marginals=[0.25, 0.5]).model.fugacity.round(4)
    array([1., 2.])

    Args:
        model: The graph, the pins, the start of the fit, and the parameters that are not fitted.
        marginals: P(site is 1), to fit fugacities or fields: a number, an array, a dict by label or an attribute.
        correlations: The mean of s s' on each edge, in the same forms, to fit Ising couplings. For a `binary`
            model that is the probability that both ends are 1.
        data: Instead of those, observed states: a `Samples`, or 0 and 1 as state × site.
        parameters: With `data`, the names of the parameters to fit: all of them.
        shared: The names of those that are one number for all sites or edges, or True for all.
        optimizer: An optax optimizer, for θ = ln(fugacity), 2 · field, and 2 · coupling = ln(edge_weight),
            over the temperature. A `binary` model has no factor of 2.
        tolerance: The most that a marginal or correlation may be off; for a shared parameter, their mean.
        method: "exact" gradients, persistent "chains", or "auto": exact where elimination is cheap.
        max_steps: How many gradients the fit may use.
        seed: An int or a JAX key.
        accept_diagnosed: Let "diagnosed" samples measure the error where no theorem excludes a hidden phase.
        on_failure: "raise" `BadInput` if the targets look infeasible and `NotMixed` if the tolerance can't be shown
            to hold, or "keep" that result, with its `failure`.
        progress: False hides the bar of a long call. A function is called with (stage, share done or None).
    """
    model, tolerance, key = concrete(model), fraction("tolerance", tolerance), key_of(seed)
    one_of("method", method, ("auto", "exact", "chains"))
    one_of("on_failure", on_failure, ("raise", "keep"))
    max_steps = whole_number("max_steps", max_steps, 1)
    objective = _objective(model, marginals, correlations, data, parameters, shared, tolerance)
    with progress_from(progress) as tracker:
        result = _solve(objective, optimizer, tolerance, method, max_steps, key, accepted(accept_diagnosed), tracker)
    if result.failure and on_failure == "raise":
        message = Message(result.failure, " To see the fit as it stands, pass ", Remedy("on_failure", "keep"), ".")
        raise BadInput(message) if result.infeasible else NotMixed(message, [result], [0])
    return result


def _objective(
    model: Model, marginals: Any, correlations: Any, data: Any, parameters: Any, shared: Any, tolerance: float
) -> Objective:
    if (data is None) == (marginals is None and correlations is None):
        given = Message(Remedy("marginals"), " or ", Remedy("correlations"), ", or else ", Remedy("data"))
        raise BadInput("A fit needs either targets or observed states: give ", given, ".")
    natural, margin = model.natural_parameters(), tolerance / 10
    names = natural.site, natural.bond
    if data is None:
        if parameters is not None:
            clash = Message(Argument("parameters"), " goes with ", Remedy("data"))
            raise BadInput(clash, ". Marginals fit fugacities or fields, and correlations couplings.")
        sites = None if marginals is None else targets.site_targets(model, marginals)
        bonds = None if correlations is None else targets.edge_targets(model, correlations)
    else:
        sites, bonds, count = targets.observed(model, data)
        fittable = [name for name in model.params if name in names]
        chosen = _names("parameters", True if parameters is None else parameters, fittable)
        if not chosen:
            raise BadInput(f"parameters={parameters!r} leaves nothing to fit: name some of {', '.join(fittable)}.")
        sites, bonds = sites if names[0] in chosen else None, bonds if names[1] in chosen else None
        margin = min(margin, 1 / (count + 1))
    fitted = [name for name, target in zip(names, (sites, bonds), strict=True) if name and target is not None]
    return Objective(model, sites, bonds, _names("shared", shared, fitted), margin, exact_zeros=data is None)


def _names(option: str, given: Any, known: list[str]) -> list[str]:
    if isinstance(given, bool):
        return known if given else []
    return [one_of(option, name, known) for name in (given if isinstance(given, list | tuple | set) else [given])]


def _source(
    objective: Objective, tolerance: float, method: str, key: Key, accept_diagnosed: bool, progress: Progress
) -> Elimination | PersistentChains:
    if method != "chains":
        progress.begin("looking for an elimination order")
        order = exact.cost(objective.model) if method == "exact" else exact.cheap_order(objective.model)
        if order:
            return Elimination(objective, order)
    if tolerance < LEAST_SAMPLED_TOLERANCE:
        raise TooLarge(
            Argument("tolerance", tolerance),
            " is past the limit for chains, whose work grows as 1 / tolerance²: ",
            Message(f"give {LEAST_SAMPLED_TOLERANCE:g} or more, or try ", Remedy("method", "exact"), "."),
        )
    return PersistentChains(objective, tolerance, key, progress, accept_diagnosed)


def _solve(
    objective: Objective,
    optimizer: Any,
    tolerance: float,
    method: str,
    max_steps: int,
    key: Key,
    accept_diagnosed: bool,
    progress: Progress,
) -> Fit:
    if not objective.size:
        none = Estimate(value=0, low=0, high=0, quantity="worst error", guarantee=closed_form("nothing varies"))
        return Fit(
            model=objective.model, error=none, tolerance=tolerance, history=np.zeros(0), residuals={}, method="exact"
        )
    step = None if optimizer is None else from_optax(optimizer, objective)
    source = _source(objective, tolerance, method, key, accept_diagnosed, progress)
    descent = Descent(source, step or preconditioned(objective, source.resolution), tolerance, max_steps)
    exactly = isinstance(source, Elimination)
    for _ in range(_ROUNDS):
        progress.begin("fitting")
        if isinstance(source, Elimination) and step is None:
            theta = source.minimise(max_steps, descent.history)
            error, residuals = source.measure(theta)
            break
        theta = descent.settle()
        error, residuals = _measured(source, theta)
        if error.high <= tolerance or math.isinf(error.high) or descent.spent or objective.runaway(theta):
            break
        descent.refine()
    runaway = None if error.high <= tolerance else objective.runaway(theta)
    return Fit(
        model=objective.model_at(theta),
        error=error,
        tolerance=tolerance,
        history=np.array(descent.history),
        residuals=objective.by_name(residuals * objective.units),
        method="exact" if exactly else "chains",
        failure=None if error.high <= tolerance else _failure(error, tolerance, runaway, descent.history, exactly),
        infeasible=runaway is not None,
    )


def _measured(source: Elimination | PersistentChains, theta: np.ndarray) -> tuple[Estimate, np.ndarray]:
    try:
        return source.measure(theta)
    except NotMixed as error:
        guarantee = error.results[0].guarantee
    unknown = Estimate(value=math.nan, low=0, high=math.inf, quantity="worst error", guarantee=guarantee)
    return unknown, np.full(len(theta), np.nan)


def _failure(error: Estimate, tolerance: float, runaway: str | None, history: list[float], exactly: bool) -> str:
    unmixed = math.isinf(error.high)
    if runaway:
        doubt = "" if exactly else ", or need a model too strong to sample"
        return (
            f"The targets look infeasible{doubt}: {runaway}, and the worst error is still "
            f"{history[-1] if unmixed else error.value:.3g}. Make the targets near it less extreme."
        )
    if unmixed and error.guarantee and ACCEPT in error.guarantee.remedies:
        return Message(
            "The fitted model's marginals can't be checked, as its samples have no guarantee: "
            f"{error.guarantee.method}.",
            advice([ACCEPT]),
        )
    if unmixed and error.guarantee:
        return Message(
            f"The fitted model does not mix ({error.guarantee.method}), so its marginals can't be checked. The targets "
            "may be infeasible or lie past a phase transition: make them less extreme, or try ",
            Remedy("method", "exact"),
            ".",
        )
    return Message(
        f"After {len(history):,} steps the worst error is {error}, which is not shown to be within {tolerance:g}. ",
        Message("Raise ", Remedy.named("max_steps"), " or ", Remedy.named("tolerance")),
        Phrase(", or leave out any optimizer"),
        ". If the error stays, the targets are infeasible.",
    )
