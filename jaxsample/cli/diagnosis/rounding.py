"""Numbers with no more digits than their errors support. A bound is rounded outwards, so that it still holds."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from jaxsample.results import Estimate

_EXACT_DIGITS, _LEAST_DIGITS, _MOST_DIGITS = 4, 2, 8


def about(number: float, digits: int = _LEAST_DIGITS) -> str:
    return _to_digits(number, digits, ROUND_HALF_EVEN)


def rounded_up(number: float, digits: int = 3) -> str:
    return _to_digits(number, digits, ROUND_CEILING)


def rounded_down(number: float, digits: int = 3) -> str:
    return _to_digits(number, digits, ROUND_FLOOR)


def exactly(number: float) -> str:
    return f"{number:,.0f}" if float(number).is_integer() and abs(number) < 1e9 else about(number, _EXACT_DIGITS)


def value_and_range(estimate: Estimate) -> tuple[str, str]:
    """The value to the first digit of its nearer error, and its interval in words.

    >>> value_and_range(Estimate(value=1.91534, low=1.87191, high=2.55603))
    ('1.92', '95%: 1.87 to 2.56')
    >>> value_and_range(Estimate(value=48213.4, low=47650.1, high=math.inf))
    ('48,200', '95%: at least 47,600')
    """
    value, low, high = estimate.value, estimate.low, estimate.high
    if low == high:
        return exactly(value), "exact"
    errors = [error for error in (value - low, high - value) if 0 < error < math.inf]
    place = _leading_place(min(errors)) if errors else None

    def text(number: float, rounding: str) -> str:
        if place is None or not number or math.isinf(number):
            return _to_digits(number, 3, rounding)
        own_error = abs(number - value)  # a far end needs fewer digits than a near one
        last = max(place, _leading_place(own_error) - 1) if own_error else place
        return _to_digits(number, min(max(_leading_place(number) - last + 1, _LEAST_DIGITS), _MOST_DIGITS), rounding)

    bottom, top = text(low, ROUND_FLOOR), text(high, ROUND_CEILING)
    basis = "proven" if estimate.confidence == 1 else f"{100 * estimate.confidence:g}%"
    ends = f"at least {bottom}" if math.isinf(high) else f"{bottom} to {top}"
    return bottom if value == low else text(value, ROUND_HALF_EVEN), f"{basis}: {ends}"


def _leading_place(number: float) -> int:
    return math.floor(math.log10(abs(number)))


def _to_digits(number: float, digits: int, rounding: str) -> str:
    if not number or not math.isfinite(number):
        return "infinite" if math.isinf(number) else f"{abs(number):g}"
    last = _leading_place(number) - digits + 1
    if float(number).is_integer():  # a count has no decimals
        last = max(last, 0)
    # Twelve digits first, or 0.3 would be rounded up or down for its binary tail.
    kept = Decimal(f"{number:.12g}").quantize(Decimal(1).scaleb(last), rounding)
    return f"{kept:,f}" if 1e-3 <= abs(number) < 1e9 else f"{kept:e}"
