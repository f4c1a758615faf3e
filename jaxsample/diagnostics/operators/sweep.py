"""A sweep: every site of the chain once, class by class."""

import itertools
import math
from collections.abc import Iterable
from functools import cached_property, partial, reduce
from typing import Any

import jax
import numpy as np

from jaxsample.arrays import offsets, padded, stable_order
from jaxsample.diagnostics.operators.eigen import spectral_radius, top_value
from jaxsample.diagnostics.operators.operator import Operator
from jaxsample.diagnostics.operators.single_site import flip_chances
from jaxsample.diagnostics.operators.states import States
from jaxsample.dynamics import RandomScan
from jaxsample.errors import BadInput, Phrase, TooLarge
from jaxsample.jax_settings import standard_settings
from jaxsample.kernels.sweep import class_order
from jaxsample.models import Model
from jaxsample.plan import make_plan
from jaxsample.plan.tables import FINAL, LONE_STARS, capacity

_AT_ONCE = 256
_MOST_CLASSES, _MOST_ENTRIES = 12, 1 << 25
_class_orders = standard_settings()(jax.jit(jax.vmap(class_order, in_axes=(None, None, 0))))


class SweepOperator(Operator):
    """P is one sweep in `order`. Unless an order was given, that is the sampler's in its first sweep.

    The matrix and its spectrum describe that order. The gap, laws, curves, the mixing time and its bounds follow the
    sampler, which shuffles the classes from sweep to sweep.
    """

    reversible = False
    unit = "sweeps"

    def __init__(self, model: Model, degree_threshold: int | None, space: States, order: Any) -> None:
        super().__init__(model, "sweep", degree_threshold, space)
        self._step_work, self._call_work = 8 * len(space.place) + len(space), 8000 * (len(self.sites) + 1)
        self._given = order is not None
        self._classes = [self._places(order)] if self._given else self._colour_classes()
        self.homogeneous = len(self._classes) <= 1
        self._orders: tuple[int, np.ndarray] = (-1, np.zeros(0))
        self._first = self._order_at(0)
        self.order = self.sites[self._first]
        by_site, ends = stable_order(space.place), offsets(np.bincount(space.place, minlength=len(self.sites)))[1:-1]
        columns = (space.lower, space.upper, *(chance[:, None] for chance in flip_chances(space, RandomScan())))
        self._flips = list(zip(*(np.split(column[by_site], ends) for column in columns), strict=True))

    def _places(self, order: Any) -> np.ndarray:
        given = np.asarray(order)
        if given.ndim != 1 or given.dtype.kind not in "iuf" or not np.array_equal(np.sort(given), self.sites):
            raise BadInput(f"order={order!r:.60} is not valid: give each of {self.sites.tolist()!r:.80} once.")
        return np.searchsorted(self.sites, given)

    def _colour_classes(self) -> list[np.ndarray]:
        if not len(self.sites):
            return []
        plan = make_plan([self.model], True, self.degree_threshold)
        by_class = plan.sites_by_class()
        self._kinds, self._labels = plan.classes.kind[: len(by_class)], plan.classes.label[: len(by_class)]
        return [np.searchsorted(self.sites, sites) for sites in by_class]

    def _order_at(self, time: int) -> np.ndarray:
        if self.homogeneous:
            return self._classes[0] if self._classes else self.sites
        page, line = divmod(time, _AT_ONCE)
        if self._orders[0] != page:
            times = np.arange(page * _AT_ONCE, (page + 1) * _AT_ONCE, dtype=np.uint32)
            room = capacity(len(self._classes), _MOST_CLASSES)  # so that another graph seldom compiles
            orders = _class_orders(padded(self._kinds, room, FINAL), padded(self._labels, room), times)
            self._orders = page, np.asarray(orders)[:, : len(self._classes)]
        return np.concatenate([self._classes[index] for index in self._orders[1][line]])

    def _step(self, laws: np.ndarray, time: int) -> np.ndarray:
        laws = laws.copy()
        for lower, upper, on, off in (self._flips[place] for place in self._order_at(time)):
            total = laws[lower] + laws[upper]
            laws[lower], laws[upper] = off * total, on * total
        return laws

    def _project(self, columns: np.ndarray, places: Iterable[int]) -> np.ndarray:
        columns = columns.copy()
        for lower, upper, on, off in (self._flips[place] for place in places):
            on, off = np.sqrt(on), np.sqrt(off)
            along = off * columns[lower] + on * columns[upper]
            columns[lower], columns[upper] = off * along, on * along
        return columns

    def _balanced(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        return self._project(columns, self._first if transposed else self._first[::-1])

    def _gap(self) -> tuple[float, float, float]:
        value = max(self._repeated_gap if self._given else self._gap_of_mean_sweep(), 0.0)
        return value, value - 1e-11, value + 1e-11

    @property
    def shuffled_gap(self) -> float:
        """Another name for `gap`."""
        return self.gap

    @cached_property
    def _repeated_gap(self) -> float:
        """1 - |λ2| of the sweep in `order`."""
        return 1 - spectral_radius(self._balanced, self._root)

    def _gap_of_mean_sweep(self) -> float:
        """1 - λ2 of the mean over all orders of the classes and their reverses. Large graphs estimate this."""
        if len(self._commuting_sets()) == 1:
            return 1.0
        kinds = [np.flatnonzero(self._kinds == kind).tolist() for kind in np.unique(self._kinds)]
        count = max(map(len, kinds))
        if count > _MOST_CLASSES or self.n_states << count > _MOST_ENTRIES:
            raise TooLarge(
                f"A sweep shuffles {count} classes, past the limit of {_MOST_CLASSES} classes or {_MOST_ENTRIES:,} "
                "states × subsets of classes for its exact gap.",
                Phrase(" Use js.spectral_gap, which estimates it."),
            )
        # The orders of one kind of class hold their own reverses, unless the sites of a star take turns.
        ways = (1,) if len(kinds) == 1 and self._kinds[0] < LONE_STARS else (1, -1)

        def mean_of_kind(way: int, column: np.ndarray, classes: list[int]) -> np.ndarray:
            means: dict[frozenset[int], Any] = {frozenset(): column}  # over the orders of each subset of the classes
            for size in range(1, len(classes) + 1):
                means = {
                    done: sum(self._project(means[done - {last}], self._classes[last][::way]) for last in done) / size
                    for done in map(frozenset, itertools.combinations(classes, size))
                }
            return means.popitem()[1]

        def mean_sweep(column: np.ndarray) -> np.ndarray:
            return np.mean([reduce(partial(mean_of_kind, way), kinds[::way], column) for way in ways], axis=0)

        def in_parts(columns: np.ndarray) -> np.ndarray:
            parts = np.array_split(columns, math.ceil((columns.size << count) / _MOST_ENTRIES), axis=1)
            return np.hstack([mean_sweep(part) for part in parts])

        return 1 - top_value(in_parts, self._root)

    def _commuting_sets(self) -> list[np.ndarray]:
        """Sets of sites whose updates make one projection. The sites of a star conflict, so each stands alone."""
        return [
            part
            for kind, places in zip(self._kinds, self._classes, strict=True)
            for part in (places[:, None] if kind >= LONE_STARS else [places])
        ]

    def _meaning(self) -> str:
        if self._given:
            return f"1 - |λ2| of the operator on {self.n_states:,} states, in the given order"
        return f"{super()._meaning()}, averaged over shuffled sweeps"

    def _contractions(self) -> tuple[float, float]:
        """Without reversibility the upper bound needs a singular value; with shuffling, one for every order."""
        if self.n_states == 1:
            return 1.0, 1.0
        if self.homogeneous:
            square = top_value(lambda columns: self._balanced(self._balanced(columns), transposed=True), self._root)
            return self._repeated_gap + 1e-11, 1 - math.sqrt(max(square, 0)) - 1e-11
        # The detectability lemma: in any order of c projections, σ² ≤ 1 / (1 + gap(Σ (I - P_i)) / (c - 1)²).
        projections = self._commuting_sets()
        count = len(projections)

        def mean(columns: np.ndarray) -> np.ndarray:
            return sum((self._project(columns, places) for places in projections), np.zeros_like(columns)) / count

        gap = count * max(1 - top_value(mean, self._root) - 1e-11, 0)
        return 1.0, 1 - (1 + gap / (count - 1) ** 2) ** -0.5
