"""How long to run. A round's lengths come from the round before it, and only the last round is reported."""

from collections.abc import Sequence

import numpy as np

from jaxsample.counting.replicas import ReplicaBatch

_LEAST_SWEEPS = 16
_LEAP = 16  # a short round misjudges correlation, so one this many times shorter precedes a long one


class Rounds:
    """Rounds of averaging on some batches of replicas, whose models are numbered one after another."""

    def __init__(self, batches: Sequence[ReplicaBatch]) -> None:
        self.batches, self.job = batches, batches[0].job
        self._memory = np.concatenate([each.per_group(np.maximum, each.memory) for each in batches])
        self._cost = np.concatenate([each.sweep_updates for each in batches])
        self._members = np.array([len(group.models) for each in batches for group in each.groups])
        self._least = _LEAST_SWEEPS + self._memory // 2
        self._lengths, self._gaps = self._least, 0 * self._memory
        self.final = False  # whether the coming round is meant to reach the error

    @property
    def sweeps(self) -> np.ndarray:
        """For each model, in the round that was run last or has been planned since."""
        return np.repeat(self._lengths, self._members)

    def run(self) -> np.ndarray:
        """Model × feature × word."""
        stage = "averaging along the chains" if self.final else "pilot: measuring the variance"
        cuts = np.cumsum([len(each.groups) for each in self.batches])[:-1]
        parts = zip(self.batches, np.split(self._gaps, cuts), np.split(self._lengths, cuts), strict=True)
        return np.concatenate([replicas.average(stage, gaps, lengths) for replicas, gaps, lengths in parts])

    def plan(self, variances: np.ndarray, target: float) -> None:
        """Lengths at which the variances that the last round found would sum to `target` most cheaply (Neyman)."""
        of_one_sweep = np.add.reduceat(variances, np.cumsum(self._members) - self._members) * self._lengths
        needed = np.sqrt(of_one_sweep / self._cost) * np.sqrt(of_one_sweep * self._cost).sum() / max(target, 1e-200)
        needed = np.maximum(needed, self._least)
        self.job.afford(needed @ self._cost)
        self.final = bool(needed @ self._cost <= 4 * _LEAP * (self._lengths @ self._cost))
        self._lengths = np.ceil(needed if self.final else np.maximum(needed / _LEAP, self._least)).astype(np.int64)
        self._gaps = self._memory  # so that the chains forget the round that chose their length
