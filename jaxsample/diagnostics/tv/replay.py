"""Upper bounds for results of `js.sample`, from the way in which they were made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxsample.diagnostics.tv.estimate import Ceiling
from jaxsample.diagnostics.tv.intervals import intervals_for, watch_intervals
from jaxsample.diagnostics.tv.judge import Judge
from jaxsample.diagnostics.tv.pairs import Partners
from jaxsample.diagnostics.tv.runs import Stack
from jaxsample.dynamics import NAMED, Dynamics, is_one_chain
from jaxsample.packing import words_for
from jaxsample.results import Samples
from jaxsample.runtime import Engine, Progress


class LastRun(NamedTuple):
    """The last call that moved some chains. What came before it may have been another chain or another model."""

    dynamics: Dynamics
    start: int
    end: int


def last_run(samples: Samples) -> LastRun | None:
    """The run to replay, unless the samples have a proof or their dynamics cannot be replayed."""
    dynamics = NAMED.get(samples.dynamics or "")
    if _is_proven(samples) or dynamics is None or not is_one_chain(dynamics):
        return None
    recorded = 0 if samples.trace is None else (samples.trace.draws - 1) * samples.trace.thin
    return LastRun(dynamics, samples.time - (samples.guarantee.length or 0) - recorded, samples.time)


def _is_proven(samples: Samples) -> bool:
    return samples.guarantee.kind in ("exact", "certified")


def bound_from_above(results: Sequence[tuple[Samples, Judge]], progress: Progress) -> None:
    """Tell each judge what its result's guarantee, or else a replay of its last run, proves."""
    by_run = defaultdict(list)
    for samples, judge in results:
        if _is_proven(samples):
            judge.add_proof(Ceiling(samples.guarantee.epsilon or 0.0, f"the guarantee {samples.guarantee.kind!r}"))
        elif run := last_run(samples):
            by_run[run].append((samples, judge))
    for run, alike in by_run.items():
        _replay(run, [samples for samples, _ in alike], [judge for _, judge in alike], progress)


def _replay(run: LastRun, results: list[Samples], judges: list[Judge], progress: Progress) -> None:
    """Only the partners run, so the chains' start need not be known.

    The partners have the model's law whatever made the results. If that was not these bits, as for a file of an older
    release, the bound is still right but no pair meets. Intervals are watched in case that is why some differ.
    """
    stack, width = Stack([judge.model for judge in judges]), words_for(max(judge.compared for judge in judges))
    states = stack.filled([samples.words for samples in results], width)
    for engine in _engines(run.dynamics, results, judges, width, progress):
        partners = Partners(engine, stack, judges, (run.start, run.end), width)
        progress.begin("running perfect samples beside the chains", partners.work)
        differing, unsettled = partners.differing(run.end, states).tolist(), []
        for position in engine.positions:
            judge, pairs = judges[position], int(partners.pairs[position])
            if pairs:
                judge.add_pairs([differing[position]], pairs)
            if differing[position] or pairs < intervals_for(judge.chains):
                unsettled.append(position)
        watch_intervals(engine, judges, unsettled, run.start, [run.end])


def _engines(
    dynamics: Dynamics, results: list[Samples], judges: list[Judge], width: int, progress: Progress
) -> Iterator[Engine]:
    """Engines that together run each result at its own D. Those that had the automatic D share one, as they did."""
    models, keys = [judge.model for judge in judges], [samples.key for samples in results]
    thresholds = [samples.degree_threshold for samples in results]
    first_guess = None if set(thresholds) == {None} else dynamics.threshold("auto")
    engine = Engine(models, keys, dynamics, first_guess, progress=progress, usual_words=width)
    guessed, others = [], defaultdict(list)
    for position, threshold in enumerate(thresholds):
        if threshold == engine.thresholds[position]:
            guessed.append(position)
        else:
            others[threshold].append(position)
    if guessed:
        yield engine.only(guessed)
    for threshold, positions in others.items():
        yield engine.replanned(dynamics, dynamics.threshold(threshold), positions)
