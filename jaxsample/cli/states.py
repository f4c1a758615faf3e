"""Files of states that a command is to judge or to learn from."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsample.errors import BadInput

if TYPE_CHECKING:
    from jaxsample.models import Model

KINDS = "saved samples, a CSV headed by labels, or .npy as chain × site"
_TEXT = {".csv", ".tsv", ".txt"}


def read_array(path: Path) -> Any:
    import numpy as np

    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError):
        raise BadInput(f"{path} is not a .npy file of numbers: write it with numpy.save.") from None


def read_observed(path: Path, model: "Model") -> Any:
    """A `Samples`, or an array of chain × site."""
    import jaxsample as js
    from jaxsample.fitting.tables import read_states

    if path.suffix.lower() == ".npy":
        return read_array(path)
    if _TEXT.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return read_states(path, model)
    loaded = js.load(path)
    if isinstance(loaded, js.Batch) and len(loaded) != 1:
        raise BadInput(f"{path} holds samples of {len(loaded):,} models, and this takes one: save that one alone.")
    return loaded[0] if isinstance(loaded, js.Batch) else loaded
