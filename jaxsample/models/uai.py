"""Pairwise binary models from UAI files."""

import os
import re
from collections.abc import Iterator

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.graphs import Graph
from jaxsample.graphs.readers.numbers import counts, is_number
from jaxsample.graphs.readers.source import Source, load
from jaxsample.models.base import FREE, Model
from jaxsample.models.hardcore import HardCore
from jaxsample.models.ising import Ising


def read_model(path: str | os.PathLike[str]) -> Model:
    """The model in a UAI file of binary variables and factors over at most two, with the file's own Z.

    It is a `HardCore` if every pair table forbids just (1, 1), else an `Ising`. Variable i is the vertex i and its
    value the state. A 0 in a table over one variable becomes a pin.
    """
    source = load(path)
    n, factors = _parse(source)
    constant = sum(np.log(table[0]) for _, scope, table in factors if not scope)
    sites, unary, _ = _of_arity(factors, 1)
    pairs, binary, offsets = _of_arity(factors, 2)
    forbidden = np.zeros((n, 2), bool)
    np.logical_or.at(forbidden, sites[:, 0], unary == 0)
    for variable in np.flatnonzero(forbidden.all(axis=1)):
        raise BadInput(f"{source.name} gives both values of variable {variable} the weight 0, so Z = 0: mend a table.")
    pins = np.select([forbidden[:, 0], forbidden[:, 1]], [1, 0], FREE)

    # Any weight will do for a value that is pinned out, and ln 1 = 0 adds nothing.
    own = np.zeros((n, 2))
    np.add.at(own, sites[:, 0], np.log(np.where(unary == 0, 1, unary)))
    logs = np.log(np.where(binary == 0, 1, binary))
    graph = Graph.from_edges(pairs, n)
    model: Model
    if binary.all():
        np.add.at(own, pairs[:, 0], np.outer(logs @ [-1, -1, 1, 1] / 4, [-1, 1]))
        np.add.at(own, pairs[:, 1], np.outer(logs @ [-1, 1, -1, 1] / 4, [-1, 1]))
        edge = np.array([graph.edge_index[a, b] for a, b in pairs.tolist()], np.int64)
        coupling = np.bincount(edge, logs @ [1, -1, -1, 1] / 4, graph.m)
        offset = float(constant + own.sum() / 2 + logs.sum() / 4)
        model = Ising(graph, coupling=coupling, field=own @ [-0.5, 0.5], offset=offset)
    else:
        for factor in np.flatnonzero(((binary == 0) != [False, False, False, True]).any(axis=1)):
            raise source.error(
                offsets[factor],
                f"the table {binary[factor].tolist()} fits no model here: either every pair table is positive "
                "(Ising), or each has one 0, in its last place (hard-core).",
            )
        np.add.at(own[:, 1], pairs, logs[:, [2, 1]] - logs[:, :1])
        scale = constant + own[:, 0].sum() + logs[:, 0].sum()
        if abs(scale) > 1e-9:
            raise BadInput(
                f"{source.name} is a hard-core model times exp({scale:.12g}), a factor that HardCore cannot carry: "
                "divide each table by its first entry, and add that number to ln Z."
            )
        model = HardCore(graph, fugacity=np.exp(own[:, 1] - own[:, 0]))
    return model.with_pins(pins) if forbidden.any() else model


_Factor = tuple[int, list[int], list[float]]  # the table's offset in the text, the variables, the table


def _of_arity(factors: list[_Factor], arity: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
    chosen = [factor for factor in factors if len(factor[1]) == arity]
    scopes = np.array([scope for _, scope, _ in chosen], np.int64).reshape(-1, arity)
    return scopes, np.array([table for *_, table in chosen]).reshape(-1, 2**arity), [at for at, *_ in chosen]


class _Words:
    """The words of a file, one by one. Line ends mean nothing in UAI."""

    def __init__(self, source: Source) -> None:
        self.source, self.at = source, 0
        self.rest: Iterator[re.Match[str]] = (m for m in re.finditer(r"#.*|\S+", source.text) if m[0][0] != "#")

    def take(self, what: str) -> str:
        match = next(self.rest, None)
        if match is None:
            raise self.source.error(None, f"the file ends before {what}, so it is cut short. Get a whole copy.")
        self.at = match.start()
        return match[0]

    def count(self, what: str, allowed: range | None = None, remedy: str = "Mend the file") -> int:
        word = self.take(what)
        if counts(word) == [] or not word.isdigit() or (allowed is not None and int(word) not in allowed):
            raise self.source.error(self.at, f"{what} is {word[:40]!r}. {remedy}.")
        return int(word)

    def weight(self) -> float:
        word = self.take("the end of a table")
        if not is_number(word) or not 0 <= float(word) < np.inf:
            raise self.source.error(self.at, f"a table holds {word[:40]!r}: give weights from 0 up, not logarithms.")
        return float(word)


def _parse(source: Source) -> tuple[int, list[_Factor]]:
    words = _Words(source)
    kind = words.take("its type")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise source.error(words.at, f"expected MARKOV or BAYES, got {kind[:40]!r}. For a graph use read_graph.")
    n = words.count("the number of variables")
    source.limit(n)
    for variable in range(n):
        words.count(f"the number of values of variable {variable}", range(2, 3), "Give a model of binary variables")
    scopes = []
    for factor in range(words.count("the number of factors")):
        arity = words.count(f"the size of factor {factor}", range(3), "Give factors over at most two variables")
        scope = [words.count("a factor's variable", range(n), f"Give one from 0 to {n - 1}") for _ in range(arity)]
        if len(set(scope)) < arity:
            raise source.error(words.at, f"factor {factor} has the variable {scope[0]} twice: give two that differ.")
        scopes.append(scope)
    factors = []
    for factor, scope in enumerate(scopes):
        size = 2 ** len(scope)
        words.count(f"the length of table {factor}", range(size, size + 1), f"Give {size} entries")
        at, table = words.at, [words.weight() for _ in range(size)]
        if not any(table):
            raise source.error(at, f"table {factor} is all 0, so Z = 0: mend it.")
        factors.append((at, scope, table))
    for extra in words.rest:
        raise source.error(extra.start(), f"{extra[0][:40]!r} follows the last table: check the number of factors.")
    return n, factors
