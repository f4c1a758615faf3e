"""With no length given, each model takes the best route to a guarantee that is open to it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from jaxsample import exact
from jaxsample.errors import TooLarge
from jaxsample.kernels import time_unit
from jaxsample.models import Ising, Matchings, Model
from jaxsample.results import Guarantee
from jaxsample.sampling.diagnosed import SAFETY_FACTOR, mixing_times, passed_checks
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.forward import run_forward
from jaxsample.sampling.ledger import UNSTARTED, Ledger, Section
from jaxsample.sampling.perfect import MAX_TIME, Coupling
from jaxsample.sampling.pilot import closing_times
from jaxsample.seeds import seed_of

UNDECIDED, COUPLING, ELIMINATION, DIAGNOSIS, FAILED = range(5)

# The pilots' patience: at most so many sweeps, fewer where a sweep of one chain costs many updates, never under 256.
_QUICK_SWEEPS = 256
_INTERVAL_SWEEPS, _INTERVAL_UPDATES = 1 << 14, 5e8
_DIAGNOSIS_SWEEPS, _DIAGNOSIS_UPDATES = 1 << 13, 1.5e8
_SINGLE_SITE_SLOWDOWN = 100
_USUAL_OPEN_SHARE = 1e-4
_HUB_DEGREE = 256


class Routes:
    """Each model's route, its length in sweeps or steps, and if it failed, why."""

    def __init__(self, ledger: Ledger, models: int, epsilon: float | None, max_sweeps: int | None) -> None:
        self.ledger, self.epsilon, self.max_sweeps = ledger, epsilon, max_sweeps
        self.route = ledger.note("route", np.full(models, UNDECIDED))
        self.length = ledger.note("length", np.zeros(models, np.int64))
        self.reason = ledger.note("reason", np.zeros(models, "U200"))
        self.coupling = Coupling(ledger)
        self.allowed = math.floor((epsilon or 0) * ledger.chains)

    def follow(self, engine: Engine) -> list[Guarantee]:
        if (self.route == UNDECIDED).any():
            self._choose(engine)
            self.ledger.drop_sections()
            self.ledger.save()
        for back, positions in self._by_length(COUPLING).items():
            self.coupling.run(engine.only(positions), back, self.allowed)
        self._eliminate(engine, np.flatnonzero(self.route == ELIMINATION).tolist())
        for length, positions in self._by_length(DIAGNOSIS, FAILED).items():
            run_forward(engine.only(positions), self.ledger, length)
        return [self._guarantee(position, engine.dynamics) for position in range(len(self.route))]

    def _choose(self, engine: Engine) -> None:
        """Pilots use their own bits and every host runs them alike, so the choice is independent of the samples."""
        self.route[:] = UNDECIDED
        if engine.dynamics != "metropolis":
            self._try_elimination(engine, [p for p in engine.positions if _has_long_sweeps(engine.models[p])], True)
            rest = self._undecided()
            slow = self._try_intervals(engine.only(rest), self._limits(engine, rest, _QUICK_SWEEPS, math.inf), "quick")
            self._try_elimination(engine, slow, cheap=True)
            slow = [position for position in slow if self.route[position] == UNDECIDED]
            limits = self._limits(engine, slow, _INTERVAL_SWEEPS, _INTERVAL_UPDATES)
            self._try_intervals(engine.only(slow), limits, "patient")
        self._try_elimination(engine, self._undecided(), cheap=False)
        rest = self._undecided()
        if self.epsilon is not None:
            self.route[rest], self.reason[rest] = FAILED, "intervals do not close and elimination is too large"
            self.length[rest] = [_QUICK_SWEEPS * engine.sweep_length(position) for position in rest]
        elif rest:
            limits = self._limits(engine, rest, _DIAGNOSIS_SWEEPS, _DIAGNOSIS_UPDATES)
            passed, failed = mixing_times(engine.only(rest), limits, Section(self.ledger, "diagnosis"))
            for position, time in passed.items():
                self.route[position], self.length[position] = DIAGNOSIS, SAFETY_FACTOR * time
            for position, reason in failed.items():
                self.route[position], self.reason[position] = FAILED, reason
                self.length[position] = min(limits[position], _QUICK_SWEEPS * engine.sweep_length(position))

    def _try_intervals(self, engine: Engine, limits: Mapping[int, int], name: str) -> list[int]:
        verdicts = closing_times(engine, limits, Section(self.ledger, name))
        open_share = max(self.allowed / 4, 0.1) / self.ledger.chains
        # Rather than wait for slow intervals, eliminate what is cheap. The number of chains must not decide that.
        lingering = [
            position
            for position, closing in verdicts.closed.items()
            if closing.time_for(_USUAL_OPEN_SHARE) > _QUICK_SWEEPS * engine.sweep_length(position)
        ]
        self._try_elimination(engine, sorted(lingering), cheap=True)
        for group in engine.groups:
            closed = [p for p, _ in group.members() if p in verdicts.closed and self.route[p] == UNDECIDED]
            times = np.array([verdicts.closed[position].time_for(open_share) for position in closed])
            # A few lengths, so that models run together. Perfect samples do not depend on theirs, and can share more.
            times = np.ceil(2 ** (np.ceil(4 * np.log2(times)) / 4))
            if closed and not self.allowed:
                alike = times <= 3 * np.median(times)
                times[alike] = times[alike].max()
            self.route[closed], self.length[closed] = COUPLING, times
        return verdicts.slow

    def _try_elimination(self, engine: Engine, positions: list[int], cheap: bool) -> None:
        for position in positions:
            engine.progress.begin("looking for an elimination order")
            model = engine.models[position]
            try:
                exact.cost(model, **({"max_entries": 256 * model.n_sites + (1 << 20)} if cheap else {}))
            except TooLarge:
                continue
            self.route[position] = ELIMINATION

    def _eliminate(self, engine: Engine, positions: list[int]) -> None:
        for done, position in enumerate(positions):
            if not done:
                engine.progress.begin("variable elimination", len(positions))
            if (self.ledger.clock[position] == UNSTARTED).any():
                samples = exact.sample(engine.models[position], self.ledger.chains, seed_of(engine.keys[position]))
                self.ledger.store(position, samples.words, 0)
            engine.progress.add(1)

    def _limits(self, engine: Engine, positions: Iterable[int], sweeps: int, updates: float) -> dict[int, int]:
        def limit(position: int) -> int:
            cost = sweep_cost(engine.models[position]) * (1 if engine.dynamics == "sweep" else _SINGLE_SITE_SLOWDOWN)
            patience = max(min(sweeps, updates / cost), _QUICK_SWEEPS)
            if self.max_sweeps is not None:
                patience = min(self.max_sweeps, sweeps) if math.isinf(updates) else self.max_sweeps
            return min(int(patience) * engine.sweep_length(position), MAX_TIME // (2 * SAFETY_FACTOR))

        return {position: limit(position) for position in positions}

    def _undecided(self) -> list[int]:
        return np.flatnonzero(self.route == UNDECIDED).tolist()

    def _by_length(self, *routes: int) -> dict[int, list[int]]:
        positions = defaultdict(list)
        for position in np.flatnonzero(np.isin(self.route, routes)).tolist():
            positions[int(self.length[position])].append(position)
        return dict(sorted(positions.items()))

    def _guarantee(self, position: int, dynamics: str) -> Guarantee:
        route, unit = self.route[position], time_unit(dynamics)
        if route == COUPLING:
            method = f"coupling from the past, starting {self.length[position]:,} {unit} back or more"
            # Even if every interval closed, stopping there depended on the samples: it is still only certified.
            return Guarantee("certified", method, self.epsilon) if self.allowed else Guarantee("exact", method)
        if route == ELIMINATION:
            return Guarantee("exact", "variable elimination")
        if route == DIAGNOSIS:
            return passed_checks(int(self.length[position]) // SAFETY_FACTOR, unit)
        return Guarantee("none", str(self.reason[position]))


def _has_long_sweeps(model: Model) -> bool:
    """The edges at a hub are updated one after another, which is slow however small the rest is."""
    return isinstance(model, Matchings) and model.graph.degrees.max(initial=0) > _HUB_DEGREE


def sweep_cost(model: Model) -> float:
    """About how many packed updates a sweep of one chain takes, from the model alone."""
    one_by_one = isinstance(model, Ising) and np.ptp(np.abs(model.couplings)) > 0 if model.graph.m else False
    return (model.n_sites + model.graph.m / 8 + 1) * (5 if one_by_one else 1)
