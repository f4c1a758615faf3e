"""What the convergence diagnostics are given: a result's packed sites, one of its observables, or an array."""

from typing import Any

import numpy as np

from jaxsample.errors import BadInput
from jaxsample.results import Samples

_VALUES_AT_ONCE = 1 << 19


def is_batch(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(each, Samples) for each in given)


def traced_words(result: Samples) -> np.ndarray:
    """site × word × draw. A result without a trace has one draw."""
    if result.trace is None:
        return result.words[:, :, None]
    if result.trace.words is None:
        names = ", ".join(map(repr, result.trace))
        raise BadInput(f"The sites were not recorded: pass record=['states'] to js.sample, or give a name ({names}).")
    return result.trace.words


def plain_values(given: Any, name: str | None) -> np.ndarray:
    """chain × draw × any axes."""
    if isinstance(given, Samples):
        if given.trace is None or name not in given.trace:
            names = ", ".join(map(repr, given.trace or ())) or "none"
            raise BadInput(f"name={name!r} was not recorded (recorded: {names}): pass draws= and record= to js.sample.")
        given = given.trace[str(name)]
    elif name is not None:
        raise BadInput(f"name={name!r} picks an observable of a sampling result: with an array, leave it out.")
    try:
        values = np.asarray(given)
    except ValueError:
        values = np.zeros(())
    if values.ndim < 2 or values.dtype.kind not in "biuf" or not values.shape[0] * values.shape[1]:
        raise BadInput(f"Got {given!r:.60}: give a result of js.sample, or numbers in an array of chain × draw.")
    if not np.isfinite(values).all():
        raise BadInput("The draws hold NaN or infinity, which have no variance: remove those chains or draws.")
    return values


def series_blocks(values: np.ndarray) -> list[tuple[slice, np.ndarray]]:
    """The array as a few series × chain × draw at a time."""
    chains, draws = values.shape[:2]
    series, step = np.moveaxis(values.reshape(chains, draws, -1), 2, 0), max(_VALUES_AT_ONCE // (chains * draws), 1)
    return [(slice(top, top + step), series[top : top + step]) for top in range(0, len(series), step)]
