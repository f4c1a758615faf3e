"""How long to run. A round's lengths come from the round before it, and only the last round is reported."""

from collections.abc import Sequence

import numpy as np

from jaxsample.counting.replicas import Berth
from jaxsample.counting.together import Averaging, Steps

_LEAST_SWEEPS = 16
_LEAP = 16  # a short round misjudges correlation, so one this many times shorter precedes a long one


class Rounds:
    """Rounds of averaging on some families of one count, whose models are numbered one after another."""

    def __init__(self, berths: Sequence[Berth]) -> None:
        self.berths, self.job = berths, berths[0].family.job
        memory = np.concatenate([each.per_team(np.maximum, each.batch.memory) for each in berths])
        self._memory = self._rounded_up(memory, steps=2)
        self._cost = np.concatenate([each.sweep_updates for each in berths])
        self._members = np.array([len(team) for each in berths for team in each.teams])
        self._least = _LEAST_SWEEPS + self._memory // 2
        self._lengths, self._gaps = self._least, 0 * self._memory
        self.final = False  # whether the coming round is meant to reach the error

    @property
    def sweeps(self) -> np.ndarray:
        """For each model, in the round that was run last or has been planned since."""
        return np.repeat(self._lengths, self._members)

    def run(self) -> Steps[np.ndarray]:
        """Model × feature × word."""
        stage = "averaging along the chains" if self.final else "pilot: measuring the variance"
        cuts = np.cumsum([len(each.teams) for each in self.berths])[:-1]
        runs = zip(self.berths, np.split(self._gaps, cuts), np.split(self._lengths, cuts), strict=True)
        return np.concatenate((yield Averaging(stage, list(runs))))

    def plan(self, variances: np.ndarray, target: float) -> None:
        """Lengths at which the variances that the last round found would sum to `target` most cheaply (Neyman)."""
        of_one_sweep = np.add.reduceat(variances, np.cumsum(self._members) - self._members) * self._lengths
        needed = np.sqrt(of_one_sweep / self._cost) * np.sqrt(of_one_sweep * self._cost).sum() / max(target, 1e-200)
        needed = np.maximum(needed, self._least)
        self.job.afford(needed @ self._cost)
        self.final = bool(needed @ self._cost <= 4 * _LEAP * (self._lengths @ self._cost))
        self._lengths = self._rounded_up(needed if self.final else np.maximum(needed / _LEAP, self._least), steps=4)
        self._gaps = self._memory  # so that the chains forget the round that chose their length

    def _rounded_up(self, sweeps: np.ndarray, steps: int) -> np.ndarray:
        """Whole numbers. A small count takes one of so many `steps` to a doubling, so that others run as long."""
        if self.job.shares_tiles:
            sweeps = 2 ** (np.ceil(steps * np.log2(np.maximum(sweeps, 1))) / steps)
        return np.ceil(sweeps).astype(np.int64)
