"""How work is cut up for a device. Nothing here changes a sample."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from jaxsample.arrays import power_of_two
from jaxsample.errors import TooLarge
from jaxsample.models.recursion import Recursion
from jaxsample.plan.plan import Plan
from jaxsample.plan.tables import TREES
from jaxsample.results.packing import LANES


class Appetite(NamedTuple):
    """The sizes that suit a kind of device."""

    group_rows: int  # small models are planned together up to this many sites
    block_words: int  # words of each row that run together
    tile_words: int
    tree_tile_words: int
    single_site_words: int  # words of chains that take a step together
    ties: int  # settled in a word without drawing its tile again; a large tile needs more
    call_work: float  # updates in one call, between looks at the clock and at Ctrl-C


# Small tiles stay in a CPU's cache. A GPU wants few launches.
CPU = Appetite(3 << 13, 64, 1 << 12, 1 << 9, 8, 3, 2e9)
ACCELERATOR = Appetite(3 << 19, 1024, 1 << 22, 1 << 17, 1 << 13, 4, 2e11)

_VECTOR_WORDS, _SINGLE_WORD_COST, _SINGLE_WORD_ROWS = 16, 6, 3 << 12
_SMALL_BLOCK = 3 << 13  # words
_MOST_CELLS = 2**31 - 1  # a state is indexed by int32


@dataclass(frozen=True)
class Shape:
    """All that a kernel is compiled for, beside the shapes of its arrays."""

    recursion: type[Recursion]
    dynamics: str
    words: int
    height: int  # rows in a packed tile; models in a tile of single-site steps
    tree_height: int
    ties: int
    slots: int
    kinds: tuple[int, ...]
    cover_rows: int
    cover_planes: int  # for intervals; a chain needs one


def appetite_of(platform: str) -> Appetite:
    return CPU if platform == "cpu" else ACCELERATOR


def shape_for(plan: Plan, dynamics: str, words: int, appetite: Appetite, bounds: int = 1) -> Shape:
    rows = len(plan.tables.sites)
    if plan.sweeps:
        fills_tile = max(appetite.tile_words // max(words, 4), 1)
        height = min(fills_tile, _power_of_four_below(max(plan.typical_run, 4)), rows)
    else:
        height = min(max(appetite.single_site_words // words, 1), power_of_two(len(plan.thresholds)))
    # Most classes of tree sites are short, unless every site has couplings of its own.
    tree_rows = max(rows // 3072, _power_of_four_below(max(plan.typical_tree_run / 16, 2)))
    tree_height = min(
        appetite.tree_tile_words // words, max(tree_rows, 64 // words, 2), _tallest_tree_tile(plan, words)
    )
    packed, trees = [kind for kind in plan.kinds if kind != TREES], [TREES] * (TREES in plan.kinds)
    return Shape(
        recursion=plan.recursion,
        dynamics=dynamics,
        words=words,
        height=height,
        tree_height=max(tree_height, 1),
        ties=appetite.ties,
        slots=plan.slots,
        # A small block takes longer to compile than to run, so the widest kind of tile does for all.
        kinds=(*(packed[-1:] if rows * words <= _SMALL_BLOCK else packed), *trees),
        cover_rows=plan.cover_rows,
        cover_planes=_cover_planes(plan, bounds),
    )


def table_bytes(plan: Plan) -> int:
    return sum(table.nbytes for table in (*plan.tables, *plan.sources))


def bytes_per_word(plan: Plan, bounds: int) -> int:
    """Device memory for each word of chains: the state, a working copy, the tree stack and the states handed out."""
    rows = len(plan.tables.sites)
    state, stack = (
        rows + plan.cover_rows * _cover_planes(plan, bounds),
        plan.slots * LANES * _tallest_tree_tile(plan, 16),
    )
    return 4 * (bounds * (2 * state + stack) + rows)


def block_width(plan: Plan, words: int, workers: int, appetite: Appetite, memory: int, per_word: int) -> int:
    """The words in a block, when `words` are shared among `workers` that have `memory` bytes each."""
    rows = len(plan.tables.sites)
    fits = min((memory - table_bytes(plan)) // per_word, 8 * _MOST_CELLS // per_word)
    if fits < 1:
        raise TooLarge(
            f"32 chains of {plan.site_start[-1]:,} sites need {(table_bytes(plan) + per_word) / 1e6:,.1f} MB on the "
            f"device, and it offers {memory / 1e6:,.1f} MB. Use a device with more free memory, or a smaller graph."
        )
    # A tiny graph has few rows to a tile, and makes up for it with long ones.
    suits = appetite.block_words * (4 if rows < 200 else 1) if plan.sweeps else appetite.single_site_words
    widest = min(suits, 1 << int(math.log2(fits)))
    blocks = workers * math.ceil(words / widest / workers)
    width = math.ceil(words / blocks)
    if plan.sweeps and width < _VECTOR_WORDS:
        return min(_VECTOR_WORDS, widest)
    return power_of_two(width) if width < _VECTOR_WORDS else _VECTOR_WORDS * math.ceil(width / _VECTOR_WORDS)


def row_cost(plan: Plan, width: int, bounds: int) -> int:
    """What a row of a block costs, in words. A short one takes a whole vector, but single words share vectors."""
    if not plan.sweeps:
        return width
    if width == 1 and not (bounds == 2 and plan.recursion.counts_neighbours):
        return _SINGLE_WORD_COST
    return max(width, _VECTOR_WORDS)


def suits_single_words(plan: Plan, words: int) -> bool:
    """Whether so few chains are best run word by word, intervals too. A small plan keeps to the commoner shape."""
    return words <= 2 and len(plan.tables.sites) >= _SINGLE_WORD_ROWS and row_cost(plan, 1, 2) == _SINGLE_WORD_COST


def _tallest_tree_tile(plan: Plan, words: int) -> int:
    """So that the stack of messages stays within half the state, or is small anyway."""
    rows = len(plan.tables.sites)
    return min(max(rows // (2 * LANES * max(plan.slots, 24)), 64 // words, 4), rows // 4)


def _cover_planes(plan: Plan, bounds: int) -> int:
    return max(plan.max_cover.bit_length(), 4) if bounds == 2 and plan.recursion.edge_sites else 1


def _power_of_four_below(number: float) -> int:
    return 4 ** int(math.log2(number) / 2)
