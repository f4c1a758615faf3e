"""From an order to a program (bucket elimination): each table waits for the first of its variables to go."""

from collections.abc import Iterator

import numpy as np

from jaxsample.arrays import run_starts, stable_order
from jaxsample.exact.factors import Factors
from jaxsample.exact.order import Order
from jaxsample.exact.program import Eliminate, Join, Place, Program
from jaxsample.exact.rounds import MAX_DEGREE

_BITS = MAX_DEGREE + 1
_Table = tuple[tuple[int, ...], Place]


def build(factors: Factors, order: Order) -> Program:
    count = len(factors.vertices)
    position = np.empty(count, np.int64)
    position[np.concatenate([*(each.variables for each in order.rounds), order.rest])] = np.arange(count)
    builder = _Builder(factors.disjoint)
    builder.wait(np.arange(0 if factors.disjoint else count)[:, None], position)
    builder.wait(factors.pairs, position)
    padded_position = np.append(position, count)
    for each in order.rounds:
        scopes = np.column_stack([position[each.variables], np.sort(padded_position[each.neighbours], axis=1)])
        builder.eliminate_round(scopes, (scopes < count).sum(axis=1))
    builder.eliminate_rest(range(count - len(order.rest), count), merge_first=bool(order.rounds))
    return Program(builder.steps, builder.shelves, position, factors.disjoint)


class _Builder:
    def __init__(self, disjoint: bool) -> None:
        self.disjoint = disjoint
        self.steps: list[Join | Eliminate] = []
        self.shelves = [0] * (_BITS + 1)
        # For each width, the scopes and the shelf rows of the tables that no step has read yet.
        self.waiting = [(np.zeros((0, width), np.int64), np.zeros(0, np.int64)) for width in range(_BITS + 1)]

    def wait(self, scopes: np.ndarray, position: np.ndarray | None = None) -> Place:
        """Shelve new tables with these scopes, which are variables if `position` is given and else positions."""
        count, width = scopes.shape
        place = self._reserve(width, count)
        if position is not None:
            scopes = np.sort(position[scopes], axis=1)
        old_scopes, old_rows = self.waiting[width]
        rows = np.arange(place.rows.start, place.rows.stop)
        self.waiting[width] = np.concatenate([old_scopes, scopes]), np.concatenate([old_rows, rows])
        return place

    def _reserve(self, width: int, count: int) -> Place:
        self.shelves[width] += count
        return Place(width, slice(self.shelves[width] - count, self.shelves[width]))

    def eliminate_round(self, scopes: np.ndarray, widths: np.ndarray) -> None:
        """Eliminate a run of positions: the first column of `scopes`, whose rows are padded at the end."""
        found = []
        for width in range(1, _BITS + 1):
            held, rows = self.waiting[width]
            due = held[:, 0] <= scopes[-1, 0]
            self.waiting[width] = held[~due], rows[~due]
            held = held[due]
            buckets, masks = held[:, 0] - scopes[0, 0], np.full(len(held), 1 << (_BITS - 1))
            for axis in range(1, scopes.shape[1]):
                variable = scopes[buckets, axis]
                for column in held.T[1:]:
                    masks |= (column == variable) << (_BITS - 1 - axis)
            found.append((buckets, masks, rows[due]))
        buckets, masks, rows = map(np.concatenate, zip(*found, strict=True))
        order = stable_order(buckets << _BITS | masks)
        rows = self._merge(buckets[order], masks[order], rows[order])
        for width, members in _groups(widths):
            out = self.wait(scopes[members, 1:width])
            self.steps.append(Eliminate(Place(width, rows[members]), out, scopes[members, :width]))

    def _merge(self, buckets: np.ndarray, masks: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Multiply the tables of each bucket two by two, so that a hub takes few steps. Returns a row a bucket."""
        result = np.empty(buckets[-1] + 1, np.int64)
        while len(buckets):
            index, first = np.arange(len(buckets)), run_starts(buckets)
            last = np.append(first[1:], True)
            even = (index - np.maximum.accumulate(index * first)) & 1 == 0
            left = np.flatnonzero(even & ~last)
            for pattern, members in _groups(_pattern(masks[left], masks[left + 1])):
                left_mask, right_mask = divmod(pattern, 1 << _BITS)
                width, at = (left_mask | right_mask).bit_length(), left[members]
                out = self._reserve(width, len(at))
                sides = Place(left_mask.bit_count(), rows[at]), Place(right_mask.bit_count(), rows[at + 1])
                self.steps.append(Join(*sides, out, left_mask, right_mask, width, len(at)))
                rows[at] = np.arange(out.rows.start, out.rows.stop)
            masks[left] |= masks[left + 1]
            done = first & last
            result[buckets[done]] = rows[done]
            keep = np.flatnonzero(even & ~done)
            buckets, masks, rows = buckets[keep], masks[keep], rows[keep]
        return result

    def eliminate_rest(self, positions: range, merge_first: bool) -> None:
        """Eliminate the remaining positions one by one."""
        buckets: dict[int, list[_Table]] = {position: [] for position in positions}
        for width, (scopes, rows) in enumerate(self.waiting):
            if width and len(rows):
                if merge_first:  # the rounds can leave a million tables on one hub
                    order = np.lexsort(scopes.T)
                    first = np.append(True, np.diff(scopes[order], axis=0).any(axis=1))
                    rows = self._merge(np.cumsum(first) - 1, np.full(len(rows), (1 << width) - 1), rows[order])
                    scopes = scopes[order[first]]
                for held, row in zip(scopes.tolist(), rows.tolist(), strict=True):
                    buckets[held[0]].append((tuple(held), Place(width, slice(row, row + 1))))
        for position in positions:
            # Small tables first, so that the largest is read once. The product of matchings pays for each variable
            # that both sides have, so there the edges join the largest table one at a time.
            tables = sorted(buckets.pop(position), key=lambda table: len(table[0]), reverse=self.disjoint)
            scope, place = tables[0]
            for other in tables[1:]:
                scope, place = self._join((scope, place), other)
            out = self._alone() if len(scope) > 1 else self._reserve(0, 1)
            self.steps.append(Eliminate(place, out, np.array([scope])))
            if len(scope) > 1:
                buckets[scope[1]].append((scope[1:], out))

    def _join(self, left: _Table, right: _Table) -> _Table:
        scope, out = tuple(sorted({*left[0], *right[0]})), self._alone()
        bits = {variable: 1 << place for place, variable in enumerate(reversed(scope))}
        left_mask, right_mask = (sum(map(bits.__getitem__, side[0])) for side in (left, right))
        self.steps.append(Join(left[1], right[1], out, left_mask, right_mask, len(scope), 1))
        return scope, out

    def _alone(self) -> Place:
        return Place(-1 - len(self.steps))


def _pattern(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Two masks as one number, without the bits that neither has."""
    both, pattern = (left << _BITS | right).astype(np.int32), np.zeros(len(left), np.int32)
    for bit in reversed(range(_BITS)):
        column = both >> bit & (1 << _BITS | 1)
        pattern = pattern << (column != 0) | column
    return pattern


def _groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = stable_order(keys)
    for members in np.split(order, np.flatnonzero(run_starts(keys[order])))[1:]:
        yield int(keys[members[0]]), members
