"""What the kernels need to know of a model: its recursion on a tree."""

from abc import ABC, abstractmethod
from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxsample.arrays import Array

# A GPU's division is within 2 units in the last place, so two quotients can be out of order by 4, or 2^-21.
_DIVISION_SLACK = np.float32(1) + np.array([-(2.0**-20), 2.0**-20], np.float32).reshape(1, 2, 1, 1)
WEAKEST_COUNTED = 2e-5  # below this weight, float32 thresholds of neighbouring counts could round into the wrong order
NO_WEIGHT = np.zeros((), np.float32)  # for recursions whose edges have none


def swap(bounds: Array) -> Array:
    """Exchange the lower and the upper bound, as a decreasing function does. A single chain is left as it is."""
    return bounds[:, ::-1]


def is_open(bounds: Array) -> Array:
    return bounds[:, :1] != bounds[:, 1:]


def reciprocal(values: Array) -> Array:
    return 1 / values


def one_over_one_plus(values: Array) -> Array:
    """1 / (1 + x). Division need not be monotone in its last bits, so an open interval is widened by more than that."""
    quotients = reciprocal(1 + swap(values))
    return quotients if values.shape[1] == 1 else jnp.where(is_open(values), quotients * _DIVISION_SLACK, quotients)


class Recursion(ABC):
    """The value of a node from its own parameter, its leaves (sites of known spin) and its children's messages.

    Arrays are row × bound × lane × word. A chain has one bound, and an interval two: lower and upper.
    So wherever a method decreases in an argument, it must `swap` that argument's bounds.
    """

    edge_sites: ClassVar[bool] = False  # sites are edges, and leaves say which vertices are covered
    counts_neighbours: ClassVar[bool] = False  # a packed update picks its odds by a count, not by "any"
    logarithmic: ClassVar[bool] = False  # values are log-odds, not odds
    packed_leaves: ClassVar[bool] = False  # all that matters of the leaves is whether any is 1
    has_stars: ClassVar[bool] = False  # the kernels can update the neighbours of a summed-out hub in one step
    no_messages: ClassVar[float] = 0.0

    # The measured costs of a lone hub's star and of a node in a tree, in packed updates. They fix "auto".
    star_cost: ClassVar[float] = 100.0
    node_cost: ClassVar[float] = 14.0

    @staticmethod
    @abstractmethod
    def leaf(ones: Array, weight: Array) -> Array:
        """The message of a leaf, from where it is 1. Padding is a leaf at 0 of weight 0: give it `no_messages`."""

    @staticmethod
    def join(first: Array, second: Array) -> Array:
        """Two messages as one."""
        return first + second

    @staticmethod
    @abstractmethod
    def value(own: Array, messages: Array) -> Array:
        """The value of a node, from all its messages joined."""

    @staticmethod
    @abstractmethod
    def message(value: Array, weight: Array) -> Array:
        """What a node of this value tells its parent over an edge of this weight."""
