import json
import math
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import jaxsample as js
from jaxsample.cli import app
from jaxsample.cli.diagnosis.records import Diagnosis, Question
from jaxsample.cli.diagnosis.rounding import value_and_range
from jaxsample.cli.diagnosis.text import lines_of
from jaxsample.cli.diagnosis.verdict import mixing_bounds, verdict_on
from jaxsample.cli.output import reworded
from jaxsample.dynamics import RandomScan


@pytest.fixture(autouse=True)
def leave_jax_alone(monkeypatch):
    monkeypatch.setattr("jaxsample.cli.diagnose.start_jax", lambda: "CPU")


def run(*arguments):
    return CliRunner().invoke(app, ["diagnose", *map(str, arguments)], catch_exceptions=False).stdout


def test_one_edge_has_its_closed_forms(tmp_path):
    [found] = json.loads(run("grid:rows=1,columns=2", "--json", "--figure", tmp_path / "edge.png"))["results"]
    values = [found[name]["value"] for name in ("spectral_independence", "spectral_gap", "marginal_bound")]
    assert values == pytest.approx([1 / 2, 1 / 4, 1 / 3])
    assert (found["mixing_time"], found["unit"], found["never_moved"]) == (3, "steps", 0)
    assert found["mixing_time_bound_by_coupling"] >= 3 and found["mixing_theorem"]["multiplier"] == "inf"
    assert found["verdict"].startswith("The chain mixes quickly. From the worst start it takes exactly 3 steps")
    assert (tmp_path / "edge.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_with_no_free_site_has_a_verdict_and_a_figure(tmp_path):
    text = run("regular:n=2,d=1", "--pin", "0=1", "--figure", tmp_path / "a.svg")
    assert text.startswith("The chain has nothing to mix") and (tmp_path / "a.svg").exists()


def test_text_for_each_graph():
    text = run("gnp:n=8,d=2,count=2", "--only", "independence", "--only", "gap", "-D", 3)
    assert text.count("spectral independence") == 2 and "rhat" not in text


def test_a_scan_has_a_row_for_each_model_and_tells_slow_from_quick():
    # Glauber (1963): on a cycle of n sites the relaxation time is n / (1 - tanh 2J).
    couplings = [0.1, 0.2, 0.3, 2.5, 3.0]
    lines = run("regular:n=4,d=2", "--coupling", ",".join(map(str, couplings)), "--only", "gap").splitlines()
    assert lines[:2] == ["The chain mixes quickly for 3 of 5 models.", "The chain mixes slowly for 2 of 5 models."]
    shown = [float(line.split()[3].replace(",", "")) for line in lines[4:9]]
    assert shown == pytest.approx([4 / (1 - math.tanh(2 * each)) for each in couplings], rel=1e-3)


def test_a_model_without_samples_costs_the_others_nothing(monkeypatch):
    def refuse_the_first(models, **options):
        if models[0].params["fugacity"] == 1:
            raise js.NotMixed("No guarantee.", [SimpleNamespace(model=each) for each in models], [0])
        return js.spectral_independence(models, **options)

    monkeypatch.setattr(js.diagnostics, "spectral_independence", refuse_the_first)
    done = CliRunner().invoke(app, "diagnose gnp:n=14,d=2 --fugacity 1.0,2 --only theory --json")
    refused, measured = json.loads(done.stdout)["results"]
    assert isinstance(done.exception, js.NotMixed) and "1 of 2 models" in str(done.exception)
    assert "could be guaranteed" in refused["verdict"] and "spectral_independence" not in refused
    theorem = js.theory.mixing_theorem(js.HardCore(js.gnp(14, 2), 2))
    assert measured["mixing_theorem"]["mixing_bound"] == str(theorem.mixing_bound)
    assert measured["spectral_independence"]["value"] <= measured["worst_case_independence"]["low"] + 1e-12


def sampled(relaxation_low, by_coupling):
    """A diagnosis of 1,000 sites, with such figures as samples give."""
    options = {"chains": 4, "draws": None, "width": None, "block_size": 1, "seed": 0, "accept_diagnosed": True}
    question = Question(
        parts={"gap", "coupling"}, dynamics=RandomScan(), degree_threshold=None, epsilon=0.25, **options
    )
    figures = {
        "relaxation_time": js.Estimate(value=1.1 * relaxation_low, low=relaxation_low, high=math.inf),
        "mixing_time_bound_by_coupling": by_coupling,
        "coupling_limit": 4_096_000,
    }
    arrays = {"coupling_times": [by_coupling] * 4}
    return Diagnosis(js.HardCore(js.gnp(1000, 0)), question, None, figures, arrays, {"diagnosed"})


@pytest.mark.parametrize(
    ("relaxation_low", "by_coupling", "headline"),
    [
        (5e3, 40_001, "The chain mixes quickly"),
        (5e3, 900_001, "The chain mixes, but was not shown to be quick"),
        (5e3, math.inf, "Quick mixing was not shown"),  # a small relaxation time is only a lower bound
        (5e6, math.inf, "The chain mixes slowly"),
    ],
)
def test_the_verdict_claims_only_what_the_bounds_show(relaxation_low, by_coupling, headline):
    diagnosis = sampled(relaxation_low, by_coupling)
    verdict = verdict_on(diagnosis)
    assert verdict.headline == headline and next(lines_of([diagnosis])).startswith(headline)
    assert [bound.time for bound in mixing_bounds(diagnosis)] == [(relaxation_low - 1) * math.log(2), by_coupling]
    assert ("From any start" in str(verdict)) == (by_coupling < math.inf) and "no proof" in str(verdict)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(1e-9, 1e11), st.floats(1e-5, 0.999), st.floats(1e-5, 100))
def test_a_rounded_interval_holds_the_true_one_and_is_little_wider(value, below, above):
    low, high = value * (1 - below), value * (1 + above)
    shown, interval = value_and_range(js.Estimate(value=value, low=low, high=high))
    bottom, top = (float(end.replace(",", "")) for end in interval.removeprefix("95%: ").split(" to "))
    assert 0 < bottom <= low * (1 + 1e-11) and high * (1 - 1e-11) <= top
    assert top - bottom <= 2.001 * (high - low)
    assert abs(float(shown.replace(",", "")) - value) <= 0.501 * value * min(below, above)


@pytest.mark.parametrize("wrong", [("--only", "all"), ("--draws", 3), ("--dynamics", "block"), ("--figure", "a.txt")])
def test_bad_options_are_named(wrong):
    with pytest.raises(js.BadInput) as raised:
        run("grid:rows=2", *wrong)
    assert wrong[0] in reworded(raised.value)
