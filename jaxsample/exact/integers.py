"""The number of independent sets or matchings, in all and by size, as exact integers."""

import math

import numpy as np

from jaxsample.errors import BadInput, TooLarge
from jaxsample.exact.arithmetic import Integers
from jaxsample.exact.costs import MAX_ENTRIES, Cost, concrete, ordered
from jaxsample.exact.factors import Terms
from jaxsample.exact.passes import forward, run
from jaxsample.exact.program import Join, Program, Store
from jaxsample.models import ExclusionModel, Model

MAX_INTEGER_BYTES = 1 << 31  # held at once
MAX_RESULT_BITS = 1 << 24  # Python multiplies longer integers slowly
_BYTES_FOR_AN_ENTRY = 128  # the integers written in all, for each entry of the limit


def count(model: Model, *, order: Cost | None = None, max_entries: int = MAX_ENTRIES) -> int:
    """The number of independent sets or matchings of positive weight that agree with the pins.

    Fugacities play no other part than that a site of fugacity 0 stays empty. An Ising model is refused.

    >>> import jaxsample as js
    >>> count(js.HardCore(js.grid(4)))
    1234
    """
    model = _require_exclusion(model)
    return _evaluate(model, ordered(model, order, max_entries), 0, max_entries)


def polynomial(model: Model, *, order: Cost | None = None, max_entries: int = MAX_ENTRIES) -> list[int]:
    """`count` by size, up to the largest: the coefficients of the independence or the matching polynomial.

    Sites that are pinned to 1 add to the size.

    >>> import jaxsample as js
    >>> polynomial(js.Matchings(js.grid(2)))
    [1, 4, 2]
    """
    model = _require_exclusion(model)
    order = ordered(model, order, max_entries)
    # At a fugacity above every coefficient, the coefficients are the digits of Z (Kronecker substitution).
    size = _evaluate(model, order, 0, max_entries).bit_length() // 8 + 1
    total = _evaluate(model, order, 8 * size, max_entries)
    digits = total.to_bytes(-(-total.bit_length() // 8), "little")
    found = [int.from_bytes(digits[start : start + size], "little") for start in range(0, len(digits), size)]
    return [0] * int((model.fixed == 1).sum()) + found


def _require_exclusion(model: Model) -> ExclusionModel:
    model = concrete(model)
    if not isinstance(model, ExclusionModel):
        raise BadInput(
            f"Every state of {model!r} is allowed, so there is nothing to count: "
            "use js.exact.log_z or size_distribution, or give a HardCore or Matchings model."
        )
    return model


def _evaluate(model: ExclusionModel, order: Cost, shift: int, max_entries: int) -> int:
    """Z over the free sites, with every positive fugacity replaced by 2^shift."""
    allowed = [np.isfinite(each) for each in order.factors.log_weights(model)[:2]]
    sizes = order.factors.site_terms(model, np.ones(model.n_sites))[:2]
    single, pair = (np.where(ok, size * shift * math.log(2), -np.inf) for ok, size in zip(allowed, sizes, strict=True))
    # No entry of any table exceeds Z, as every partial state is a state.
    bits = float(forward(order.program, Terms(single, pair, 0.0)).log_z[0]) / math.log(2)
    dtype = np.int64 if bits < 62 and shift < 62 else object
    if dtype is object:
        _check_size(model, order.program, shift, bits, max_entries)
    values = np.array([0, 1, 1 << shift], dtype)
    single, pair = (values[(ok * (1 + size)).astype(int), None] for ok, size in zip(allowed, sizes, strict=True))
    totals = run(order.program, Integers(), single, pair)[0].ravel().tolist()
    while len(totals) > 1:  # two by two, which keeps the factors short
        totals = [math.prod(totals[start : start + 2]) for start in range(0, len(totals), 2)]
    return math.prod(totals)


def _check_size(model: Model, program: Program, shift: int, bits: float, max_entries: int) -> None:
    """Refuse if the integers will be too long. Those of a table have at most shift + 1 bits for each site in it."""
    sites = Store([np.zeros((1, rows)) for rows in program.shelves])
    sites.shelves[2 if program.disjoint else 1][:] = 1
    written = shelved = largest = 0.0
    for step in program.steps:
        inside = sites.take(step.left) + sites.take(step.right) if isinstance(step, Join) else sites.take(step.source)
        sites.put(step.out, inside)
        size = float((36 + np.minimum(inside * (shift + 1), bits) / 7.5).sum()) * 2**step.width
        written, largest = written + size, max(largest, size)
        shelved += size * (step.out.shelf >= 0)
    for need, limit, what in (
        (bits, MAX_RESULT_BITS, "bits in its result"),
        (shelved + 2 * largest, MAX_INTEGER_BYTES, "bytes of integers at once"),
        (written, _BYTES_FOR_AN_ENTRY * max(max_entries, MAX_ENTRIES), "bytes of integers in all"),
    ):
        if need > limit:
            raise TooLarge(
                f"Counting {model!r} exactly needs about {need:,.0f} {what}, and the limit is {limit:,}. "
                "Use js.exact.log_z or size_distribution, which work in floating point."
            )
