"""What follows from any transition operator: its spectrum, distances and mixing time."""

import math
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from jaxsample.diagnostics.operators.eigen import MAX_DENSE, top_vector
from jaxsample.diagnostics.operators.states import States
from jaxsample.errors import Argument, BadInput, Phrase, TooLarge, fraction, whole_number
from jaxsample.models import Model
from jaxsample.results import Estimate

MAX_WORK = 2e10  # entries touched while stepping

_DOUBLINGS = 50
_PROBES = 16


class Operator(ABC):
    """The transition matrix P of one step, on the states of `sites` (the free sites of U). Rows sum to 1."""

    reversible = True
    homogeneous = True  # every step applies the same P
    periodic = False
    unit = "steps"

    def __init__(self, model: Model, dynamics: str, degree_threshold: int | None, space: States) -> None:
        self.model, self.dynamics, self.degree_threshold, self._space = model, dynamics, degree_threshold, space
        self.sites, self.n_states = space.sites, len(space)
        self.stationary = np.exp(space.log_weights)
        self._root = np.exp(space.log_weights / 2)
        self._step_work = 2 * len(space.place) + len(space)
        self._call_work = 5000

    @abstractmethod
    def _step(self, laws: np.ndarray, time: int) -> np.ndarray:
        """Laws, one to a column, after the step numbered `time`."""

    @abstractmethod
    def _balanced(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        """The product with S = Π^(1/2) P Π^(-1/2), which is symmetric if P is reversible."""

    @property
    def states(self) -> np.ndarray:
        """int8, state × site of `sites`."""
        return self._space.occupancy().toarray()

    def matrix(self) -> np.ndarray:
        """P, dense."""
        return self._step(self._identity(), 0).T

    @cached_property
    def detailed_balance_residual(self) -> float:
        """max |π(x) P(x, y) - π(y) P(y, x)|. Past MAX_DENSE states, blocks and sweeps try the 16 likeliest y."""
        probes = np.argsort(-self.stationary)[: self.n_states if self.n_states <= MAX_DENSE else _PROBES]
        residual = 0.0
        for some in np.array_split(probes, math.ceil(len(probes) * self.n_states / 2**22)):
            columns = np.zeros((self.n_states, len(some)))
            columns[some, np.arange(len(some))] = self._root[some]
            flows = self._root[:, None] * (self._balanced(columns) - self._balanced(columns, transposed=True))
            residual = max(residual, float(np.abs(flows).max()))
        return residual

    def spectrum(self) -> np.ndarray:
        """Every eigenvalue, from 1 down. Those of a sweep are complex, and go by modulus."""
        balanced = self._balanced(self._identity())
        if self.reversible:
            return np.linalg.eigvalsh(balanced)[::-1]
        values = np.linalg.eigvals(balanced).astype(complex)
        return values[np.argsort(-np.abs(values), kind="stable")]

    @property
    def gap(self) -> float:
        """1 - λ2; for a sweep in a given order, 1 - |λ2|. A chain with one state has gap 1."""
        return self.gap_estimate.value

    @cached_property
    def gap_estimate(self) -> Estimate:
        """The gap. It is an interval only where it is too small for float64 to give four digits."""
        value, low, high = self._gap() if self.n_states > 1 else (1.0, 1.0, 1.0)
        if high - low < 1e-4 * value:
            low = high = value
        return Estimate(
            value=value,
            low=max(low, 0.0),
            high=high,
            confidence=1.0,
            quantity="spectral gap",
            method=self._meaning(),
            dynamics=self.dynamics,
            degree_threshold=self.degree_threshold,
            unit=self.unit,
        )

    @cached_property
    def absolute_gap(self) -> float:
        """1 - max |λ| over all eigenvalues but the first; 0 for a periodic chain."""
        return min(self.gap, 1.0)  # heat-bath updates are projections, so their mean has no negative eigenvalue

    @property
    def relaxation_time(self) -> float:
        """1 / the absolute gap."""
        return 1 / self.absolute_gap if self.absolute_gap > 0 else math.inf

    def law(self, time: int, start: Any = None) -> np.ndarray:
        """The probability of each of `states` after `time` steps from `start`: by default, all free sites at 0."""
        return self._advance(self._point(start), 0, whole_number("time", time))[:, 0]

    def tv_curve(self, times: Any, start: Any = None) -> np.ndarray:
        """The TV distance at each time from `start`, a state of the model. Finalisation leaves it unchanged."""
        return self._curve(self._point(start), times)

    def worst_tv_curve(self, times: Any) -> np.ndarray:
        """d(t) = max_x TV(P^t(x, ·), π) at each time."""
        return self._curve(self._identity(), times)

    def mixing_time(self, epsilon: float = 0.25) -> float:
        """The least t with d(t) ≤ epsilon (section 4.1 of the paper); infinite if there is none."""
        epsilon = fraction("epsilon", epsilon)
        if self.periodic and epsilon < 0.5:
            return math.inf
        if epsilon < 1e-12:
            remedy = Phrase("give 1e-12 or more, or use mixing_bounds.", "give 1e-12 or more.")
            raise BadInput(Argument("epsilon", epsilon), " is lost in rounding: ", remedy)
        laws, time = self._identity(), 0
        budget = self._squaring_work(100) if self.homogeneous else MAX_WORK
        while self._distance(laws) > epsilon:
            if time * self._work(laws) > budget:
                return time + self._time_by_squaring(laws, epsilon, time)
            laws, time = self._step(laws, time), time + 1
        return time

    def _time_by_squaring(self, laws: np.ndarray, epsilon: float, spent: int) -> int:
        """The further steps that these laws need. Jumps of 2^j grow while they fall short, and then shrink."""
        power, time, doubling, growing = self._powers(), 0, 0, True
        while self.homogeneous and 0 <= doubling < _DOUBLINGS:
            further = power(doubling) @ laws
            if self._distance(further) > epsilon:
                laws, time = further, time + (1 << doubling)
            else:
                growing = False
            doubling += 1 if growing else -1
        if growing:
            raise TooLarge(
                f"The chain has not mixed after {spent + time:,} {self.unit}, the limit",
                Phrase(": use mixing_bounds.", "."),
            )
        return time + 1

    def mixing_bounds(self, epsilon: float = 0.25) -> tuple[float, float]:
        """ln(1 / 2ε) / ln(1 / λ) ≤ mixing time ≤ ⌈ln(1 / (2ε √π_min)) / ln(1 / λ)⌉, where λ = 1 - the absolute gap.

        They imply the usual (t_rel - 1) ln(1 / 2ε) and t_rel ln(1 / (ε π_min)).
        """
        reach = -math.log(2 * fraction("epsilon", epsilon))
        fastest, slowest = self._contractions()
        lower, upper = _time(reach, fastest), _time(reach - float(self._space.log_weights.min()) / 2, slowest)
        return (0, 0) if self.n_states == 1 else (lower, upper if upper == math.inf else max(math.ceil(upper), 1))

    def _contractions(self) -> tuple[float, float]:
        """The most and the least share of the distance that a step removes in the long run."""
        return self.absolute_gap, min(self.absolute_gap, self.gap_estimate.low)

    def _meaning(self) -> str:
        return f"1 - λ2 of the operator on {self.n_states:,} states"

    @abstractmethod
    def _gap(self) -> tuple[float, float, float]:
        """The gap, and what rounding leaves as its least and greatest value."""

    def _identity(self) -> np.ndarray:
        if self.n_states > MAX_DENSE:
            raise TooLarge(
                f"The chain's {self.n_states:,} states are past the limit of {MAX_DENSE:,} for a dense matrix.",
                Phrase(" Use gap, mixing_bounds or tv_curve, which need none."),
            )
        return np.eye(self.n_states)

    def _point(self, start: Any) -> np.ndarray:
        law, index = np.zeros((self.n_states, 1)), 0
        if start is not None:
            state = np.asarray(start)
            shaped = state.shape == (self.model.n_sites,) and state.dtype.kind in "biuf"
            if not shaped or self.model.log_weight(state) == -np.inf:
                raise BadInput(f"start={start!r:.60} is no state of {self.model!r}: give a 0 or 1 for each site.")
            index = self._space.cleared(state[self.sites] == 0).max()  # a state is listed after all its subsets
        law[index] = 1
        return law

    def _distance(self, laws: np.ndarray) -> float:
        return float(np.abs(laws - self.stationary[:, None]).sum(axis=0).max() / 2)

    def _curve(self, laws: np.ndarray, times: Any) -> np.ndarray:
        wanted = [whole_number("times", time) for time in np.ravel(times).tolist()]
        self._check_work(laws, max(wanted, default=0))
        distances, now = {}, 0
        for time in sorted(set(wanted)):
            laws, now = self._advance(laws, now, time - now), time
            distances[time] = self._distance(laws)
        return np.array([distances[time] for time in wanted]).reshape(np.shape(times))

    def _work(self, laws: np.ndarray) -> float:
        return self._step_work * laws.shape[1] + self._call_work

    def _squaring_work(self, count: int) -> float:
        """The work of `count` steps by matrix products, which touch an entry some 30 times as fast."""
        possible = self.homogeneous and self.n_states <= MAX_DENSE
        return 2 * count.bit_length() * (self.n_states**3 / 30 + self._call_work) if possible else math.inf

    def _check_work(self, laws: np.ndarray, count: int) -> None:
        if count * self._work(laws) > MAX_WORK and self._squaring_work(count) == math.inf:
            most = int(MAX_WORK / self._work(laws))
            raise TooLarge(f"{count:,} {self.unit} of {self!r} are past the limit: give at most {most:,}.")

    def _advance(self, laws: np.ndarray, now: int, count: int) -> np.ndarray:
        self._check_work(laws, count)
        if count * self._work(laws) <= self._squaring_work(count):
            for time in range(now, now + count):
                laws = self._step(laws, time)
            return laws
        power = self._powers()
        for doubling in range(count.bit_length()):
            matrix = power(doubling)
            laws = matrix @ laws if count >> doubling & 1 else laws
        return laws

    def _powers(self) -> Any:
        """j → the transpose of P^(2^j), with as many kept as fit in 512 MB."""

        @lru_cache(max(2**26 // self.n_states**2, 2))
        def power(doubling: int) -> np.ndarray:
            matrix = np.linalg.matrix_power(power(doubling - 1), 2) if doubling else self.matrix().T
            return matrix / matrix.sum(axis=0)  # or rounding errors would double with each squaring

        return power

    def __repr__(self) -> str:
        threshold = "" if self.degree_threshold is None else f", D = {self.degree_threshold}"
        return f"Operator({self.dynamics}{threshold}, {self.n_states:,} states of {len(self.sites):,} sites)"


class Reversible(Operator):
    def _gap(self) -> tuple[float, float, float]:
        mode = top_vector(self._balanced, self._root)
        value = self._dirichlet_form(mode)
        residual = float(np.linalg.norm(self._balanced(mode) - (1 - value) * mode))
        return value, value - residual - 1e-15, value + 1e-28

    @abstractmethod
    def _dirichlet_form(self, mode: np.ndarray) -> float:
        """v · (I - S) v as a sum of squares, which keeps the digits of a small gap."""


def _time(reach: float, contraction: float) -> float:
    """When (1 - contraction)^t falls to exp(-reach)."""
    if reach <= 0 or contraction >= 1:
        return 0.0
    return reach / -math.log1p(-contraction) if contraction > 0 else math.inf
