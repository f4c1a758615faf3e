"""Stationary runs of large models from few perfect samples, for estimates whose errors come from whole words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxsample.diagnostics.influence.replicas import Run, most_draws, stationary_runs
from jaxsample.diagnostics.influence.starts import CHAINS, needs_no_summing_out
from jaxsample.dynamics import SharedScan
from jaxsample.errors import NotMixed
from jaxsample.plan import Threshold
from jaxsample.results import Guarantee, Samples
from jaxsample.runtime import Progress
from jaxsample.sampling import sample
from jaxsample.seeds import seed_of

_LARGE = 8192  # sites; such a model fills the tiles by itself
_COPIES = 4
_PARTING_SWEEPS = 4  # before the first draw, in which copies go their own ways


def runs_by_word(
    runs: Sequence[Run], chain: SharedScan, threshold: Threshold, *, accept_diagnosed: bool, progress: Progress
) -> Iterator[tuple[int, Samples, Guarantee]]:
    """Like `stationary_runs`, but in a large model only the words are independent, and not the chains within one."""
    others = []
    for position, run in enumerate(runs):
        is_large = run.model.n_sites >= _LARGE and run.draws <= most_draws(run.model)
        if is_large and (starts := _copied_starts(run, accept_diagnosed, progress)):
            recorded = sample(
                run.model,
                init=starts,
                dynamics=chain,
                degree_threshold=threshold,
                steps=_PARTING_SWEEPS * run.model.n_sites,
                draws=run.draws,
                thin=run.thin,
                record=["states"],
                progress=progress,
            )
            yield position, recorded, starts.guarantee
        else:
            others.append(position)
    rest = stationary_runs(
        [runs[position] for position in others], chain, threshold, accept_diagnosed=accept_diagnosed, progress=progress
    )
    for index, recorded, guarantee in rest:
        yield others[index], recorded, guarantee


def _copied_starts(run: Run, accept_diagnosed: bool, progress: Progress) -> Samples | None:
    """Each word holds a few copies of some guaranteed samples of its own.

    None if the model is refused: `stationary_runs` then says why.
    """
    model, seed = run.model, seed_of(run.key)
    threshold = None if needs_no_summing_out(model) else "auto"
    try:
        few = sample(
            model,
            CHAINS // _COPIES,
            seed=seed,
            degree_threshold=threshold,
            accept_diagnosed=accept_diagnosed,
            progress=progress,
        )
    except NotMixed:
        return None
    # Each byte of the samples fills a word.
    words = np.ascontiguousarray(few.words).view(np.uint8) * np.uint32(0x01010101)
    return replace(few, words=words, chains=CHAINS)
