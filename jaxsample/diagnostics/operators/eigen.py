"""Extreme eigenvalues of an operator that is known only by its action on columns."""

from collections.abc import Callable

import numpy as np

from jaxsample.errors import TooLarge

Action = Callable[[np.ndarray], np.ndarray]

MAX_DENSE = 1 << 12

_DENSE_BELOW = 600
_RESTARTS = 400


def top_vector(action: Action, root: np.ndarray) -> np.ndarray:
    """The top eigenvector orthogonal to the unit vector `root`, of a symmetric operator with spectrum in [-1, 1]."""
    from scipy.linalg import eigh

    def shifted(columns: np.ndarray) -> np.ndarray:
        # `root` goes to the bottom, and the rest away from 0, where ARPACK's relative tolerance cannot be met.
        inner = _without(root, columns)
        return _without(root, action(inner) + 2 * inner)

    found = _arpack(shifted, len(root), symmetric=True)
    vector = found[1] if found else eigh(shifted(np.eye(len(root))), subset_by_index=[len(root) - 1] * 2)[1]
    vector = _without(root, vector)
    return vector / np.linalg.norm(vector)


def top_value(action: Action, root: np.ndarray) -> float:
    vector = top_vector(action, root)
    return float(np.vdot(vector, action(vector)))


def spectral_radius(action: Action, root: np.ndarray) -> float:
    """The largest modulus of an eigenvalue but that of `root`, which is an eigenvector on both sides."""

    def deflated(columns: np.ndarray) -> np.ndarray:
        return _without(root, action(_without(root, columns)))

    if np.abs(deflated(deflated(_start(len(root))[:, None]))).max() < 1e-14:  # ARPACK fails on the zero operator
        return 0.0
    found = _arpack(deflated, len(root), symmetric=False)
    return float(np.abs(found[0] if found else np.linalg.eigvals(deflated(np.eye(len(root))))).max())


def _without(root: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return columns - root[:, None] * np.einsum("i,ij->j", root, columns)


def _start(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(size)


def _arpack(action: Action, size: int, symmetric: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """Eigenvalues and vectors, or None where a dense solver has to do it."""
    from scipy.sparse import linalg

    if size < _DENSE_BELOW:
        return None
    restarts = _RESTARTS if size > MAX_DENSE else _RESTARTS // 16
    operator = linalg.LinearOperator((size, size), lambda vector: action(vector.reshape(size, 1)), dtype=float)
    # Complex eigenvalues come in pairs, and asking for one alone can settle on the wrong pair.
    solve, count, which = (linalg.eigsh, 1, "LA") if symmetric else (linalg.eigs, 3, "LM")
    try:
        return solve(operator, count, which=which, v0=_start(size), ncv=32, tol=1e-11, maxiter=restarts)
    except linalg.ArpackNoConvergence:
        if size <= MAX_DENSE:
            return None
        raise TooLarge(
            f"The slowest modes of these {size:,} states lie too close together to separate in {_RESTARTS} restarts "
            "of the eigensolver. Weaken the parameters, or pin some sites."
        ) from None
