"""Checked numbers, and batches of graphs or models."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

from jaxsample.errors import BadInput
from jaxsample.graphs import Graph, as_graph
from jaxsample.models import Model


def number(name: str, value: Any, least: float = 0, *, strictly: bool = False, most: float = 1e300) -> float:
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, Real) or not least <= float(value) <= most or (strictly and value == least):
        upper = f", and at most {most:g}" if most < 1e300 else ""
        kind = "number" if most == math.inf else "finite number"
        raise BadInput(
            f"{name}={value!r:.40} is not valid: give a {kind}, {'above' if strictly else 'at least'} {least:g}{upper}."
        )
    return float(value)


def for_each(given: Any, function: Callable[[Any], Any]) -> Any:
    """`function` of one graph or model, or a list of its values for a batch."""
    return [function(each) for each in given] if isinstance(given, list | tuple | Iterator) else function(given)


def graph_of(given: Any) -> Graph:
    return given.graph if isinstance(given, Model) else as_graph(given)


def exp_or_inf(exponent: float) -> float:
    return math.exp(exponent) if exponent < 709 else math.inf
