"""Directions of large variance: belief propagation's guess, then block Lanczos on the samples."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from jaxsample.diagnostics.influence.bit_matrix import WIDTH
from jaxsample.diagnostics.influence.replicas import Replicas

# Eight passes lift a hidden mode a tenth above the rest from a random start, at any size that fits in memory.
_LEAST_PASSES, _MOST_PASSES = 8, 24
_GUESSES, _GUESS_ITERATIONS = 5, 60
_SUMMED_OUT_WEIGHT = 0.02


class Modes(NamedTuple):
    """The top of W^(-1/2) Cov W^(-1/2) on the fitting chains. Vectors hold coefficients of spins."""

    basis: np.ndarray  # site × vector
    top: np.ndarray
    eigenvalue: float
    residual: float


def top_modes(replicas: Replicas, weights: np.ndarray, tolerance: float, rng: np.random.Generator) -> Modes:
    """Maximise Var(Σ a x) / Σ a² weight, until the residual is at most `tolerance` times the eigenvalue."""
    scale = 1 / np.sqrt(weights)[:, None]
    start = rng.standard_normal((len(scale), WIDTH))
    if len(scale) > WIDTH * _LEAST_PASSES:  # else the passes span everything
        start[:, :_GUESSES] = bethe_modes(replicas, weights, rng) / scale
    block = np.linalg.qr(start)[0]
    basis, projected = np.zeros((len(scale), 0), np.float32), np.zeros((0, 0))
    for passes in range(1, _MOST_PASSES + 1):
        image = (scale * replicas.fit.covariance_times(scale * block)).astype(np.float32)
        basis, new = np.hstack([basis, block], dtype=np.float32), block.shape[1]
        projected = np.pad(projected, (0, new))
        projected[-new:] = image.T @ basis
        values, vectors = np.linalg.eigh(projected)
        for _ in range(2):
            image -= basis @ (basis.T @ image)
        residual = float(np.linalg.norm(image @ vectors[-new:, -1]))
        block, sizes, _ = np.linalg.svd(image, full_matrices=False)
        block = block[:, sizes > 1e-4 * values[-1]]
        if not block.shape[1] or (passes >= _LEAST_PASSES and residual <= tolerance * values[-1]):
            break
    basis *= scale
    return Modes(basis, basis @ vectors[:, -1].astype(np.float32), float(values[-1]), residual)


def bethe_modes(replicas: Replicas, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best directions if the graph were a tree: the lowest modes of the Bethe Hessian at the measured marginals.

    That Hessian is the inverse of belief propagation's susceptibility, and needs no fixed point to be found.
    """
    from scipy import sparse
    from scipy.sparse.linalg import lobpcg

    sites = replicas.sites
    deviations = np.where(replicas.seen, np.sqrt(replicas.means * (1 - replicas.means)), 0)
    build = _matchings_hessian if replicas.model.site_kind == "edge" else _pairwise_hessian
    hessian, diagonal = build(replicas, deviations)
    mass = np.zeros(len(deviations))
    mass[sites] = deviations[sites] ** 2 / weights
    mass[mass == 0] = _SUMMED_OUT_WEIGHT * mass[sites].min()
    start = rng.standard_normal((len(mass), _GUESSES))
    with warnings.catch_warnings(action="ignore"):  # a start need not have converged
        options = {"B": sparse.diags_array(mass), "M": sparse.diags_array(1 / diagonal), "largest": False}
        vectors = lobpcg(hessian, start, maxiter=_GUESS_ITERATIONS, tol=1e-3, **options)[1]
    return vectors[sites] * (np.where(replicas.flip, -1, 1) * mass[sites] / deviations[sites])[:, None]


def _pairwise_hessian(replicas: Replicas, deviations: np.ndarray) -> tuple[Any, np.ndarray]:
    from scipy import sparse

    edges, means, size = replicas.model.graph.edges, replicas.means, len(deviations)
    edges = edges[replicas.seen[edges].all(axis=1)]
    both = replicas.share_of_ones(lambda words, pairs: words[pairs[:, 0]] & words[pairs[:, 1]], edges)
    correlations = np.clip((both - means[edges].prod(axis=1)) / deviations[edges].prod(axis=1), -0.99, 0.99)
    links = correlations / (1 - correlations**2)
    diagonal = 1.0 + np.bincount(edges.ravel(), np.repeat(links * correlations, 2), size)
    half = sparse.csr_array((links, tuple(edges.T)), (size, size))
    return (sparse.diags_array(diagonal) - half - half.T).tocsr(), diagonal


def _matchings_hessian(replicas: Replicas, deviations: np.ndarray) -> tuple[Any, np.ndarray]:
    """The edges at a vertex have the inverse covariance diag(1/p) + 1 1' / P(uncovered), so no line graph is built."""
    from scipy import sparse

    graph, means = replicas.model.graph, np.where(replicas.seen, replicas.means, 0)
    ends, edge = graph.edges.ravel(), np.repeat(np.arange(graph.m), 2)
    uncovered = np.maximum(1 - np.bincount(ends, means[edge], graph.n), 0.01)
    spokes = sparse.csr_array((deviations[edge] / np.sqrt(uncovered[ends]), (ends, edge)), (graph.n, graph.m))
    own = 1 - 2 * means
    diagonal = np.maximum(own + spokes.power(2).sum(axis=0), 1)
    return lambda vectors: own[:, None] * vectors + spokes.T @ (spokes @ vectors), diagonal
