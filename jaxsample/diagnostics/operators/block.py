"""The r-uniform-block dynamics of section 4.1: redraw r uniformly chosen sites together."""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np

from jaxsample.arrays import group_max
from jaxsample.diagnostics.operators.operator import Reversible
from jaxsample.diagnostics.operators.states import States
from jaxsample.errors import BadInput, TooLarge
from jaxsample.models import Model

MAX_BLOCKS = 1 << 16
MAX_ENTRIES = 1 << 25


class UniformBlock(Reversible):
    """Each block sorts the states into groups that agree outside it, and an update redraws within the group."""

    def __init__(self, model: Model, degree_threshold: int | None, space: States, block_size: int) -> None:
        super().__init__(model, "block", degree_threshold, space)
        self.block_size, sites = block_size, len(space.sites)
        if block_size > sites:
            raise BadInput(f"block_size={block_size} is more than the chain's {sites} free sites: give fewer.")
        blocks = math.comb(sites, block_size)
        if blocks > MAX_BLOCKS or blocks * len(space) > MAX_ENTRIES:
            raise TooLarge(
                f"block_size={block_size} of {sites} sites and {len(space):,} states is past the limit of "
                f"{MAX_BLOCKS:,} blocks or {MAX_ENTRIES:,} blocks × states. Give a size nearer 1 or {sites}."
            )
        self._step_work = 2 * blocks * len(space)
        self._group, self._chance = np.empty((len(space), blocks), np.int32), np.empty((len(space), blocks))
        groups = 0
        for column, block in enumerate(itertools.combinations(range(sites), block_size)):
            outside = space.cleared(np.bincount(block, minlength=sites) > 0)
            weights = np.exp(space.log_weights - group_max(outside, space.log_weights, len(space), -np.inf)[outside])
            self._chance[:, column] = weights / np.bincount(outside, weights)[outside]
            number = np.cumsum(outside == np.arange(len(space)))
            self._group[:, column] = groups + number[outside] - 1
            groups += number[-1]

    def _by_group(self, values: np.ndarray) -> Any:
        from scipy.sparse import csr_array

        starts = np.arange(self.n_states + 1, dtype=np.int32) * values.shape[1]
        return csr_array((values.ravel(), self._group.ravel(), starts))

    @cached_property
    def _moves(self) -> tuple[Any, Any]:
        return self._by_group(self._chance), self._by_group(np.full(self._chance.shape, 1 / self._chance.shape[1])).T

    @cached_property
    def _basis(self) -> Any:
        return self._by_group(np.sqrt(self._chance))

    def _through(self, left: Any, right: Any, columns: np.ndarray) -> np.ndarray:
        step = max(2**23 // right.shape[0], 1)
        return np.hstack([left @ (right @ columns[:, at : at + step]) for at in range(0, columns.shape[1], step)])

    def _step(self, laws: np.ndarray, time: int) -> np.ndarray:
        return self._through(*self._moves, laws)

    def _balanced(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        return self._through(self._basis, self._basis.T, columns) / self._group.shape[1]

    def _dirichlet_form(self, mode: np.ndarray) -> float:
        along = (self._basis.T @ mode)[:, 0]
        blocks = zip(self._chance.T, self._group.T, strict=True)
        return float(np.mean([np.square(mode[:, 0] - np.sqrt(chance) * along[at]).sum() for chance, at in blocks]))

    def _meaning(self) -> str:
        return f"{super()._meaning()}, in blocks of {self.block_size}"
