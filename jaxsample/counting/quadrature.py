"""Gauss-Lobatto panels. They hold both their ends, so no jump can hide between the last node and the model itself."""

import numpy as np
from numpy.polynomial import legendre

STEPS = 8  # a panel has this many nodes beside its lower end

_x = np.concatenate([[-1], np.sort(legendre.legroots(legendre.legder([0] * STEPS + [1])).real), [1]])
NODES = (_x + 1) / 2
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_x, STEPS))
# Row k integrates the polynomial through the nodes from 0 up to node k.
_CUMULATIVE = legendre.legval(_x, legendre.legint(_COEFFICIENTS, lbnd=-1)).T / 2
_SIGNIFICANT = 3.5


def nodes(cuts: np.ndarray) -> np.ndarray:
    """The nodes of the panels between these rising cuts."""
    return np.concatenate([cuts[:1], (cuts[:-1, None] + np.diff(cuts)[:, None] * NODES[1:]).ravel()])


def cumulative_weights(cuts: np.ndarray) -> np.ndarray:
    """Row k holds the weights of the nodes in the integral up to node k."""
    weights = np.zeros((STEPS * (len(cuts) - 1) + 1,) * 2)
    for panel, width in enumerate(np.diff(cuts)):
        first, end = STEPS * panel, STEPS * (panel + 1) + 1
        weights[first + 1 : end, first:end] += width * _CUMULATIVE[1:]
        weights[end:, first:end] += width * _CUMULATIVE[-1]
    return weights


def panel_errors(cuts: np.ndarray, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The error of each panel's rule, from null rules (after Berntsen and Espelid).

    The rule is exact to degree 15, and the values show the Legendre coefficients up to 8. What the top two hold
    beyond their noise counts in full, unless the coefficients are seen to fall fast.
    """
    index = STEPS * np.arange(len(cuts) - 1) + np.arange(STEPS + 1)[:, None]
    coefficients, noise = _COEFFICIENTS @ values[index], _COEFFICIENTS**2 @ variances[index]
    low, middle, top = np.hypot(coefficients[-6::2], coefficients[-5::2]) + 1e-300
    decay = np.maximum(top / np.maximum(middle, top), middle / np.maximum(low, middle))
    shown = np.maximum(top - _SIGNIFICANT * np.sqrt(noise[-2:].sum(axis=0)), 0)
    return np.diff(cuts) * shown * np.minimum(2 * decay, 1) ** 2
