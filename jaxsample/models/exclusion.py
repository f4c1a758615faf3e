"""What hard-core and matchings share: a fugacity for each occupied site, and sites that exclude each other."""

from abc import abstractmethod
from typing import Any

import numpy as np

from jaxsample.arrays import Array
from jaxsample.errors import BadInput
from jaxsample.models.base import Model
from jaxsample.models.parameters import namespace


class ExclusionModel(Model):
    def __init__(self, graph: Any, fugacity: Any = 1.0) -> None:
        super().__init__(graph, fugacity=fugacity)

    @property
    def fugacity(self) -> Array:
        return self.params["fugacity"]

    @abstractmethod
    def excluded_by(self, occupied: np.ndarray) -> np.ndarray:
        """The sites that another site of this mask excludes."""

    @abstractmethod
    def _clashes(self, xp: Any, states: Array) -> Array:
        """Whether each state holds two sites that exclude each other."""

    @abstractmethod
    def _clashing_words(self, words: np.ndarray) -> np.ndarray:
        """Rows of words in which exactly those chains have a bit that hold two such sites."""

    def site_values(self) -> Array:
        return namespace(self.fugacity).broadcast_to(self.fugacity, (self.n_sites,))

    def _force(self, pins: np.ndarray) -> np.ndarray:
        excluded = self.excluded_by(pins == 1)
        obstacles = {"a site that excludes it is pinned to 1 too": excluded}
        if isinstance(self.fugacity, np.ndarray):
            obstacles["its fugacity is 0"] = self.site_values() == 0
        for reason, blocked in obstacles.items():
            for site in np.flatnonzero(blocked & (pins == 1)).tolist():
                raise BadInput(
                    f"Contradictory pins: {self.site_kind} {self.site_label(site)!r} is pinned to 1, but {reason}. "
                    "No state agrees with that: remove a pin."
                )
        return np.where(excluded, np.int8(0), pins)

    def _violations(self, words: np.ndarray) -> np.ndarray:
        return np.concatenate([self._clashing_words(words), words[self.site_values() == 0]])

    def _log_weight(self, xp: Any, states: Array) -> Array:
        fugacity = xp.asarray(self.site_values())
        invalid = self._clashes(xp, states) | ((states != 0) & (fugacity == 0)).any(axis=-1)
        return xp.where(invalid, -np.inf, (states * xp.log(xp.where(fugacity == 0, 1, fugacity))).sum(axis=-1))
