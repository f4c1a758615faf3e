"""What is known about the law of a set of samples."""

from dataclasses import dataclass
from typing import Literal

from jaxsample.results.display import Table

Kind = Literal["exact", "certified", "diagnosed", "none"]

_MEANINGS = {
    "exact": "perfect samples of the model",
    "certified": "each chain is within TV distance {epsilon:g} of the model, by proof",
    "diagnosed": "the mixing checks passed, which is evidence and no proof",
    "none": "nothing is claimed about the law of these samples",
}


@dataclass(frozen=True)
class Guarantee:
    """`exact`: perfect samples. `certified`: each chain is within `epsilon` in TV distance, by proof.
    `diagnosed`: the mixing checks passed, which is evidence and no proof. `none`: nothing is claimed.

    `method` says in words how that was found.
    """

    kind: Kind
    method: str
    epsilon: float | None = None

    def __str__(self) -> str:
        bound = f", TV distance at most {self.epsilon:g}" if self.kind == "certified" else ""
        return f"{self.kind}{bound} ({self.method})"

    def _repr_html_(self) -> str:
        meaning = _MEANINGS[self.kind].format(epsilon=self.epsilon)
        return Table(f"Guarantee: {self.kind}", [("meaning", meaning), ("method", self.method)]).html()
