"""The measurements. Each part runs on many models at once, so that their chains share tiles."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from jaxsample import diagnostics, theory
from jaxsample.cli.diagnosis.records import Diagnosis
from jaxsample.diagnostics.influence.independence import usual_draws
from jaxsample.diagnostics.influence.matrix import CHEAP
from jaxsample.diagnostics.influence.pinnings import MOST_SITES
from jaxsample.diagnostics.influence.starts import CHAINS, SharedStarts
from jaxsample.diagnostics.influence.worst_case import best_of_pinnings
from jaxsample.diagnostics.relaxation import relaxation_from
from jaxsample.dynamics import RandomScan, SharedScan
from jaxsample.errors import NotMixed, TooLarge
from jaxsample.results import Estimate, Samples
from jaxsample.runtime import Progress
from jaxsample.sampling import sample
from jaxsample.theory.factorisation import MixingTheorem

_DENSE_STATES = 1024  # up to here the whole spectrum and the exact mixing time are quick
# A large model gets fewer draws for speed, down to _FEW_DRAWS, and a huge one fewer still for memory.
_USUAL_DRAWS, _FEW_DRAWS, _LEAST_DRAWS = 200, 40, 10
_QUICK_SPINS, _TRACE_SPINS = 2.56e8, 1e9
_MOST_INDEPENDENCE_DRAWS = 16  # more would cost as much as all the other parts; --width asks for them
_SITES_REPINNED = 256  # the search for the worst pinning gets this many tries, divided by the number of sites

Batch = list[Diagnosis]  # of models that have one D


class Measurement(NamedTuple):
    name: str
    answers: set[str]  # the values of --only that need it
    take: Callable[[Batch, SharedStarts, Progress], None]


def grouped(diagnoses: Iterable[Diagnosis], key: Callable[[Diagnosis], Hashable]) -> list[Batch]:
    groups = defaultdict(list)
    for each in diagnoses:
        groups[key(each)].append(each)
    return list(groups.values())


def _estimates(call: Callable[..., list[Estimate]], batch: Batch, **options: Any) -> dict[Diagnosis, Estimate]:
    """A call that may need samples. The models that have none with a guarantee are marked, and the others go on."""
    if not batch:
        return {}
    question = batch[0].question
    try:
        found = call(
            [each.model for each in batch],
            degree_threshold=batch[0].threshold,
            seed=[question.seed] * len(batch),
            accept_diagnosed=question.accept_diagnosed,
            **options,
        )
    except NotMixed as error:
        failed = {id(error.results[position].model) for position in error.failed}
        refused = [each for each in batch if id(each.model) in failed] or batch
        for each in refused:
            each.refusal = error.message
        return _estimates(call, [each for each in batch if each not in refused], **options)
    for each, estimate in zip(batch, found, strict=True):
        if estimate.guarantee:
            each.guarantees.add(estimate.guarantee.kind)
    return dict(zip(batch, found, strict=True))


def _independence_samples(diagnosis: Diagnosis) -> int:
    return CHAINS * min(usual_draws(diagnosis.model), _MOST_INDEPENDENCE_DRAWS)


def _influence(batch: Batch, starts: SharedStarts, progress: Progress) -> None:
    question = batch[0].question
    for each in batch:
        each.figures["marginal_bound"] = diagnostics.marginal_bound(each.model, each.threshold)
    estimates: dict[Diagnosis, Estimate] = {}
    for alike in grouped(batch, _independence_samples):
        options = {"samples": _independence_samples(alike[0]), "width": question.width, "progress": progress}
        with nullcontext() if question.width else starts.in_use():  # each try at a width needs fresh samples
            estimates |= _estimates(diagnostics.spectral_independence, alike, **options)
    for each, found in estimates.items():
        progress.add(1)
        each.figures["spectral_independence"] = found
        if found.guarantee is None:  # it needed no samples
            influence = diagnostics.influence_matrix(each.model, each.threshold)
            each.figures["largest_row_sum"] = influence.row_sums.max(initial=0)
            each.arrays["influence"] = influence.matrix
        if "theory" in question.parts:
            theorem = _mixing_theorem(each)
            each.figures |= {"worst_case_independence": theorem.eta, "mixing_theorem": theorem}


def _gap(batch: Batch, starts: SharedStarts, progress: Progress) -> None:
    dynamics, large = batch[0].question.dynamics, []
    for each in batch:
        if not (dynamics.has_exact_operator and _measure_operator(each)):
            large.append(each)
        progress.add(1)
    with starts.in_use():
        gaps = _estimates(diagnostics.gap_estimate, large, dynamics=dynamics, progress=progress)
    for each, gap in gaps.items():
        each.figures |= {"unit": gap.unit, "spectral_gap": gap, "relaxation_time": relaxation_from(gap)}


def _measure_operator(diagnosis: Diagnosis) -> bool:
    """Record what the exact transition operator tells. False if the model has too many states for one."""
    figures, question = diagnosis.figures, diagnosis.question
    try:
        chain = diagnostics.transition_operator(diagnosis.model, question.dynamics.name, diagnosis.threshold)
        figures |= {"unit": chain.unit, "states": chain.n_states, "spectral_gap": chain.gap_estimate}
    except TooLarge:
        return False
    with suppress(TooLarge):
        figures |= {"absolute_gap": chain.absolute_gap, "relaxation_time": chain.relaxation_time}
        figures["detailed_balance_residual"] = chain.detailed_balance_residual
        figures["mixing_time_bounds"] = tuple(chain.mixing_bounds(question.epsilon))
        if chain.n_states <= _DENSE_STATES:
            diagnosis.arrays["spectrum"] = abs(chain.spectrum())
            figures["mixing_time"] = chain.mixing_time(question.epsilon)
    return True


def _draws(diagnosis: Diagnosis) -> int:
    question = diagnosis.question
    spins = question.chains * max(diagnosis.model.n_sites, 1)  # in one draw
    quick = min(max(int(_QUICK_SPINS / spins), _FEW_DRAWS), _USUAL_DRAWS)
    return question.draws or max(min(quick, int(_TRACE_SPINS / spins)), _LEAST_DRAWS)


def _chains(batch: Batch, starts: SharedStarts, progress: Progress) -> None:
    """Models are recorded together if their draws are equally many and equally far apart, and their traces fit."""
    for alike in grouped(batch, lambda each: (_draws(each), each.sweep_length)):
        spins = alike[0].question.chains * _draws(alike[0]) * max(each.model.n_sites for each in alike)
        at_once = math.ceil(_TRACE_SPINS / max(spins, 1))
        for first in range(0, len(alike), at_once):
            _record(alike[first : first + at_once], starts, progress)


def _record(batch: Batch, shared: SharedStarts, progress: Progress) -> None:
    question, models, starts = batch[0].question, [each.model for each in batch], _starts(batch, shared, progress)
    run: dict[str, Any] = {question.dynamics.unit: 0, "draws": _draws(batch[0]), "thin": batch[0].sweep_length}
    run |= {"dynamics": question.dynamics, "degree_threshold": batch[0].threshold, "record": ["states", "size"]}
    # From their true law, chains that share their sites are independent given those, and they run many times as fast.
    if question.dynamics == RandomScan():
        run["dynamics"] = SharedScan(by_word=True)
    for each, start, result in zip(batch, starts, sample(models, init=starts, progress=progress, **run), strict=True):
        _summarise(each, result, start.guarantee.kind)
        progress.add(1)


def _starts(batch: Batch, shared: SharedStarts, progress: Progress) -> Sequence[Samples]:
    """Some of the other parts' samples, if those draw any. These chains run even from starts with no guarantee."""
    question, models = batch[0].question, [each.model for each in batch]
    others_sample = question.parts & {"independence", "gap", "theory"} and batch[0].moving_sites > CHEAP[0]
    if others_sample and question.chains <= CHAINS:
        starts = shared.of(models, progress, question.chains)
        if all(each.guarantee.route != "failed" for each in starts):
            return starts
    options: dict[str, Any] = {"seed": [question.seed] * len(batch), "accept_diagnosed": question.accept_diagnosed}
    return sample(models, question.chains, on_failure="keep", progress=progress, **options)


def _summarise(diagnosis: Diagnosis, result: Samples, guarantee: str) -> None:
    sites, size = diagnostics.chain_summary(result), diagnostics.chain_summary(result, "size")
    origin = "that were NOT shown to be mixed" if guarantee == "none" else f"from {guarantee} samples"
    diagnosis.guarantees.add(guarantee)
    diagnosis.figures |= {
        "unit": diagnosis.question.dynamics.unit,
        "run": f"{result.chains:,} chains {origin}, {_draws(diagnosis):,} draws",
        "free_sites": sites.free.sum(),
        "never_moved": sites.stuck.sum(),
    }
    if sites.free.any():
        diagnosis.figures |= {
            "well_sampled": (sites.free & sites.well_sampled).sum(),
            "largest_rhat": sites.rhat[sites.free].max(),
            "least_ess": sites.ess[sites.free].min(),
            "longest_autocorrelation_time": sites.autocorrelation_time[sites.free].max(),
            "autocorrelation_time_of_size": float(size.autocorrelation_time),
        }
        moved = sites.free & ~sites.stuck
        diagnosis.arrays |= {
            "autocorrelation_times": sites.autocorrelation_time[moved],
            "rhats": sites.rhat[moved],
            "effective_sizes": sites.ess[moved],
        }


def _coupling(batch: Batch, _starts: SharedStarts, progress: Progress) -> None:
    question, models = batch[0].question, [each.model for each in batch]
    if not question.dynamics.has_intervals:
        return
    seeds = [question.seed] * len(batch)
    coupled = diagnostics.coupling_times(
        models, question.chains, question.dynamics, batch[0].threshold, seed=seeds, progress=progress
    )
    for each, found in zip(batch, coupled, strict=True):
        each.arrays["coupling_times"] = found.times
        each.figures |= {
            "unit": found.unit,
            "median_coupling_time": found.quantile(),
            "mixing_time_bound_by_coupling": found.quantile(1 - question.epsilon).high,
            "coupling_limit": found.limit,
        }


def _mixing_theorem(diagnosis: Diagnosis) -> MixingTheorem:
    model, threshold, question = diagnosis.model, diagnosis.threshold, diagnosis.question
    own, b = diagnosis.figures["spectral_independence"], diagnosis.figures["marginal_bound"]
    sites, size, epsilon = diagnosis.moving_sites, question.block_size, question.epsilon
    if own.guarantee is None and sites <= MOST_SITES:
        return theory.mixing_theorem(model, threshold, block_size=size, epsilon=epsilon)
    # Here η has only its trivial upper bound, which alone decides the theorem's bound. So the lower one may be cheap.
    if own.guarantee is None:
        eta = diagnostics.worst_case_independence(model, threshold, tries=_SITES_REPINNED // sites, seed=question.seed)
    else:
        eta = best_of_pinnings(model, [own], own.confidence)
    multiplier = theory.block_multiplier(eta.high, b.low, sites, size)
    log_mu_min = sites * math.log(b.low) if b.low else -math.inf  # by the chain rule
    bound = theory.block_mixing_bound(multiplier, sites, size, epsilon=epsilon, log_mu_min=log_mu_min)
    least = theory.least_block_size(eta.value, b.value)
    return MixingTheorem(eta, b, sites, size, least, multiplier, bound, epsilon, threshold)


PARTS = (
    Measurement("spectral independence", {"independence", "theory"}, _influence),
    Measurement("coupling times", {"coupling"}, _coupling),
    Measurement("the spectral gap", {"gap"}, _gap),
    Measurement("R-hat and ESS", {"chains"}, _chains),
)
