from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

import jaxsample as js

BLANK = js.exact.sample(js.Ising(js.grid(2), coupling=0), 2)


def batch_of(energies, thin=1):
    """Results that hold these traces (model × chain × draw), from time `thin` on."""
    draws = energies.shape[2]
    traces = (js.Trace(chains=2, draws=draws, thin=thin, observables={"energy": each}, ones=None) for each in energies)
    return [replace(BLANK, time=draws * thin, trace=trace) for trace in traces]


def correlated_noise(rng):
    """Each model has a level of its own, far larger than the noise."""
    noise = signal.lfilter([1], [1, -0.8], rng.normal(size=(40, 2, 164)))[..., 100:]
    return noise + 100 * rng.normal(size=(40, 1, 1))


def test_windows_double_in_time():
    found = js.diagnostics.equilibration(batch_of(np.broadcast_to(3.0 * np.arange(1, 17), (8, 2, 16)), thin=3))
    assert found.ends.tolist() == [3, 6, 12, 24, 48]
    assert found.means["energy"].tolist() == [[3, 6, 10.5, 19.5, 37.5]]
    assert not found.passed


def test_false_alarms_are_as_rare_as_stated():
    rng = np.random.default_rng(0)
    alarms = sum(not js.diagnostics.equilibration(batch_of(correlated_noise(rng)), 0.9) for _ in range(300))
    assert 0 < alarms < stats.binom.isf(1e-5, 300, 0.1)


def test_a_drift_far_below_the_spread_of_the_disorder_is_seen():
    drifting = correlated_noise(np.random.default_rng(0)) + 15 / np.arange(1, 65)
    assert not js.diagnostics.equilibration(batch_of(drifting)).passed


def test_the_hot_rung_of_a_glass_settles_before_the_cold_one():
    cube, rng = js.lattice((6, 6, 6)), np.random.default_rng(0)
    glasses = js.Ensemble(js.Ising(cube, coupling=rng.choice([-1, 1], cube.m), temperature=0.8) for _ in range(128))
    options = {"dynamics": "tempering", "ladder": [0.1, 1], "init": "random", "record": ["overlap", "energy"]}
    found = js.diagnostics.equilibration(js.sample(glasses, 2, sweeps=4, draws=16, thin=4, **options))
    assert found.settled.tolist() == [True, False]
    assert "1 of 2 rungs still drift between times 8 and 64" in str(found)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (BLANK, "judged from draws"),
        (batch_of(np.zeros((8, 2, 2))), "not 3 doubling windows"),
        (batch_of(np.zeros((3, 2, 16))), "3 models or chains"),
    ],
)
def test_too_little_to_judge(results, cause):
    with pytest.raises(js.BadInput, match=cause):
        js.diagnostics.equilibration(results)
