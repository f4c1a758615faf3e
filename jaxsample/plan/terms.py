"""The sums that decide tempering's swaps, as tables. Each model's terms are added in one order, whatever its batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsample.arrays import Array, offsets, padded, segments
from jaxsample.models import Model
from jaxsample.packing import ALL
from jaxsample.plan.plan import Plan
from jaxsample.plan.tables import capacity, room_for_models

RUN = 64  # terms of one model, which are summed first
FAN_IN = 8  # sums that each later stage adds
NOTHING = -1


class SwapTerms(NamedTuple):
    """For each model, `unit` times Σ weight · (spin a ^ spin b ^ flip). The first five arrays are RUN × run."""

    a: Array
    b: Array | None  # None for terms on sites
    flip: Array
    line: Array  # of the term's site or edge in the `LaneTables`
    weight: Array | None  # None if all are 1
    unit: Array
    stages: tuple[Array, ...]  # FAN_IN × sum: which of the last stage's sums each adds. The last has one for each model


def terms_of(plan: Plan, models: Sequence[Model], with_sites: bool) -> tuple[SwapTerms, ...]:
    """The models' `scaled_terms`. Those whose weights are all of one size are set apart, as they can be counted."""
    on_sites, on_edges = zip(*(model.scaled_terms() for model in models), strict=True)
    rows, found = plan.tables.site_rows, []
    if with_sites:
        found += _tables(on_sites, rows, None, rows)
    if any(weights.any() for weights in on_edges):
        ends = [model.graph.edges + first for model, first in zip(models, plan.site_start, strict=False)]
        a, b = rows[np.concatenate(ends).T]
        found += _tables(on_edges, a, b, 1 + np.arange(len(a), dtype=np.int32))
    return tuple(found)


def _tables(weights: Sequence[np.ndarray], a: Array, b: Array | None, line: Array) -> list[SwapTerms]:
    values, room = np.concatenate(weights, dtype=np.float32), room_for_models(len(weights))
    owner = np.repeat(np.arange(len(weights)), [len(each) for each in weights])
    largest = np.array([np.abs(each).max(initial=0) for each in weights], np.float32)
    is_uneven = np.bincount(owner, (values != 0) & (np.abs(values) != largest[owner]), len(weights)) > 0
    tables = []
    for uneven in (False, True):
        terms = np.flatnonzero((values != 0) & (is_uneven[owner] == uneven))
        if len(terms):
            index, runs = _in_bundles(np.bincount(owner[terms], minlength=room), RUN)
            columns = (a, b, (values < 0) * ALL, line, np.abs(values) if uneven else None)
            laid_out = [None if each is None else np.where(index >= 0, each[terms[index]], 0) for each in columns]
            unit = padded(np.ones_like(largest) if uneven else largest, room)
            tables.append(SwapTerms._make([*laid_out, unit, _stages(runs)]))
    return tables


def _in_bundles(counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For so many entries of each model, end to end: a table of them (`size` × bundle), and each model's bundles."""
    bundles = -(-counts // size)
    owner, place = segments(counts)
    table = np.full(size * capacity(bundles.sum(), 3), NOTHING, np.int32)
    table[size * offsets(bundles)[owner] + place] = np.arange(len(owner))
    return table.reshape(-1, size).T.copy(), bundles


def _stages(counts: np.ndarray) -> tuple[np.ndarray, ...]:
    stages = []
    while counts.max() > FAN_IN:
        table, counts = _in_bundles(counts, FAN_IN)
        stages.append(table)
    place = np.arange(FAN_IN)[:, None]
    return (*stages, np.where(place < counts, offsets(counts)[:-1] + place, NOTHING).astype(np.int32))
