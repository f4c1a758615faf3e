"""Labels as JSON, which loses nothing, and as coordinates, which other programs can read."""

import datetime
import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsample.models import Model

_UNPRINTABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class UnsavedLabel:
    """Stands in for a label that only pickle could have stored: its vertex's position, and its `repr`."""

    position: int
    text: str


class LabelEncoder:
    """`unsaved` collects the names of the types that it had to replace."""

    def __init__(self) -> None:
        self.unsaved: set[str] = set()

    def encode(self, labels: Sequence[Hashable]) -> Any:
        if isinstance(labels, range):
            return {"range": [labels.start, labels.stop, labels.step]}
        if set(map(type, labels)) <= {str, int}:
            return list(labels)
        return [self._encode(label, position) for position, label in enumerate(labels)]

    def _encode(self, label: Any, position: int) -> Any:
        label = _python(label)
        if label is None or isinstance(label, str | int):
            return label
        if isinstance(label, tuple):
            return [part if type(part) is int else self._encode(part, position) for part in label]
        if isinstance(label, float):
            return label if math.isfinite(label) else {"float": str(label)}
        if isinstance(label, bytes):
            return {"bytes": label.hex()}
        if isinstance(label, frozenset):
            return {"frozenset": [self._encode(part, position) for part in label]}
        if type(label) is datetime.date:
            return {"date": label.isoformat()}
        if isinstance(label, UnsavedLabel):
            return {"unsaved": [label.position, label.text]}
        self.unsaved.add(type(label).__name__)
        return {"unsaved": [position, repr(label)]}


def decode_labels(stored: Any) -> Sequence[Hashable]:
    return range(*stored["range"]) if isinstance(stored, dict) else list(map(_decode, stored))


def _decode(stored: Any) -> Hashable:
    match stored:
        case list():
            return tuple(map(_decode, stored))
        case {"float": text}:
            return float(text)
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"frozenset": parts}:
            return frozenset(map(_decode, parts))
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"unsaved": [position, text]}:
            return UnsavedLabel(position, text)
        case dict():
            raise ValueError(f"the label {stored!r:.60}")
    return stored


def _python(label: Any) -> Any:
    """A NumPy scalar as the Python value that equals it."""
    return label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufSU" else label


def vertex_coordinate(labels: Sequence[Hashable]) -> np.ndarray:
    """Integers if all labels are, else strings: the labels themselves if all are text, else their `repr`."""
    if isinstance(labels, range) and max(abs(labels.start), abs(labels.stop)) < 2**62:
        return np.arange(labels.start, labels.stop, labels.step, dtype=np.int64)
    values = list(map(_python, labels))
    kinds = set(map(type, values))
    if kinds <= {int} and max(map(abs, values), default=0) < 2**63:
        return np.array(values, np.int64)
    if kinds == {str} and not _UNPRINTABLE.search("".join(values)):
        return np.array(values, object)
    return _reprs(values)


def site_coordinate(model: Model) -> np.ndarray:
    if model.site_kind == "vertex":
        return vertex_coordinate(model.graph.labels)
    a, b = _reprs(model.graph.labels)[model.graph.edges.T]
    return "(" + a + ", " + b + ")" if len(a) else np.zeros(0, np.int64)


def stacked_coordinate(models: Sequence[Model]) -> np.ndarray:
    """The site labels of several models, end to end."""
    distinct = {(model.graph, model.site_kind): model for model in models}
    known = {key: site_coordinate(model) for key, model in distinct.items()}
    if any(labels.dtype == object for labels in known.values()):
        known = {key: labels if labels.dtype == object else _reprs(labels.tolist()) for key, labels in known.items()}
    return np.concatenate([known[model.graph, model.site_kind] for model in models] or [np.zeros(0, np.int64)])


def _reprs(labels: Sequence[Hashable]) -> np.ndarray:
    return np.array([_UNPRINTABLE.sub("\ufffd", repr(_python(label))) for label in labels], object)
