"""Names that load, and items that are made, on first use, so that nothing waits for what it does not need."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


def lazy_names(
    package: str, names: Mapping[str, Sequence[str]], subpackages: Sequence[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from the names that each of its modules holds."""
    homes = {name: module for module, held in names.items() for name in held}
    public = sorted([*homes, *subpackages])

    def load(name: str) -> Any:
        if name in subpackages:
            return importlib.import_module(f"{package}.{name}")
        if name in homes:
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, public.copy, public


class MadeOnDemand(Sequence[Item]):
    """Like a tuple, whose items `make(index)` gives when they are first read. It pickles as that tuple."""

    def __init__(self, length: int, make: Callable[[int], Item]) -> None:
        self._indices, self._make = range(length), make
        self._made: dict[int, Item] = {}

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[each] for each in self._indices[index])
        if (index := self._indices[index]) not in self._made:
            self._made[index] = self._make(index)
        return self._made[index]

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)
