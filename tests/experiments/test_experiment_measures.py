"""Every measure, on graphs whose answers are known in closed form."""

import math

import jax
import numpy as np
import pytest

import jaxsample as js
from jaxsample import experiments
from jaxsample.experiments.measures import MEASURES
from jaxsample.experiments.observe import means
from jaxsample.experiments.timing import timed

# One edge at fugacity 1 has three equally likely states, and a random step has the eigenvalues 1, 3/4 and 1/4.
CONFIG = """
[defaults]
graph = "regular"
n = 2
d = 1
degree_threshold = "none"

[[grid]]
cases = [
    { measure = ["sample", "autocorrelation"] },
    { measure = ["time", "tv_distance"], sweeps = 0 },
    { measure = ["tv_curve", "exact_tv_curve"], times = [0, 1], chains = 1024 },
    { measure = ["coupling_time", "relaxation_time"], dynamics = "sweep", d = 0 },
    { measure = ["mixing_time", "spectral_gap", "spectral_independence", "worst_case_independence"] },
    { measure = ["marginal_bound", "log_z", "growth_rate"] },
    { measure = "branching_value", branching_d = 4 },
    { measure = "components", n = 4, d = 3, degree_threshold = 2 },
]
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measures")
    (folder / "c.toml").write_text(CONFIG)
    found = experiments.run(folder / "c.toml", folder)
    assert found.failures == []
    assert {row["measure"] for row in found.rows} == set(MEASURES)
    assert all(row["quantity"] in MEASURES[row["measure"]].quantities for row in found.rows)
    return {(row["quantity"], row.get("time")): row for row in found.rows}


def test_exact_quantities(rows):
    known = {
        "coupling_time": 1,
        "mixing_time": 3,
        "spectral_gap": 1 / 4,
        "spectral_independence": 1 / 2,
        "worst_case_independence": 1 / 2,
        "marginal_bound": 1 / 3,
        "log_z": math.log(3),
        "growth_rate": 0,
        "branching_value": 5 / 4,
        "largest_component": 4,
        "largest_excess": 3,
        "plug_in": 2 / 3,
    }
    assert {name: rows[name, None]["value"] for name in known} == pytest.approx(known)
    assert [rows["exact_tv_distance", time]["value"] for time in (0, 1)] == pytest.approx([2 / 3, 1 / 6])


def test_estimates_hold_the_truth(rows):
    known = {
        ("size", None): 2 / 3,
        ("tv_distance", None): 2 / 3,
        ("tv_distance", 1): 1 / 6,
        ("relaxation_time", None): 1,
    }
    for key, truth in known.items():
        row = rows[key]
        assert row["value"] - 2 * (row["value"] - row["low"]) <= truth + 1e-9  # twice a 95% margin: four errors
        assert truth - 1e-9 <= row["value"] + 2 * (row["high"] - row["value"])
    assert rows["size", None]["guarantee"] == "exact"
    assert rows["rhat", None]["value"] == pytest.approx(1, abs=0.01)
    assert rows["seconds", None]["note"].startswith("warm")
    assert rows["samples_per_second", None]["value"] == pytest.approx(1024 / rows["seconds", None]["value"])


def test_a_timing_knows_whether_it_compiled():
    kernel = jax.jit(lambda x: x * 17 + 3)
    warm, first = timed(lambda: kernel(1.0))
    assert first.note.startswith("cold") and warm.note.startswith("warm")
    assert timed(lambda: kernel(1.0))[1].note == "warm"
    assert timed(lambda: jax.jit(lambda x: x + 1)(1.0))[0].note.startswith("cold")


@pytest.mark.parametrize("chains", [100, 8192])
def test_means_agree_with_the_unpacked_states(chains):
    rng, graph = np.random.default_rng(0), js.grid(3)
    model = js.Ising(graph, coupling=rng.normal(size=graph.m) / 2, field=rng.normal(size=graph.n) / 2)
    samples = js.exact.sample(model, chains)
    states = samples.states
    unpacked = (states.sum(axis=1), -model.log_weight(states), np.abs(2 * states.mean(axis=1) - 1))
    for found, values in zip(means(samples), unpacked, strict=True):
        assert found.value == pytest.approx(values.mean(), rel=1e-5)
        # The spread of 256 words has a relative standard error of 4.4%.
        assert found.high - found.value == pytest.approx(1.96 * values.std() / math.sqrt(chains), rel=0.18)
