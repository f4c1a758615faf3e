"""Graphs from files."""

import os

from jaxsample.errors import BadInput, one_of
from jaxsample.graphs.graph import Graph
from jaxsample.graphs.readers import dimacs, edge_list, gml, graph6, graphml, gset, matrix_market, metis
from jaxsample.graphs.readers.detect import detect
from jaxsample.graphs.readers.source import load

_READERS = {
    **dict.fromkeys(("edgelist", "csv", "tsv", "snap", "konect"), edge_list.read),
    **dict.fromkeys(("dimacs", "pace"), dimacs.read),
    **dict.fromkeys(("graph6", "sparse6"), graph6.read),
    "metis": metis.read,
    "mtx": matrix_market.read,
    "gset": gset.read,
    "gml": gml.read,
    "graphml": graphml.read,
}
FORMATS = tuple(_READERS)


def read_graphs(
    path: str | os.PathLike[str], format: str | None = None, *, header: bool | None = None, strict: bool = True
) -> list[Graph]:
    """Every graph in a file, which may be compressed with gz, bz2 or xz. The options are those of `read_graph`."""
    if format is not None:
        one_of("format", format, FORMATS)
    if not isinstance(header, bool | None) or not isinstance(strict, bool):
        raise BadInput(f"header={header!r}, strict={strict!r} is not valid: give True or False, or leave them out.")
    source = load(path, header, strict)
    graphs = _READERS[format or detect(source)](source)
    if not graphs:
        raise source.error(None, "the file ends without a graph. Get a whole copy, or give another format=.")
    return graphs


def read_graph(
    path: str | os.PathLike[str], format: str | None = None, *, header: bool | None = None, strict: bool = True
) -> Graph:
    """The graph in a file, which may be compressed with gz, bz2 or xz. Its `notes` say what was dropped or assumed.

    The options settle what the file leaves open, and an error names the one it needs. `format` is one of `FORMATS`.
    `header` says whether an edge list's first line names its columns. `strict=False` accepts a file whose declared
    counts are wrong, or whose labels look like mistakes.
    """
    graphs = read_graphs(path, format, header=header, strict=strict)
    if len(graphs) > 1:
        raise BadInput(f"{os.fspath(path)} holds {len(graphs):,} graphs: read them with read_graphs.")
    return graphs[0]
