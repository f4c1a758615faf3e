"""Lemmas 9 and 10: influences in the hard-core model decay on every tree of bounded branching value."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxsample.errors import BadInput, whole_number
from jaxsample.models import HardCore
from jaxsample.theory.inputs import exp_or_inf, for_each, number
from jaxsample.theory.walk_trees import WalkTree


class Contraction(NamedTuple):
    chi: float
    a: float
    kappa: float
    decay: float  # (dκ)^(1/χ): what Lemma 10's bound is multiplied by from one level to the next


def contraction(fugacity: float, d: float) -> Contraction:
    """Lemma 9's χ, a and least κ, where κ^(a/χ) is the supremum of (x / (1 + x))^(a/2) Σ (x_i / (1 + x_i))^(a/2).

    Here x = λ Π 1 / (1 + x_i), over any number k of children. Below λc(d), dκ < 1.

    >>> from jaxsample.theory import critical_fugacity
    >>> round(4 * contraction(0.9 * critical_fugacity(4), d=4).kappa, 2)
    0.93
    """
    fugacity, d = number("fugacity", fugacity, strictly=True), number("d", d, 1, strictly=True, most=1e6)
    a = 2 / ((d - 1) * math.log1p(1 / (d - 1)))
    chi = a / (a - 1)
    # The best k is near d at the threshold. A coarse scan finds its place, and a fine one its value.
    children = np.unique(np.geomspace(1, 1e4 * d, 2000).round())
    best = int(_log_maxima(fugacity, a, children).argmax())
    near = np.linspace(children[max(best - 1, 0)], children[min(best + 1, len(children) - 1)], 2000)
    log_kappa = float(_log_maxima(fugacity, a, np.unique(near.round())).max()) * chi / a
    return Contraction(chi, a, math.exp(log_kappa), math.exp((math.log(d) + log_kappa) / chi))


def _log_maxima(fugacity: float, a: float, children: np.ndarray) -> np.ndarray:
    """For each k, the largest logarithm of the expression. At a maximum the x_i that are not 0 are equal.

    It is then concave in u = ln(1 + x_i), so bisection on the slope finds its top.
    """
    low, high = np.full(len(children), -60.0), np.full(len(children), 6.0)
    for _ in range(60):
        middle = (low + high) / 2
        u = np.exp(middle)
        rising = 1 + fugacity * np.exp(-children * u) > children * np.expm1(u)
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return np.log(children) + a / 2 * (np.log(-np.expm1(-u)) - np.logaddexp(0, children * u - math.log(fugacity)))


def _log_root_factor(fugacity: float, root_degree: int) -> float:
    """ln M_k, for M_k = √(1 + (1 + λ)^k / λ)."""
    return float(np.logaddexp(0, root_degree * math.log1p(fugacity) - math.log(fugacity))) / 2


def influence_bound(fugacity: float, d: float, root_degree: int, branching_value: Any) -> float:
    """Lemma 10: Σ_v |I(root → v)| ≤ M_k α^(1/χ) / (1 - (dκ)^(1/χ)) for a d-branching value of at most α.

    It is infinite unless dκ < 1. Given an `Estimate` for α it takes `high`, as a truncated value bounds nothing.

    >>> round(influence_bound(0.5, d=4, root_degree=4, branching_value=10), 1)
    47.8
    """
    chi, _, _, decay = contraction(fugacity, d)
    alpha = number("branching_value", getattr(branching_value, "high", branching_value), 1, most=math.inf)
    exponent = _log_root_factor(fugacity, whole_number("root_degree", root_degree)) + math.log(alpha) / chi
    return exp_or_inf(exponent) / (1 - decay) if decay < 1 else math.inf


def level_sums(tree: Any, d: float) -> Any:
    """The two sides of inequality (2) at each depth h of a hard-core `WalkTree`:

    Σ_v (α_v / α_root)^(1/χ) |I(root → v)| / (R_v Φ(R_v))  and  M_k (dκ)^(h/χ).

    >>> import jaxsample as js
    >>> left, right = level_sums(js.theory.walk_tree(js.HardCore(js.grid(3), 0.5), 0), d=3)
    >>> bool((left <= right).all())
    True
    """

    def sides(tree: Any) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(tree, WalkTree) or not isinstance(tree.model, HardCore) or np.ptp(tree.model.fugacity):
            raise BadInput(f"{tree!r:.80} is outside Lemma 10: give the walk_tree of js.HardCore with one fugacity.")
        fugacity = float(np.max(tree.model.fugacity))
        chi, _, _, decay = contraction(fugacity, d)
        # As in the proof, the nodes that pins decide are cut off, with all below them.
        kept = np.flatnonzero(tree.influence)
        alpha = np.ones(len(tree.parent))
        for node in kept[:0:-1].tolist():
            alpha[tree.parent[node]] += alpha[node] / d
        scale = np.log(alpha[kept] / alpha[0]) / chi + np.logaddexp(0, -tree.log_odds[kept]) / 2
        left = np.bincount(tree.depth[kept], np.exp(scale + np.log(np.abs(tree.influence[kept]))))
        factor = exp_or_inf(_log_root_factor(fugacity, int((tree.depth[kept] == 1).sum())))
        return left, factor * decay ** np.arange(len(left))

    return for_each(tree, sides)
