"""A lower bound at any size: find an event that tells the chains from perfect samples, and measure it afresh.

Each chain is dealt at random one of three roles: to fit statistics, to choose a statistic and a range of its values,
or to measure that one event. So the search may be as wide as it likes without biasing the measurement.
"""

from collections.abc import Iterator

import numpy as np

from jaxsample.diagnostics.tv import features
from jaxsample.diagnostics.tv.binomial import at_least, at_most
from jaxsample.diagnostics.tv.estimate import Gap
from jaxsample.models import Model
from jaxsample.packing import count_chains, pack, unpack

_WINDOW_SITES = 8
_CUTS = 32

Pair = list[np.ndarray]  # for the chains under test, and for the reference


class Dealt:
    """Chains with their roles."""

    def __init__(self, model: Model, words: np.ndarray, chains: int, rng: np.random.Generator) -> None:
        self.words, self.local = words, features.local_rows(model, words)
        self.fit, self.choose, self.measure = np.split(rng.permutation(chains), [chains // 4, chains // 2])
        self.invalid = unpack(model.invalid_chains(words)[None], chains)[:, 0] == 1
        self.size, self.local_total = features.totals(words), features.totals(self.local) if len(self.local) else None
        self.weight = features.weight_score(model, words, self.local)
        fitting = pack(np.isin(np.arange(chains), self.fit)[:, None])
        self.means = [(count_chains(rows & fitting) + 0.5) / (len(self.fit) + 1) for rows in (words, self.local)]


def event_gap(model: Model, tested: Dealt, reference: Dealt, risk: float) -> Gap:
    both = (tested, reference)
    if not len(tested.choose):
        return Gap(0.0, 0.0, "too few chains")
    best, chosen = -np.inf, None
    for name, values in _statistics(model, tested, reference):
        merit, events = _best_range(values, both)
        if merit > best:
            best, chosen = merit, (name, events)
    assert chosen is not None
    name, events = chosen
    hits = [
        int((event[each.measure] | each.invalid[each.measure]).sum()) for event, each in zip(events, both, strict=True)
    ]
    trials = [len(each.measure) for each in both]
    low = at_least(hits[0], trials[0], risk / 2) - at_most(hits[1], trials[1], risk / 2)
    return Gap(hits[0] / trials[0] - hits[1] / trials[1], low, name)


def _statistics(model: Model, tested: Dealt, reference: Dealt) -> Iterator[tuple[str, Pair]]:
    both = (tested, reference)
    local = "neighbourhoods" if model.has_hard_constraints else "edge marginals"
    yield "the size", [each.size for each in both]
    yield "the weight", [each.weight for each in both]
    if tested.local_total is not None:
        yield f"the total of the {local}", [np.asarray(each.local_total) for each in both]
    for kind, (name, rows) in enumerate([("site marginals", "words"), (local, "local")]):
        q, p = (each.means[kind] for each in both)
        if not len(q):
            continue
        spread = np.sqrt((q + p) * (2 - q - p) / 4)
        surprise = (q - p) / spread * np.sqrt(max(len(tested.fit), 1) / 2)
        # All differences, for many small ones; and those beyond the largest that noise makes, for a few large ones.
        for least in (0, min(np.sqrt(2 * np.log(len(q))), 0.8 * np.abs(surprise).max())):
            weights = np.sign(surprise) * np.maximum(np.abs(surprise) - least, 0) / spread
            yield f"the {name}", [features.score(getattr(each, rows), weights) for each in both]
        if kind == 0:
            for site in {int(np.abs(surprise).argmax()), int(spread.argmax())}:
                sites = features.window(model, site, _WINDOW_SITES)
                yield f"a window at {model.site_kind} {model.site_label(site)!r}", _window_odds(sites, both)


def _window_odds(sites: list[int], both: tuple[Dealt, Dealt]) -> Pair:
    """How much more often each chain's pattern on these sites is seen under test than in the reference."""
    codes = [features.patterns(each.words[sites]) for each in both]
    q, p = (np.bincount(code[each.fit], minlength=1 << len(sites)) + 1 for code, each in zip(codes, both, strict=True))
    return [(q / p)[code] for code in codes]


def _best_range(values: Pair, both: tuple[Dealt, Dealt]) -> tuple[float, Pair]:
    """The range of values, or complement of one, whose gap on the choosing chains is largest after its noise."""
    seen = [value[each.choose] for value, each in zip(values, both, strict=True)]
    tails = 0.5 ** np.arange(6, 14)
    shares = np.r_[np.linspace(0, 1, _CUTS + 1), tails, 1 - tails]
    marks: np.ndarray = np.unique([np.quantile(each, shares, method="lower") for each in seen])
    # Cutting half way between marks leaves room for the chains that are still to come.
    cuts = np.r_[-np.inf, (marks[1:] + marks[:-1]) / 2, np.inf]
    below = [np.searchsorted(np.sort(each), cuts, side="right") / len(each) for each in seen]
    q, p = (-np.subtract.outer(each, each) for each in below)
    # Where the first cut lies above the second, the range wraps round: it is the complement.
    wraps = np.tri(len(cuts), k=-1)
    q, p = q + wraps, p + wraps
    merit = q - p - 2 * np.sqrt((q * (1 - q) + p * (1 - p)) / len(seen[0]))
    first, last = np.unravel_index(merit.argmax(), merit.shape)
    return merit.max(), [((v > cuts[first]) ^ (v > cuts[last])) ^ (first > last) for v in values]
