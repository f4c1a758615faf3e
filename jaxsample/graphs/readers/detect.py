"""Which format a file has: by its content where that is telling, else by its name."""

import re
from collections.abc import Callable
from itertools import islice

from jaxsample.errors import JaxSampleError
from jaxsample.graphs.readers import dimacs, graph6, metis
from jaxsample.graphs.readers.layout import find
from jaxsample.graphs.readers.numbers import size_line, words
from jaxsample.graphs.readers.source import COMMENTS, Source

_SIGNATURES = {
    "graphml": r"\A\s*<(?:\?xml|!--|!doctype|graphml)",
    "mtx": r'^[ \t"]*%+[ \t]*matrixmarket',
    "gml": r'^(?:[ \t]*(?:creator|version)[ \t]+(?:"[^"\n]*"|\S+))*[ \t]*graph\s*\[',
    "graph6": r"\A\s*>>(?:graph|sparse)6<<",
}
_SUFFIXES = {"g6": "graph6", "s6": "graph6", "gml": "gml", "graphml": "graphml"}
_CONVERT = "which is not read: convert it to GraphML or an edge list"
_FOREIGN = {
    r"\A\s*(?:markov|bayes)\s+\d+\s+\d": "a UAI model: read it with read_model",
    r"^[ \t]*\*(?:vertices|network)\b": f"a Pajek file, {_CONVERT}",
    r'^[ \t]*(?:strict[ \t]+)?(?:di)?graph(?:[ \t]+(?:\w+|"[^"\n]*"))?\s*\{': f"a DOT file, {_CONVERT}",
    r'\A\s*(?:\{\s*"|\[\s*[\[{])': f"JSON, {_CONVERT}",
    r"\A\s*(?:nodedef>|dl\s+n\s*=|leda\.graph|33d32945)": f"a GDF, DL, LEDA or STP file, {_CONVERT}",
    r"\A\s*version https://git-lfs": "a Git LFS pointer: fetch the file itself",
}


def detect(source: Source) -> str:
    head = source.text[: 1 << 16]
    for format, signature in _SIGNATURES.items():
        if re.search(signature, head, re.IGNORECASE | re.MULTILINE):
            return format
    for signature, what in _FOREIGN.items():
        if match := re.search(signature, head, re.IGNORECASE | re.MULTILINE):
            raise source.error(match.end(), f"this is {what}.")
    if dimacs.problem_line(source)[0]:
        return "dimacs"
    suffix = re.sub(r"\.(gz|bz2|xz)$", "", source.name.lower()).rpartition(".")[2]
    lines = [line.text for line in islice(source.lines(skip=COMMENTS), 20)]
    if suffix in ("adjlist", "multiline_adjlist"):
        raise source.error(None, f"this is named as an adjacency list, {_CONVERT}.")
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    piped = all("|" in line for line in lines)  # "a|b" is made of graph6's characters too
    if lines and all(map(graph6.LINE.fullmatch, lines)) and (not piped or _reads(graph6.read, source)):
        return "graph6"
    if source.header is not None:
        return "edgelist"
    commented = suffix in ("col", "clq", "gr", "dimacs") and all(line[0] in "cC" for line in lines)
    tagged = all(re.match(r"\s*[eaEA][ \t]+\d+[ \t]+\d", line) for line in lines[len(lines) // 2 :])
    if lines and (commented or tagged):
        return "dimacs"  # without its "p" line, which that reader reports
    return _by_size_line(source, suffix)


def _by_size_line(source: Source, suffix: str) -> str:
    """METIS, Gset and Matrix Market without a banner start with sizes, on a line unlike those below."""
    line, sizes, titles = size_line(source)
    if not 2 <= len(sizes) <= 4 or (titles and find(source).named and suffix not in ("graph", "metis")):
        return "edgelist"
    if suffix in ("graph", "metis"):
        return "metis"
    widths = {len(words(other.text)) for other in islice(source.lines(line.end, skip=COMMENTS), 50)}
    if len(sizes) == 3 and sizes[0] == sizes[1] and (suffix == "mtx" or widths == {2}):
        return "mtx"
    if widths | {len(sizes)} != {2} and _has_a_line_for_each(source, sizes[0]) and _reads(metis.read, source):
        return "metis"  # few other files list every edge from both ends
    if len(sizes) == 2 and (suffix in ("gset", "rud", "rudy") or (widths == {3} and _has_three_fields(source))):
        return "gset"
    if not widths and sizes[1] == 0 and len(sizes) == 2 and sizes[0] > 0:
        raise source.error(line.start, "this may be sizes or an edge: give format='gset', or format='edgelist'.")
    return "edgelist"


def _reads(reader: Callable[[Source], object], source: Source) -> bool:
    try:
        reader(source)
    except JaxSampleError:
        return False
    return True


def _has_a_line_for_each(source: Source, n: int) -> bool:
    surplus = source.text.count("\n") - n
    return surplus >= 0 and surplus <= 10 + 2 * source.text.count("\n\n") + source.text.count("%")


def _has_three_fields(source: Source) -> bool:
    """Not so where the third word is half of a label or a number."""
    return len(find(source).sample[-1]) == 3
