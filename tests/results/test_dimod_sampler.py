import importlib
import sys
import unittest

import numpy as np
import pytest
from laws import LIMIT, misfit

import jaxsample as js

dimod = pytest.importorskip("dimod")

from jaxsample.dimod import JaxSampleSampler, to_ising  # noqa: E402

SAMPLER = JaxSampleSampler()


@dimod.testing.load_sampler_bqm_tests(JaxSampleSampler)
class TestDimodSuite(unittest.TestCase):
    def test_interface(self):
        dimod.testing.assert_sampler_api(SAMPLER)


def ring(vartype, labels=("z", 3, ("t", 1), 0, "a", 1), dtype=np.float64):
    rng = np.random.default_rng(0)
    bqm = dimod.BQM(vartype, dtype=dtype)
    bqm.add_linear_from(zip(labels, rng.normal(0, 0.5, len(labels)), strict=True))
    bqm.add_quadratic_from(zip(labels, [*labels[1:], labels[0]], rng.normal(0, 0.5, len(labels)), strict=True))
    bqm.offset = 2.5
    return bqm


def ones(sampleset, bqm):
    return sampleset.record.sample[:, [sampleset.variables.index(label) for label in bqm.variables]] > 0


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize(
    ("options", "kind"), [({}, "exact"), ({"dynamics": "sweep"}, "exact"), ({"num_sweeps": 40}, "none")]
)
def test_the_law_is_that_of_the_exact_solver(vartype, options, kind):
    bqm = ring(vartype)
    truth = dimod.ExactSolver().sample(bqm)
    reads = SAMPLER.sample(bqm, num_reads=8192, beta=0.8, seed=1, **options)

    def score(beta):
        weights = np.exp(-beta * truth.record.energy)
        return misfit(ones(reads, bqm), ones(truth, bqm), weights / weights.sum())

    assert score(0.8) < LIMIT < min(score(-0.8), score(1.0))
    assert reads.info["guarantee"]["kind"] == kind
    dimod.testing.assert_sampleset_energies(reads, bqm, precision=12)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_weights_and_energies_are_float64_and_keep_the_offset(vartype):
    narrow = ring(vartype, dtype=np.float32)
    truth = dimod.ExactSolver().sample(dimod.BQM(narrow, dtype=np.float64))
    np.testing.assert_allclose(to_ising(narrow, 2).log_weight(ones(truth, narrow)), -2 * truth.record.energy, 1e-13)
    assert SAMPLER.sample(narrow).record.energy.dtype == np.float64
    assert narrow == ring(vartype, dtype=np.float32)


def test_seeds_repeat_and_no_seed_draws_anew():
    bqm = ring("SPIN")
    first = SAMPLER.sample(bqm, num_reads=64)
    assert (SAMPLER.sample(bqm, num_reads=64, seed=first.info["seed"]).record.sample == first.record.sample).all()
    assert (SAMPLER.sample(bqm, num_reads=64).record.sample != first.record.sample).any()
    assert dimod.SampleSet.from_serializable(first.to_serializable()).info == first.info


def test_initial_states_are_matched_by_label_and_vartype():
    bqm = ring("BINARY")
    start = dict(zip(list(bqm.variables)[::-1], [1, -1, -1, 1, -1, -1], strict=True))
    tiled = {"initial_states_generator": "tile", "degree_threshold": None}
    reads = SAMPLER.sample(bqm, num_reads=8192, num_sweeps=0, initial_states=start, **tiled)
    assert (ones(reads, bqm) == [start[label] > 0 for label in bqm.variables]).all()


def test_dwave_s_fixed_schedule_is_a_beta_and_unknown_options_warn():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        assert SAMPLER.sample(ring("SPIN"), beta_range=(2, 2), randomize_order=True).info["beta"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"beta": -1},
        {"beta": "hot"},
        {"beta_range": (0.1, 5)},
        {"num_reads": 0},
        {"num_sweeps": -1},
        {"seed": -1},
        {"initial_states": {"z": 1}},
        {"initial_states": {"z": 1}, "num_sweeps": 1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(js.BadInput):
        SAMPLER.sample(ring("SPIN"), **options)


def test_without_dimod_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "dimod", None)
    monkeypatch.delitem(sys.modules, "jaxsample.dimod")
    with pytest.raises(ImportError, match="pip install dimod"):
        importlib.import_module("jaxsample.dimod")
