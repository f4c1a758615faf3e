"""Every error that jaxsample raises on purpose. Each names the value, the cause and the remedy.

A message is made of parts: plain text, an `Argument` or a `Remedy`, and a `Phrase`. Each is a string, spelt as in
Python, and also holds the data from which the command line and configs spell it their own way. An f-string would
keep only the text, so parts are given side by side.

>>> error = BadInput(Argument("format", "gml"), " does not fit: give ", Remedy("format", "csv"), ".")
>>> str(error)
"format='gml' does not fit: give format='csv'."
>>> [(remedy.name, remedy.value) for remedy in error.remedies]
[('format', 'csv')]
"""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self


class Part(str):
    """A string with data attached."""

    @classmethod
    def make(cls, text: str, data: dict[str, Any]) -> Self:
        part = str.__new__(cls, text)
        vars(part).update(data)
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return self.make, (str(self), vars(self))


class Argument(Part):
    """`name=value`, or `name=` with no value. `shown` takes the place of the value's repr.

    `value` is kept only if it is a text, a number or a truth value, so that any error can be pickled.
    """

    name: str
    value: str | float | None
    shown: str

    def __new__(cls, name: str, value: Any = ..., shown: str = "") -> Self:
        if not shown and value is not ...:
            shown = repr(value) if isinstance(value, str) else f"{value!r:.60}"
        kept = value if isinstance(value, str | int | float) else None
        return cls.make(f"{name}={shown}", {"name": name, "value": kept, "shown": shown})

    @classmethod
    def named(cls, name: str) -> Self:
        """The argument by its name alone, with no = sign."""
        return cls.make(name, vars(cls(name)))


class Remedy(Argument):
    """An argument that may help."""


class Phrase(Part):
    """Words that differ between interfaces: a call, a model, or advice that is "" where it can't be taken."""

    command: str
    config: str

    def __new__(cls, python: str, command: str = "", config: str | None = None) -> Self:
        return cls.make(python, {"command": command, "config": command if config is None else config})


class Message(Part):
    """Parts in a row. Those of another message become its own."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: str) -> Self:
        flat: list[str] = []
        for part in parts:
            flat += part.parts if isinstance(part, Message) else [part]
        return cls.make("".join(flat), {"parts": tuple(flat)})

    @classmethod
    def joined(cls, separator: str, items: Sequence[str]) -> Self:
        parts = [part for item in items for part in (separator, item)]
        return cls(*parts[1:])


class JaxSampleError(Exception):
    """The base of all errors raised by jaxsample. `remedies` lists the arguments that may help."""

    def __init__(self, *parts: str) -> None:
        self.message = Message(*parts)
        self.remedies = tuple(part for part in self.message.parts if isinstance(part, Remedy))
        super().__init__(self.message)


class BadInput(JaxSampleError, ValueError):
    """An argument or a file is wrong."""


class TooLarge(JaxSampleError):
    """The job is past a stated limit."""


class NotMixed(JaxSampleError):
    """The samples could not be shown to be right.

    In a batch, `results` has one result for each model and `failed` the positions of those without a guarantee.
    """

    def __init__(self, message: str, results: Sequence[Any] = (), failed: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.results = results
        self.failed = list(failed)


class Hint(UserWarning):
    """The call is right as it stands, and another would be faster."""

    def __init__(self, *parts: str) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class Cancelled(Exception):
    """Inside the package only: another worker failed, or the user pressed Ctrl-C."""


def message_of(said: object) -> Message:
    """Any error, warning or text as a message."""
    if isinstance(said, JaxSampleError | Hint):
        return said.message
    return Message(said if isinstance(said, str) else str(said))


def whole_number(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number in range. Floats such as 1e6 count."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or int(value) < least:
        raise BadInput(Argument(name, value), f" is not valid: give a whole number, {least} or more.")
    if most is not None and int(value) > most:
        raise TooLarge(Argument(name, value, f"{int(value):,}"), f" is past the limit: give at most {most:,}.")
    return int(value)


def fraction(name: str, value: Any) -> float:
    """`value` as a float, if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise BadInput(Argument(name, value), " is not valid: give a number strictly between 0 and 1.")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise BadInput(Argument(name, value), f" is not known: choose one of {', '.join(map(repr, choices))}.")
    return value
