"""The start of an elimination order for a large graph: rounds of low-degree variables, no two of them adjacent."""

from typing import NamedTuple

import numpy as np

from jaxsample.arrays import run_starts, scramble, segments, stable_order

FEW_VARIABLES = 400  # so few are as quick one by one
MAX_DEGREE = 8
_LEAST_SHARE = 1 / 16  # rounds that remove this share take linear time in all


class Core(NamedTuple):
    """The variables still to be eliminated, and the pairs that share a table, as positions in `variables`."""

    variables: np.ndarray
    a: np.ndarray
    b: np.ndarray

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.a, minlength=len(self.variables)) + np.bincount(self.b, minlength=len(self.variables))


class Round(NamedTuple):
    """Variables that go at once, and the neighbours that each has by then, padded with -1."""

    variables: np.ndarray
    neighbours: np.ndarray

    @property
    def entries(self) -> int:
        return int((2 << (self.neighbours >= 0).sum(axis=1)).sum())


def peel(core: Core, max_degree: int) -> tuple[list[Round], Core]:
    """Take rounds of variables of at most this degree for as long as they shrink the graph quickly."""
    rounds: list[Round] = []
    while (count := len(core.variables)) > FEW_VARIABLES:
        degrees = core.degrees
        # No higher a degree than it takes to have a third of the variables to choose from.
        enough = int(np.searchsorted(np.cumsum(np.bincount(degrees)), count / 3))
        chosen = degrees <= min(max(enough, 2), max_degree)
        rivals = np.flatnonzero(chosen[core.a] & chosen[core.b])
        a, b = core.a[rivals], core.b[rivals]
        rank = degrees << 31 | scramble(core.variables, len(rounds))
        chosen[np.where(rank[a] < rank[b], b, a)] = False
        if chosen.sum() < _LEAST_SHARE * count:
            break
        taken, core = _remove(core, chosen, degrees[chosen])
        rounds.append(taken)
    return rounds, core


def _remove(core: Core, chosen: np.ndarray, degrees: np.ndarray) -> tuple[Round, Core]:
    """Remove the chosen variables, and join the neighbours of each to one another."""
    at_a, at_b = chosen[core.a], chosen[core.b]
    owners = np.concatenate([core.a[at_a], core.b[at_b]])
    others = np.concatenate([core.b[at_a], core.a[at_b]])[stable_order(owners)]
    renumbered, rest = np.cumsum(~chosen) - 1, core.variables[~chosen]
    around = np.full((len(degrees), degrees.max()), -1)
    around[segments(degrees)] = renumbered[others]

    def key(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b) << 32 | np.maximum(a, b)

    stay = ~(at_a | at_b)
    found = [key(renumbered[core.a[stay]], renumbered[core.b[stay]])]
    for column in range(1, around.shape[1]):
        rows = around[degrees > column]
        found.append(key(rows[:, :column], rows[:, column, None]).ravel())
    keys = np.sort(np.concatenate(found))
    keys = keys[run_starts(keys)]
    return Round(core.variables[chosen], np.append(rest, -1)[around]), Core(rest, keys >> 32, keys & 0xFFFFFFFF)
