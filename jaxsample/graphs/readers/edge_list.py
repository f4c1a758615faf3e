"""Edge lists: SNAP, KONECT, CSV and TSV. Whatever could be read in two ways is refused here."""

import re
from dataclasses import replace

import numpy as np

from jaxsample.graphs.graph import Graph
from jaxsample.graphs.readers import columns
from jaxsample.graphs.readers.columns import Columns
from jaxsample.graphs.readers.layout import Layout, find
from jaxsample.graphs.readers.numbers import is_number, noted
from jaxsample.graphs.readers.source import Source

_SNAP_SIZES = re.compile(r"#[ \t]*nodes:[ \t]*(\d{1,30})[ \t,;]+edges:[ \t]*(\d{1,30})", re.IGNORECASE)
_KONECT = re.compile(
    r"%[ \t]*(sym|asym|bip)[ \t,;]+\w+.*(?:\s*%[ \t]*(\d{1,30})[ \t,;]+(\d{1,30})[ \t,;]+(\d{1,30}))?", re.IGNORECASE
)
_CODE = re.compile(r"[^\W\d]{0,2}_?\d*")


def read(source: Source) -> list[Graph]:
    layout = find(source)
    table = columns.read(source, layout)
    if not len(table.pairs):
        raise source.error(None, "the file has a header and no edge. If that line is an edge, give header=False.")
    if source.header is None:
        _refuse_ambiguity(source, layout, table)
    notes = layout.notes + [f"dropped the column {name!r}, which holds text" for name in table.dropped]
    table = _apply_comments(source, layout, table, notes)
    graph = Graph.from_edges(table.pairs, len(table.labels), edge_attributes=table.attributes)
    return [noted(replace(graph, labels=table.labels), notes)]


def _refuse_ambiguity(source: Source, layout: Layout, table: Columns) -> None:
    labels, rows, width = table.labels, len(table.pairs), len(layout.names)
    numbered = isinstance(labels[0], int)
    if layout.named:
        for name in (layout.names[i] for i in layout.ends if not numbered):
            if name in labels:
                raise source.error(
                    layout.start,
                    f"{name!r} heads a column and is a vertex below. Remove any repeat of the header, "
                    "and give header=True, or header=False if this line is an edge.",
                )
        return
    first, doubt = layout.sample[0], ""
    if _KONECT.search(source.text, 0, layout.start):
        return
    if width > 4 or (width == rows > 2 and all(row[i : i + 1] == ["0"] for i, row in enumerate(layout.sample))):
        doubt = f"has {width} columns, like a row of a matrix: load that, and use Graph.from_adjacency"
    elif not numbered and table.dropped:
        doubt = "has more than two labels: quote those that hold the separator, or add a header 'source,target,...'"
    elif numbered and _could_be_sizes(first, table):
        doubt = f"may give the graph's size: if so, give format={'gset or metis' if width == 2 else 'mtx'}"
    elif not numbered and rows > 1 and table.pairs[1:].min() > 1 and not _could_be_labels(first, labels):
        doubt = "may be a header, as no other line has these labels: if so, give header=True"
    if doubt:
        raise source.error(layout.start, f"{' '.join(first)[:60]!r} {doubt}. If it is an edge, give header=False.")


def _could_be_sizes(first: list[str], table: Columns) -> bool:
    """Whether the first line fits the rest as "n m" or as "n n m"."""
    rest = len(table.pairs) - 1
    if not rest or first[-1] not in (str(rest), f"{rest / 2:.0f}" if rest % 2 == 0 else None):
        return False
    if len(first) != 2 and (len(first) != 3 or first[0] != first[1]):
        return False
    others = np.array(table.labels)[table.pairs[1:]]
    return bool(others.min() >= 0 and others.max() <= table.labels[0])


def _could_be_labels(first: list[str], labels: list[str]) -> bool:
    """Whether a first line that shares no vertex with the rest holds a number, or short codes like the others."""
    if any(map(is_number, first)):
        return True
    shapes = [re.sub(r"\d+", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", label))) for label in labels[:100]]
    usual_header = "".join(first[:2]).lower() in ("uv", "ij", "xy") or [name[-1:] for name in first] == ["1", "2"]
    same_family = usual_header and first[0][:-1] and any(label.startswith(first[0][:-1]) for label in labels[2:100])
    alike = all(map(_CODE.fullmatch, first[:2])) and set(shapes[:2]) <= set(shapes[2:])
    return alike and (not usual_header or bool(same_family))


def _apply_comments(source: Source, layout: Layout, table: Columns, notes: list[str]) -> Columns:
    """SNAP and KONECT give sizes in comments, and KONECT numbers each side of a bipartite graph from 1."""
    snap, konect = (pattern.search(source.text, 0, layout.start) for pattern in (_SNAP_SIZES, _KONECT))
    bipartite = konect is not None and konect[1].lower() == "bip"
    if konect and not layout.named:
        table = table._replace(attributes={"time" if k == "weight2" else k: v for k, v in table.attributes.items()})
    if bipartite:
        pairs, tagged = columns.by_first_appearance((2 * table.pairs + [0, 1]).astype(np.uint64))
        table = table._replace(pairs=pairs, labels=[f"{'LR'[tag % 2]}{table.labels[tag // 2]}" for tag in tagged])
        notes.append("labelled the two sides L1, L2, ... and R1, R2, ...")
    if snap:
        at, m, sides = snap.start(), int(snap[2]), [int(snap[1])]
    elif konect and konect[2]:
        at, m, sides = konect.start(2), int(konect[2]), [int(konect[3]), int(konect[4])][: 1 + bipartite]
    else:
        return table
    n, found = sum(sides), len(table.labels)
    source.limit(n, m)
    if len(table.pairs) < m:
        notes.append(source.miscount(at, m, len(table.pairs)))
    if n > found:
        source.limit_unlisted(n - found)
        declared: list[str] | range = range(1, n + 1)
        if len(sides) == 2:
            declared = [f"{side}{i + 1}" for side, size in zip("LR", sides, strict=True) for i in range(size)]
        elif 0 in table.labels:
            declared = range(n)
        present = set(table.labels)
        isolated = [label for label in declared if label not in present]
        if len(isolated) == n - found:
            notes.append(f"added {n - found:,} isolated vertices, to reach the declared {n:,}")
            return table._replace(labels=table.labels + isolated)
        notes.append(source.miscount(at, n, found, "vertices"))
    elif n < found:
        notes.append(f"found {found:,} vertices where {n:,} were declared")
    return table
