"""What the kernels need to know of a model: its recursion on a tree."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from jaxsample.arrays import Array

Unpack = Callable[[Array], Array]


def swap(bounds: Array) -> Array:
    """Exchange the lower and the upper bound, as a decreasing function does. A single chain is left as it is."""
    return bounds[:, ::-1]


class Recursion(ABC):
    """The value of a node from its own parameter, its leaves (sites of known spin) and its children's messages.

    Arrays are row × bound × chains. A chain has one bound, and an interval two: lower and upper.
    """

    edge_sites: ClassVar[bool] = False  # sites are edges, and leaves say which vertices are covered
    counts_neighbours: ClassVar[bool] = False  # a packed update picks its odds by a count, not by "any"
    logarithmic: ClassVar[bool] = False  # values are log-odds, not odds
    packed_leaves: ClassVar[bool] = False  # the total over leaves is a packed word, not a float a chain
    no_messages: ClassVar[float] = 0.0

    # The measured cost of a tree's parts, in packed updates. They fix degree_threshold="auto".
    root_cost: ClassVar[float]
    node_cost: ClassVar[float]
    leaf_cost: ClassVar[float]

    @staticmethod
    @abstractmethod
    def add_leaf(total: Array, words: Array, weight: Array, unpack: Unpack) -> Array:
        """The total over a node's leaves, with one more leaf."""

    @staticmethod
    def join(first: Array, second: Array) -> Array:
        """Two children's messages as one."""
        return first + second

    @staticmethod
    @abstractmethod
    def value(own: Array, leaves: Array, messages: Array) -> Array: ...

    @staticmethod
    @abstractmethod
    def message(value: Array, weight: Array) -> Array:
        """What a node of this value tells its parent over an edge of this weight."""
