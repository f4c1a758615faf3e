"""Gset (rudy): a line "n m", then m edges "u v [weight]"."""

from jaxsample.graphs.graph import Graph
from jaxsample.graphs.readers.numbers import Table, noted, size_line
from jaxsample.graphs.readers.source import Source


def read(source: Source) -> list[Graph]:
    line, sizes, notes = size_line(source)
    if len(sizes) != 2:
        raise source.error(
            line.start, f"expected '<vertices> <edges>', got {line.text[:60]!r}. Mend it, or give another format=."
        )
    n, m = sizes
    source.limit(n, m)
    table = Table(source, line.end)
    graph = table.numbered_graph(n)
    if len(table.ends) != m and (len(table.ends), graph.m) != (2 * m, m):
        notes.append(source.miscount(line.start, m, len(table.ends)))
    return [noted(graph, notes)]
