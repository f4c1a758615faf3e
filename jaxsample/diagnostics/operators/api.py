"""`transition_operator` and `spectral_gap`."""

from typing import Any

from jaxsample.diagnostics.operators.block import UniformBlock
from jaxsample.diagnostics.operators.operator import Operator
from jaxsample.diagnostics.operators.single_site import SingleSite
from jaxsample.diagnostics.operators.space import chain_states
from jaxsample.diagnostics.operators.sweep import SweepOperator
from jaxsample.dynamics import NAMED, RandomScan, names_of
from jaxsample.dynamics.single_site import OneSiteAStep
from jaxsample.errors import Argument, BadInput, TooLarge, fraction, one_of, whole_number
from jaxsample.models import Model
from jaxsample.plan.threshold import auto_thresholds
from jaxsample.plan.union import Union
from jaxsample.results import Estimate
from jaxsample.runtime import Models, Progress, Report, progress_from
from jaxsample.seeds import seed_of

_DYNAMICS = ("random", "metropolis", "sweep", "block")


def transition_operator(
    model: Any,
    dynamics: str = "random",
    degree_threshold: Any = None,
    *,
    block_size: int | None = None,
    order: Any = None,
) -> Any:
    """The exact `Operator` of one step on U, up to 2^20 states; for a list of models, a list of them.

    `dynamics` is "random" (the paper's Figure 1), "metropolis", "sweep", or "block" with `block_size` r (section 4.1).
    A sweep takes a fixed `order` of site positions in place of the sampler's shuffled classes.

    >>> import jaxsample as js
    >>> chain = transition_operator(js.HardCore(js.grid(1, 2)))
    >>> chain.matrix()
    array([[0.5 , 0.25, 0.25],
           [0.25, 0.75, 0.  ],
           [0.25, 0.  , 0.75]])
    >>> round(chain.relaxation_time, 9), chain.mixing_time(0.25)
    (4.0, 3)
    """
    models = Models.of(model)
    operators = [_operator(each, dynamics, degree_threshold, block_size, order) for each in models.each]
    return operators if models.batch else operators[0]


def spectral_gap(
    model: Any,
    dynamics: str = "random",
    degree_threshold: Any = None,
    *,
    block_size: int | None = None,
    seed: Any = 0,
    confidence: float = 0.95,
    accept_diagnosed: bool = False,
    progress: bool | Report | Progress | None = None,
) -> Any:
    """An `Estimate` of 1 - λ2 for one step; for a list of models, a list of them.

    It is exact up to 2^20 states on U, and past that comes from the slowest mode of stationary replicas. A list's
    replicas run together. For "sweep", λ2 is that of a sweep averaged over the orders of its colour classes and their
    reverses, whether it is exact or estimated. `accept_diagnosed` and `progress` are as for `js.sample`.

    >>> import jaxsample as js
    >>> print(spectral_gap(js.HardCore(js.grid(1, 2))))
    0.25 (exact)
    """
    models, confidence = Models.of(model), fraction("confidence", confidence)
    keys = models.keys(seed)

    def exact(each: Model) -> Estimate | None:
        try:
            return _operator(each, dynamics, degree_threshold, block_size, None).gap_estimate
        except TooLarge:
            if dynamics == "block":
                raise
            return None

    with progress_from(progress) as tracker:
        tracker.begin("exact gaps", len(models.each))
        gaps = []
        for each in models.each:
            gaps.append(exact(each))
            tracker.add(1)
        if large := [position for position, gap in enumerate(gaps) if gap is None]:
            from jaxsample.diagnostics.relaxation import gap_estimate

            batch, seeds = [models.each[p] for p in large], [seed_of(keys[p]) for p in large]
            options: dict[str, Any] = {"accept_diagnosed": accept_diagnosed, "progress": tracker}
            found = gap_estimate(batch, dynamics, degree_threshold, seeds, confidence, **options)
            for position, gap in zip(large, found, strict=True):
                gaps[position] = gap
    return gaps if models.batch else gaps[0]


def _operator(model: Model, dynamics: str, degree_threshold: Any, block_size: Any, order: Any) -> Operator:
    if dynamics in names_of(lambda each: not each.has_exact_operator):
        raise BadInput(Argument("dynamics", dynamics), " has no exact operator: estimate its gap from samples instead.")
    one_of("dynamics", dynamics, _DYNAMICS)
    if (dynamics == "block") != (block_size is not None):
        raise BadInput(
            f"dynamics={dynamics!r} with block_size={block_size!r}: 'block' needs a size, and no other does."
        )
    chain = NAMED.get(dynamics, RandomScan())  # a block dynamics sums out as Figure 1 does
    if order is not None and isinstance(chain, OneSiteAStep):
        raise BadInput(f"dynamics={dynamics!r} has no order: leave order out, or use 'sweep'.")
    size = None if block_size is None else whole_number("block_size", block_size, 1)
    checked = chain.threshold(degree_threshold)
    threshold = int(auto_thresholds(Union([model]))[0]) if isinstance(checked, str) else checked
    space = chain_states(model, threshold)
    if size:
        return UniformBlock(model, threshold, space, size)
    if isinstance(chain, OneSiteAStep):
        return SingleSite(model, chain, threshold, space)
    return SweepOperator(model, threshold, space, order)
