"""The upper bound from pairs, against exact curves."""

from dataclasses import replace

import numpy as np
import pytest
from laws import LIMIT, Oracle, knotted, zoo

import jaxsample as js
from jaxsample.diagnostics.tv.estimate import Ceiling

MODEL = js.HardCore(knotted(), 1.3)
RUNS, CHAINS = 60, 1024
MOST_MISSES = 0.05 * RUNS + LIMIT * (0.05 * 0.95 * RUNS) ** 0.5


@pytest.fixture
def without_counts(monkeypatch):
    """A lower bound would overrule a wrong upper one, and the counts' upper bound would stand in for a useless one."""
    monkeypatch.setattr("jaxsample.diagnostics.tv.listing.StateSpace.gaps", lambda _, counts, *__: [[]] * len(counts))
    monkeypatch.setattr("jaxsample.diagnostics.tv.judge.count_ceiling", lambda *_: Ceiling(1.0, "nothing"))


def exact_curve(oracle, dynamics, start, times):
    law, distances = oracle.at(start), []
    for time in range(max(times) + 1):
        distances.append(np.abs(oracle.redraw(law) - oracle.stationary).sum() / 2)
        law = oracle.advance(law, dynamics, time)
    return np.array(distances)[times]


@pytest.mark.usefixtures("without_counts")
@pytest.mark.parametrize(
    ("model", "dynamics", "threshold", "times"),
    [
        (MODEL.with_params(fugacity=0.2), "sweep", 3, [0, 1, 2, 20]),
        (zoo()["matchings-weighted-pinned"].with_params(fugacity=0.15), "random", None, [0, 10, 30, 300]),
    ],
)
def test_pairs_cover_the_exact_curve_and_come_close_to_it(model, dynamics, threshold, times):
    truth = exact_curve(Oracle(model, threshold), dynamics, model.fixed == 1, times)
    curves = js.tv_curve([model] * RUNS, times, dynamics, chains=CHAINS, degree_threshold=threshold)
    highs = np.array([curve.high for curve in curves])
    assert all("pairs" in method for curve in curves for method in curve.method.values)
    assert (highs < truth).any(axis=1).sum() <= MOST_MISSES
    # At time 0 the chance that a pair differs is the distance itself, so the bound has only its margin to spare.
    typical = np.median(highs, axis=0)
    assert 0.3 < truth[0] < 0.9 and typical[0] < truth[0] + 0.06 and typical[-1] < 0.01


@pytest.mark.usefixtures("without_counts")
@pytest.mark.parametrize("sweeps", [0, 1, 4])
def test_a_result_is_paired_from_whatever_start_it_had(monkeypatch, sweeps):
    monkeypatch.setattr("jaxsample.diagnostics.tv.replay.watch_intervals", lambda *_: None)
    model, start = MODEL.with_params(fugacity=0.2), np.eye(12)[10]
    (truth,) = exact_curve(Oracle(model, 3), "sweep", start, [sweeps])
    found = js.tv_distance(js.sample([model] * RUNS, CHAINS, sweeps=sweeps, degree_threshold=3, init=[start] * RUNS))
    assert sum(each.high < truth for each in found) <= MOST_MISSES
    assert np.median([each.high for each in found]) < truth + 0.1
    assert all("pairs" in each.method for each in found)


@pytest.mark.usefixtures("without_counts")
def test_intervals_take_over_where_a_run_cannot_be_replayed():
    samples = js.sample(MODEL, 4096, sweeps=60, degree_threshold=None)
    found = js.tv_distance(replace(samples, key=(1, 2)))
    assert found.high < 0.01 and "intervals" in found.method


def test_pairs_meet_where_intervals_stall():
    samples = js.sample(js.Matchings(js.random_regular(30, 6), 0.5), sweeps=200, degree_threshold=None)
    found = js.tv_distance(samples)
    assert found.high < 0.05 and "pairs" in found.method
