"""What is looked at in a state of a large graph, as packed rows: its sites, and the neighbourhoods of its sites."""

import numpy as np

from jaxsample.arrays import run_starts
from jaxsample.lane_totals import site_totals
from jaxsample.models import Model
from jaxsample.models.ising import sums_at_vertices
from jaxsample.packing import LANES, pack

PATTERN_BITS = 63
_MOST_LOCAL_ROWS = 1 << 18
_LARGEST_WEIGHT = 63
_HOST_WORDS = 1 << 15


def local_rows(model: Model, words: np.ndarray) -> np.ndarray:
    """The edges whose ends differ, or under hard constraints the vertices with a neighbour, or an edge, at 1."""
    graph = model.graph
    if not model.has_hard_constraints:
        a, b = graph.edges[_spaced(graph.m)].T
        return words[a] ^ words[b]
    owner, neighbour, edge = graph.incidence.around(_spaced(graph.n))
    sites = edge if model.site_kind == "edge" else neighbour
    return np.bitwise_or.reduceat(words[sites], np.flatnonzero(run_starts(owner)), axis=0)


def weight_score(model: Model, words: np.ndarray, local: np.ndarray) -> np.ndarray:
    """Roughly an increasing linear function of ln(weight), for each chain."""
    factors = model.log_factors()
    if model.has_hard_constraints:
        return score(words, np.nan_to_num(factors.log_odds, neginf=0))
    # A pair's table is a constant, a term at each end that is 1, and a term where the ends differ.
    (zeros, unlike), (_, ones) = factors.pair
    values = factors.log_odds + sums_at_vertices(model.graph, (ones - zeros) / 2)
    bonds = (unlike - (zeros + ones) / 2)[_spaced(model.graph.m)]
    largest = max(np.abs(values).max(initial=0), np.abs(bonds).max(initial=0))
    return score(words, values, largest) + score(local, bonds, largest)


def score(rows: np.ndarray, weights: np.ndarray, largest: float | None = None) -> np.ndarray:
    """A weighted sum of rows. Weights are made small integers, so that equal states get equal sums in any block."""
    largest = largest or np.abs(weights).max(initial=0) or 1
    whole = np.rint(weights * (_LARGEST_WEIGHT / largest))
    return totals(rows, whole) if whole.any() else np.zeros(LANES * rows.shape[1])


def totals(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each chain, its rows at 1 or their small whole weights. A call to the device would outlast a small sum."""
    if rows.size > _HOST_WORDS:
        return site_totals(rows, weights)
    bits = np.unpackbits(np.ascontiguousarray(rows).view(np.uint8), axis=1, bitorder="little")
    return np.einsum("r,rc->c", np.ones(len(rows), np.int32) if weights is None else weights.astype(np.int32), bits)


def window(model: Model, site: int, size: int) -> list[int]:
    """Up to `size` sites, breadth first from this one."""
    found = [site]
    for reached in found:
        for other in model.neighbours(reached)[0][:size].tolist():
            if other not in found and len(found) < size:
                found.append(other)
    return found


def patterns(rows: np.ndarray) -> np.ndarray:
    """For each chain, the bits of up to `PATTERN_BITS` rows as a number."""
    codes = np.zeros(LANES * rows.shape[1], np.int64)
    for first in range(0, len(rows), 8):
        # With a byte for each chain, eight chains are shifted at once, and eight rows fill the bytes.
        bits = np.unpackbits(np.ascontiguousarray(rows[first : first + 8]).view(np.uint8), axis=1, bitorder="little")
        octets = np.bitwise_or.reduce(bits.view(np.uint64) << np.arange(len(bits), dtype=np.uint64)[:, None])
        codes |= octets.view(np.uint8).astype(np.int64) << first
    return codes


def select_chains(words: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The words of just these chains."""
    word, lane = chosen // LANES, (chosen % LANES).astype(np.uint32)
    step = max((1 << 22) // len(chosen), 1)
    parts = (words[first : first + step, word] >> lane & 1 for first in range(0, len(words), step))
    return np.concatenate([pack(part.T) for part in parts])


def _spaced(count: int) -> np.ndarray:
    return np.arange(0, count, count // _MOST_LOCAL_ROWS + 1)
