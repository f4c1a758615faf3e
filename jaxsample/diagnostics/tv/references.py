"""Perfect samples to compare and to pair chains with. Their random bits are independent of the chains'."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxsample import exact
from jaxsample.diagnostics.tv.judge import Judge, Reference
from jaxsample.errors import Message, NotMixed, TooLarge
from jaxsample.pilots import ACCEPT
from jaxsample.results import Samples
from jaxsample.runtime import Progress
from jaxsample.sampling import sample
from jaxsample.seeds import fold, seed_of

_SPARE_ENTRIES = 1 << 18  # beyond these, elimination takes far longer than a model's share of a batch of samples
_UNSAMPLED = "no perfect reference: the model could not be sampled"
_DIAGNOSED = "no perfect reference: the value rests on diagnosed samples, and the bounds do not"


def give_references(judges: Sequence[Judge], progress: Progress, accept_diagnosed: bool) -> None:
    """The list of states and elimination share no code with the sampler, so they go first wherever they are cheap."""
    for_the_sampler = defaultdict(list)
    progress.begin("drawing perfect samples", len(judges))
    for judge in judges:
        if judge.space:
            judge.take(Reference(judge.space.draw(judge.compared, np.random.default_rng(_seed(judge)))))
        elif order := exact.cheap_order(judge.model, spare_entries=_SPARE_ENTRIES):
            judge.take(Reference(exact.sample(judge.model, judge.compared, _seed(judge), order=order).words))
        else:
            for_the_sampler[judge.compared].append(judge)
        progress.add(1)
    for alike in for_the_sampler.values():
        for judge, reference in zip(alike, _sampled(alike, progress, accept_diagnosed), strict=True):
            judge.take(reference)


def _seed(judge: Judge) -> int:
    return seed_of(fold(judge.key, 1))


def _sampled(judges: Sequence[Judge], progress: Progress, accept_diagnosed: bool) -> list[Reference]:
    models, seeds = [judge.model for judge in judges], [_seed(judge) for judge in judges]
    drawn: Sequence[Samples]
    try:
        drawn = sample(models, judges[0].compared, seed=seeds, accept_diagnosed=accept_diagnosed, progress=progress)
    except NotMixed as error:
        drawn = error.results
    except TooLarge:
        if len(judges) == 1:
            return [Reference(doubt=_UNSAMPLED)]
        # One model's refusal must not cost the others their references.
        return [_sampled([judge], progress, accept_diagnosed)[0] for judge in judges]
    return [_as_reference(samples) for samples in drawn]


def _as_reference(samples: Samples) -> Reference:
    guarantee = samples.guarantee
    if guarantee.kind == "none":
        may_help = ACCEPT in guarantee.remedies
        return Reference(doubt=Message(_UNSAMPLED, " without ", ACCEPT) if may_help else _UNSAMPLED)
    return Reference(samples.words, "" if guarantee.kind == "exact" else _DIAGNOSED)
