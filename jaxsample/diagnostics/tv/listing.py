"""Models whose states can be listed, and what the counts of chains in those states show."""

import math
from functools import cache

import numpy as np

from jaxsample import exact
from jaxsample.diagnostics.tv.binomial import at_least
from jaxsample.diagnostics.tv.estimate import Ceiling, Gap
from jaxsample.errors import TooLarge
from jaxsample.models import FREE, Model
from jaxsample.packing import pack

_MOST_COUNTS = 1 << 27
_FEW_SITES = 14
_COUNTS = "the counts of the states"


class StateSpace:
    """The states of positive weight (state × site), and their probabilities.

    Its methods take counts as time × state. Those of a time add up to the chains that are valid.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.states, self.probabilities = _by_trial(model) if _has_few_sites(model) else exact.distribution(model)
        self.size = len(self.states)

    def draw(self, chains: int, rng: np.random.Generator) -> np.ndarray:
        """Perfect samples, as words."""
        cumulative = np.cumsum(self.probabilities)
        chosen = np.searchsorted(cumulative / cumulative[-1], rng.random(chains), side="right")
        return pack(self.states.take(chosen, axis=0))

    def noise_floor(self, chains: int) -> float:
        """The mean plug-in distance of perfect samples, by de Moivre's mean deviation of a binomial."""
        from scipy.special import betaln, xlog1py, xlogy

        p = self.probabilities
        k = np.minimum(np.floor(chains * p) + 1, chains)
        terms = np.exp(xlogy(k, p) + xlog1py(chains - k + 1, -p) - betaln(k, chains - k + 1))
        return float(terms.sum() / chains)

    def plug_in(self, counts: np.ndarray, chains: int) -> np.ndarray:
        return np.maximum(self.probabilities - counts / chains, 0).sum(axis=-1)

    def gaps(
        self, counts: np.ndarray, chains: int, risk: float, rng: np.random.Generator, with_trends: bool
    ) -> list[list[Gap]]:
        """For each time, the gaps on events that a random half of the chains chooses and the other half measures.

        One event is the states that the half shows too often. `with_trends` adds two that few chains can choose well.
        """
        # The invalid chains go in a last column, and count for every event.
        counts = np.column_stack([counts, chains - counts.sum(axis=1, dtype=np.int64)])
        first = random_half(counts, rng)
        halves = np.array([first, counts - first], float)
        sizes, valid, invalid = halves.sum(axis=2), halves[..., :-1], halves[..., -1]
        shares = valid / np.maximum(sizes, 1)[..., None]
        events = {_COUNTS: shares > self.probabilities}
        if with_trends:
            log_weights = np.log(np.maximum(self.probabilities, 1e-300))
            events["the site marginals"] = self._leaning_towards(shares, self.states)
            events["the weight"] = self._leaning_towards(shares, log_weights[:, None])

        chosen = np.array(list(events.values()), float)  # event × choosing half × time × state
        hits, trials = np.vecdot(chosen, valid[::-1]) + invalid[::-1], sizes[::-1]
        expected = chosen @ self.probabilities
        # The value uses both halves in both roles. The bound uses one way round, which is a binomial test.
        values = np.round((hits - trials * expected).sum(axis=1) / chains, 12)
        by_time = zip(values.T.tolist(), hits[:, 0].T.tolist(), expected[:, 0].T.tolist(), strict=True)
        return [
            [
                Gap(value, at_least(int(hit), int(count), risk / len(events)) - probability, name)
                for name, value, hit, probability in zip(events, *found, strict=True)
            ]
            for found, count in zip(by_time, trials[0].tolist(), strict=True)
        ]

    def _leaning_towards(self, shares: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The states whose features (state × feature) lie nearer to their means under `shares` than to the model's."""
        centred = features - self.probabilities @ features
        standard = centred / np.sqrt(self.probabilities @ centred**2 + 1e-12)
        shift = shares @ standard
        return shift @ standard.T > np.vecdot(shift, shift)[..., None] / 2


def random_half(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Binomial(count, 1/2) for each count. Below 64 it counts random bits, which is five times quicker."""
    coins = rng.bit_generator.random_raw(counts.shape) >> np.uint64(1)
    half = np.bitwise_count(coins >> (63 - np.minimum(counts, 63)).astype(np.uint64)).astype(np.int64)
    large = counts > 63
    half[large] = rng.binomial(counts[large], 0.5)
    return half


def state_space(model: Model, times: int = 1) -> StateSpace | None:
    """The model's states, if they are few enough to count the chains in each at so many times."""
    if not _has_few_sites(model) and _log_least_states(model) > math.log(min(exact.MAX_STATES, _MOST_COUNTS / times)):
        return None
    try:
        space = StateSpace(model)
    except TooLarge:
        return None
    return space if space.size * times <= _MOST_COUNTS else None


def _log_least_states(model: Model) -> float:
    """A lower bound on ln(the number of states), which spares listing millions of them only to give up.

    A graph has at least Π (d + 2)^(1 / (d + 1)) independent sets, over its degrees d (Sah, Sawhney, Stoner and Zhao).
    """
    if not model.sites_exclude:
        return 0.0
    degrees = model.graph.degrees
    rivals = degrees if model.site_kind == "vertex" else degrees[model.graph.edges].sum(axis=1) - 2
    rivals = rivals[(model.fixed == FREE) & (model.site_values() > 0)]
    return float((np.log(rivals + 2) / (rivals + 1)).sum()) - 1e-9


def _has_few_sites(model: Model) -> bool:
    return model.sites_exclude and 0 < model.n_sites <= _FEW_SITES


def _by_trial(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """What `exact.distribution` gives, but found by checking all subsets at once, which is quicker for few sites."""
    subsets, words = _all_subsets(model.n_sites)
    invalid = np.unpackbits(model.invalid_chains(words).view(np.uint8), count=len(subsets), bitorder="little")
    states, fugacities = subsets[np.flatnonzero(invalid == 0)], model.site_values()
    log_weights = states @ np.log(np.where(fugacities > 0, fugacities, 1))
    weights = np.exp(log_weights - log_weights.max())
    return states, weights / weights.sum()


@cache
def _all_subsets(sites: int) -> tuple[np.ndarray, np.ndarray]:
    """As states and as words."""
    subsets = (np.arange(1 << sites)[:, None] >> np.arange(sites) & 1).astype(np.int8)
    return subsets, pack(subsets)


def count_ceiling(plug_in: float, chains: int, risk: float) -> Ceiling:
    """The plug-in is at least the gap seen on the one event that attains the distance, which obeys Hoeffding."""
    return Ceiling(plug_in + math.sqrt(-math.log(risk) / (2 * chains)), _COUNTS)
