"""The layout of an edge list, from its first lines: separator, titles, header, and the columns of the ends."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from jaxsample.graphs.readers.numbers import is_number, value_names
from jaxsample.graphs.readers.source import COMMENTS, Line, Source

_NOUN = "(?:node|vertex|id|name|label|index)"
_FIRST = re.compile(f"{_NOUN}*(?:source|src|from|start|origin){_NOUN}*|{_NOUN}+[1aui]")
_SECOND = re.compile(f"{_NOUN}*(?:target|tgt|trg|dst|dest|destination|to|end){_NOUN}*|{_NOUN}+[2bvj]")
_ROW_NUMBERS = ("", "index", "row", "no", "edge", "edgeid", "unnamed0")
_QUOTED = r'"((?:[^"]|"")*+)"'
_WORD = re.compile(rf"{_QUOTED}(?!\S)|(\S+)")
_CELL = {mark: re.compile(rf" *+{_QUOTED} *+[{mark}]|([^{mark}]*+)[{mark}]") for mark in "\t;,|"}
NETWORKX_DATA = re.compile(r"\s\{(?:'.*)?\}\s*$")
MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "?")


@dataclass(frozen=True)
class Layout:
    separator: str | None  # None for runs of spaces and tabs
    start: int  # the offset of the first edge
    names: list[str]
    ends: tuple[int, int]
    named: bool
    sample: list[list[str]]
    titles: list[Line]


def split(text: str, separator: str | None) -> list[str]:
    """The fields of a line, without empty ones at its end."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    if separator is None:
        text = NETWORKX_DATA.sub("", text) if "{" in text else text
        text = re.split(r"\s[#%](?:\s|$)", text)[0] if '"' not in text and ("#" in text or "%" in text) else text
    if '"' in text:
        found = _CELL[separator].findall(text + separator) if separator else _WORD.findall(text)
        fields = [(quoted.replace('""', '"') or plain).strip() for quoted, plain in found]
    else:
        fields = [field.strip() for field in text.split(separator)]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def named_ends(fields: list[str]) -> tuple[int, int] | None:
    """The columns with names such as source and target."""
    keys = list(map(_key, fields))
    first, second = ([i for i, key in enumerate(keys) if name.fullmatch(key)] for name in (_FIRST, _SECOND))
    return (first[0], second[0]) if first and second else None


def find(source: Source) -> Layout:
    lines = list(islice(source.lines(skip=COMMENTS), 60))
    if not lines:
        raise source.error(None, "the file holds only comments, and no edge. Get a whole copy.")
    separator = _separator(lines)
    rows = [split(line.text, separator) for line in lines]
    first = _titles(source, rows, separator)
    names = rows[first]
    if separator is None and "\t" in lines[first].text.strip() and not any(map(is_number, names[:2])):
        names = split(lines[first].text.strip(), "\t")
    named = source.header if source.header is not None else _is_header(names, rows[first + 1 :])
    if not named:
        width = len(rows[first]) if separator is None else max(map(len, rows[first:]))
        names = ["source", "target", *value_names(width - 2)]
        return Layout(separator, lines[first].start, names, (0, 1), False, rows[first:], lines[:first])
    sample = rows[first + 1 :]
    ends = named_ends(names) or ((1, 2) if len(names) > 2 and _key(names[0]) in _ROW_NUMBERS else (0, 1))
    if len(names) < 2:
        raise source.error(lines[first].start, "a header needs two columns: mend it, or start the line with '#'.")
    row_names = ["".join(row[:1]) for row in sample]
    if len(names) > 2 and sample and names[1 : len(sample) + 1] == row_names[: len(names) - 1]:
        raise source.error(lines[first].start, "this is an adjacency matrix: load it, and use Graph.from_adjacency.")
    if all(len(row) == 3 for row in sample) and sample and len(names) == 2 and '"' not in lines[first].text:
        names = [*names, "weight"]
    return Layout(separator, lines[first].end, names, ends, True, sample, lines[:first])


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())[:40]


def _is_value(field: str) -> bool:
    return is_number(field.replace(",", "."))


def _separator(lines: list[Line]) -> str | None:
    texts = [NETWORKX_DATA.sub("", line.text) for line in lines[len(lines) // 2 :]]
    for mark in _CELL:
        rows = [split(text, mark) for text in texts]
        if 2 * sum(len(row) > 1 for row in rows) < len(rows):
            continue
        # "1 2<tab>0.5" and "1 2 0,5" are separated by spaces, and so is a mixture of tabs and spaces.
        spaced = [row[0].split() for row in rows if row]
        if any(len(parts) > 1 and all(map(is_number, parts)) for parts in spaced):
            continue
        numeric = all(_is_value(word) for text in texts for word in text.split())
        if mark == "\t" and numeric and len({len(text.split()) for text in texts}) == 1:
            return None
        return mark
    return None


def _titles(source: Source, rows: list[list[str]], separator: str | None) -> int:
    """How many rows at the top are neither header nor edge."""
    if source.header is False:
        return 0
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    numbered = len(rows[-1]) > 1 and all(_is_value(field) for row in rows[len(rows) // 2 :] for field in row[:2])
    for place, row in enumerate(rows[:-1][:10]):
        below = rows[place + 1 :]
        if all(map(_is_value, row[:2])) or (named_ends(row) and (separator or len(row) <= width + 2)):
            return place
        is_prose = len(row) > width and separator is None and (numbered or not all(map(_is_value, row[2:])))
        is_lone = len(row) == 1 and (numbered or " " in row[0] or source.header)
        above_header = (len(row) != width or numbered or source.header) and any(
            named_ends(other) for other in below[:3]
        )
        if row[1:] and not row[0][:1].isalpha() and numbered and _is_value(row[1]):
            return place  # a damaged edge
        if not (is_prose or is_lone or above_header):
            return place
    return min(len(rows) - 1, 10)


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    if named_ends(row) and not any(map(is_number, row)):
        return True
    if len(row) < 2 or any(map(_is_value, row)) or not below:
        return False
    columns = [[other[i] for other in below if i < len(other)] for i in range(len(row))]
    numeric = [bool(column) and all(map(_is_value, column)) for column in columns]
    return all(numeric[:2]) or any(numeric[i] and row[i].lower() not in MISSING for i in range(2, len(row)))
