"""Tables of facts, for a terminal and for a notebook."""

from abc import abstractmethod
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np


class FactTable(NamedTuple):
    """With `header`, the rows are records under it. Without, each is a name and a value."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()

    def text(self) -> str:
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.title, *lines])

    def html(self) -> str:
        def line(row: Sequence[str], headings: int) -> str:
            tags = ["th"] * headings + ["td"] * (len(row) - headings)
            style = 'style="text-align:left;padding:0.1em 0.6em"'
            cells = (f"<{tag} {style}>{escape(text)}</{tag}>" for tag, text in zip(tags, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        head = f"<thead>{line(self.header, len(self.header))}</thead>" if self.header else ""
        body = "".join(line(row, 1) for row in self.rows)
        # The classes keep a notebook from reading a $ in the user's text as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.title)}</b>'
            f"<table>{head}<tbody>{body}</tbody></table></div>"
        )


class ShownAsTable:
    """Prints as its `_table`, in a terminal and in a notebook."""

    @abstractmethod
    def _table(self) -> FactTable: ...

    def __str__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def mean_with_error(values: np.ndarray) -> str:
    """The mean of independent values, to the second digit of its standard error."""
    mean = values.mean()
    error = values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 and np.isfinite(mean) else 0
    if not error > 1e-12 * abs(mean):
        return f"{mean:.6g}"
    places = max(1 - int(np.floor(np.log10(error))), 0)
    return f"{mean:,.{places}f} ± {error:,.{places}f}" if places < 10 else f"{mean:.6g} ± {error:.2g}"
