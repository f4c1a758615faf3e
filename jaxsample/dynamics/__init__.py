"""The moves that chains can make, as values. The public calls turn a name into one of them, once."""

from collections.abc import Callable

from jaxsample.dynamics.base import Dynamics, Patience, Snapshot
from jaxsample.dynamics.cliques import Cliques
from jaxsample.dynamics.metropolis import Metropolis
from jaxsample.dynamics.random_scan import RandomScan
from jaxsample.dynamics.shared_scan import SharedScan
from jaxsample.dynamics.sweep import Sweep
from jaxsample.dynamics.tempering import Tempering
from jaxsample.errors import BadInput, one_of

NAMED: dict[str, Dynamics] = {each.name: each for each in (Sweep(), RandomScan(), Metropolis(), Cliques(), Tempering())}


def names_of(suits: Callable[[Dynamics], bool]) -> tuple[str, ...]:
    return tuple(name for name, dynamics in NAMED.items() if suits(dynamics))


def is_one_chain(dynamics: Dynamics) -> bool:
    return not dynamics.crosses_phases


def has_intervals(dynamics: Dynamics) -> bool:
    return dynamics.has_intervals


def resolve(given: str | Dynamics, suits: Callable[[Dynamics], bool] = lambda _: True) -> Dynamics:
    """The dynamics that a caller named or passed, if it `suits` the call."""
    if not isinstance(given, Dynamics):
        return NAMED[one_of("dynamics", given, names_of(suits))]
    if given.name in NAMED and type(given) is not type(NAMED[given.name]):
        raise BadInput(f"{given!r} has the name {given.name!r} of a built-in dynamics: give it a `name` of its own.")
    if not suits(given):
        raise BadInput(f"This call can't run {given!r}: choose one of {', '.join(map(repr, names_of(suits)))}.")
    return given


def unit_of(name: str | None) -> str:
    """What the time of a stored result counts."""
    return NAMED.get(name or "", Sweep).unit
