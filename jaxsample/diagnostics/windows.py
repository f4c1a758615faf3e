"""Has a disorder average equilibrated? Its means over doubling windows of time must have stopped drifting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from jaxsample.errors import BadInput, Message, Remedy, fraction
from jaxsample.results import Batch, Samples
from jaxsample.results.display import FactTable, ShownAsTable

_COMPARED = 3  # the last windows, which must agree
_LEAST_UNITS = 8
_LENGTH = Message(Remedy("sweeps"), " and ", Remedy("draws"))
_EVEN_POWERS = {"overlap": (2, 4), "magnetisation": (2,)}  # their means alone are often 0 by symmetry


@dataclass(frozen=True, eq=False, repr=False)
class Equilibration(ShownAsTable):
    """Window w holds the draws after time `ends[w]` / 2, up to `ends[w]`. `means` and `errors` are rung × window.

    `drifts` has, for each rung, the largest change among the last three windows, in standard errors of that change.
    A rung is `settled` if none of them is past `limit`. That is evidence and no proof: a drift smaller than the errors
    is not seen, nor is a phase that no chain visits.
    """

    ends: np.ndarray
    means: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]
    drifts: dict[str, np.ndarray]
    limit: float

    @property
    def settled(self) -> np.ndarray:
        return np.all([drift <= self.limit for drift in self.drifts.values()], axis=0)

    @property
    def passed(self) -> bool:
        return bool(self.settled.all())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        times = f"between times {self.ends[-_COMPARED] / 2:,.0f} and {self.ends[-1]:,.0f}"
        if self.passed:
            return f"Equilibration(no drift is seen {times})"
        return f"Equilibration({np.count_nonzero(~self.settled)} of {len(self.settled)} rungs still drift {times})"

    def _table(self) -> FactTable:
        rows = []
        for name, drifts in self.drifts.items():
            rung = int(drifts.argmax())
            windows = zip(self.means[name][rung, -_COMPARED:], self.errors[name][rung, -_COMPARED:], strict=True)
            cells = (f"{mean:.5g} ± {error:.2g}" for mean, error in windows)
            rows.append((name, str(rung), *cells, f"{drifts[rung]:.1f} errors (limit {self.limit:.1f})"))
        ends = (f"to time {end:,.0f}" for end in self.ends[-_COMPARED:])
        return FactTable(repr(self), rows, ("mean of", "worst rung", *ends, "drift"))


def equilibration(results: Samples | Sequence[Samples], confidence: float = 0.99) -> Equilibration:
    """Compare the recorded observables over doubling windows of time, averaged over the models, on every rung.

    This is the logarithmic binning of spin-glass studies (Katzgraber, Körner and Young). Errors come from the spread
    between the models, or for one model between its chains. In equilibrium it passes with about this `confidence`.

    >>> import jaxsample as js
    >>> hot = js.sample(js.Ising(js.torus(8), coupling=0.1), 64, init="random", sweeps=8, draws=121)
    >>> js.diagnostics.equilibration(hot)
    Equilibration(no drift is seen between times 16 and 128)
    """
    alarm = 1 - fraction("confidence", confidence)
    batch = Batch([results] if isinstance(results, Samples) else results)
    ends, windows = _windows(batch)
    means, errors, drifts, fewest = {}, {}, {}, np.inf
    for name, values in _statistics(batch):
        by_window = np.stack([values[..., draws].mean(axis=-1) for draws in windows], axis=-1)
        units = by_window.mean(axis=2) if len(batch) > 1 else by_window[0].swapaxes(0, 1)  # unit × rung × window
        if len(units) < _LEAST_UNITS:
            raise BadInput(
                f"Errors of {name} can't be told from {len(units)} models or chains: give {_LEAST_UNITS} models or "
                f"more, or one model with {2 * _LEAST_UNITS} chains or more."
            )
        means[name], errors[name], fewest = units.mean(axis=0), stats.sem(units), min(fewest, len(units))
        # The disorder is the same in all windows, so it drops out of a change within each model.
        changes = units[..., -1:] - units[..., -_COMPARED:-1]
        rounding = 1e-6 * np.abs(means[name][:, -1:]) + 1e-30
        drifts[name] = (np.abs(changes.mean(axis=0)) / np.maximum(stats.sem(changes), rounding)).max(axis=-1)
    if not means:
        raise BadInput("Nothing was recorded that has one number for each chain: record 'energy' or 'overlap', say.")
    comparisons = (_COMPARED - 1) * sum(map(len, drifts.values()))
    return Equilibration(ends, means, errors, drifts, float(stats.t.isf(alarm / comparisons / 2, fewest - 1)))


def _windows(batch: Batch) -> tuple[np.ndarray, list[np.ndarray]]:
    """The end of each window, and a mask of its draws."""
    runs = {(each.time, each.trace.draws, each.trace.thin) if each.trace is not None else None for each in batch}
    if len(runs) != 1 or (run := runs.pop()) is None:
        raise BadInput("Equilibration is judged from draws at the same times in all models: sample with ", _LENGTH, ".")
    last, draws, thin = run
    times = last - thin * np.arange(draws)[::-1]
    ends = last / 2.0 ** np.arange(last.bit_length())[::-1]
    windows = [(times > end / 2) & (times <= end) for end in ends]
    first = max((index + 1 for index, window in enumerate(windows) if not window.any()), default=0)
    if len(windows) - first < _COMPARED:
        raise BadInput(
            f"The draws run from time {times[0]:,} to {last:,}, which is not {_COMPARED} doubling windows: change ",
            _LENGTH,
            " so that recording begins by an eighth of the last time.",
        )
    return ends[first:], windows[first:]


def _statistics(batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
    """Each as model × rung × chain × draw."""
    for name, example in (batch[0].trace or {}).items():
        if example.ndim == 2 and not np.iscomplexobj(example):
            values = batch.traces(name).astype(float, copy=False)
            is_overlap = len(example) < batch[0].chains  # under any name, it alone has a value for each pair
            if not is_overlap:
                yield name, values
            for power in _EVEN_POWERS.get("overlap" if is_overlap else name, ()):
                yield f"{name}^{power}", (values * values) ** (power // 2)
