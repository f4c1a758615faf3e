"""Fast, provably right samples of independent sets, Ising spins and matchings on sparse graphs."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxsample._public import *  # noqa: F403

# Names load on first use, so that `jaxsample --help` does not wait for JAX.
_SUBPACKAGES = ("exact", "diagnostics", "theory")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"jaxsample.{name}")
    if name == "__all__" or not name.startswith("_"):
        public = importlib.import_module("jaxsample._public")
        if name == "__all__" or name in public.__all__:
            return getattr(public, name)
    raise AttributeError(f"module 'jaxsample' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__getattr__("__all__"), *_SUBPACKAGES])
