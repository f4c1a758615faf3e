"""The model options of the command line: Ising's forms, scans, notes, and errors that name options."""

import json
import math
import re

import networkx as nx
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import jaxsample as js
from jaxsample.cli import app
from jaxsample.cli.output import reworded
from jaxsample.cli.scans import values_of
from jaxsample.errors import Message, Remedy

COMMANDS = typer.main.get_command(app).commands
WITH_MODELS = [name for name, command in COMMANDS.items() if any(each.name == "graph" for each in command.params)]
PYTHON = re.compile(
    r"""\bjs\. | \bGraph[.(]\w | \w\(\) | \b(True|False|None)\b  # calls and constants
    | (?<!['\w])[a-z]+_[a-z_]+\b | (?<![\w-])[a-z]{2,}=  # names and arguments""",
    re.VERBOSE,
)


def invoke(*arguments):
    words = [word for each in arguments for word in (each.split() if isinstance(each, str) else [str(each)])]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def document(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


def refusal(*arguments):
    with pytest.raises(js.JaxSampleError) as raised:
        invoke(*arguments)
    return reworded(raised.value)


@pytest.fixture
def path(tmp_path):
    """Three vertices in a row. The reader notes which columns it took."""
    (tmp_path / "path.csv").write_text("source,target,weight\na,b,3\nb,c,-4\n")
    return tmp_path / "path.csv"


def qubo_log_z(temperature):
    """Of the cost 3 a b - 4 b c + (a + b + c) / 2."""
    return math.log(sum(math.exp(-cost / temperature) for cost in (0, 0.5, 0.5, 0.5, 1, 4, -3, 0.5)))


QUBO = "--coupling weight --field 0.5 --binary --minimise"


@pytest.mark.parametrize("command", ["exact", "count"])
def test_a_scan_of_temperatures(path, command):
    results = document(command, path, QUBO, "--temperature 1,2.5,4")["results"]
    assert [each["parameters"]["temperature"] for each in results] == [1, 2.5, 4]
    assert [each["log_z"] for each in results] == pytest.approx([qubo_log_z(each) for each in (1, 2.5, 4)])
    assert all(each["binary"] and each["minimise"] for each in results)


def test_a_scan_is_one_batch_with_its_values_shown_and_saved(tmp_path):
    scan = "sample grid:rows=2 --coupling 1 --field 0,0.25 --temperature 2,2.269185314 --chains 64 --out"
    header, *rows = (line.split()[1:3] for line in invoke(scan, tmp_path / "scan.nc").stdout.splitlines()[1:-1])
    wanted = [[field, temperature] for field in ("0", "0.25") for temperature in ("2", "2.269185314")]
    assert (header, rows) == (["field", "temperature"], wanted)
    saved = js.load(tmp_path / "scan.nc")
    assert saved.to_datatree()["constant_data"]["temperature"].values.tolist() == [2, 2.269185314] * 2
    again = js.sample([js.Ising(js.grid(2), coupling=1, field=float(h), temperature=float(t)) for h, t in wanted], 64)
    assert all(np.array_equal(ours.states, theirs.states) for ours, theirs in zip(saved, again, strict=True))


def test_commas_that_may_be_inside_numbers_are_refused():
    for text, values in {"1,2,3": [1, 2, 3], "-1.0,1": [-1, 1], "1, 2": [1, 2], "1e-3,1": [1e-3, 1]}.items():
        assert values_of("--field", text) == values
    with pytest.raises(js.BadInput, match=r"-0\.5 for a decimal, or -0\.0,5 for the list"):
        values_of("--field", "-0,5")
    for text in ("1,000", "1,5e-3", "1,000,000", "1,000.5", "0,1,0,2", "0,5;0,7", "1.5,", "1,,2", "1.000.000", ""):
        with pytest.raises(js.BadInput, match="--field"):
            values_of("--field", text)


def test_a_huge_scan_is_refused_before_any_model_is_made():
    values = ",".join(map(str, range(1, 200)))
    assert "past the limit" in refusal(f"exact grid:rows=2 --coupling {values} --field {values} --temperature {values}")


def test_a_file_that_holds_a_model_takes_a_temperature(tmp_path):
    model = tmp_path / "pair.uai"
    model.write_text("MARKOV\n2\n2 2\n1\n2 0 1\n4\n1 4 9 16\n")
    found = [each["log_z"] for each in document("exact", model, "--temperature 1.0,2")["results"]]
    assert found == pytest.approx(np.log([1 + 4 + 9 + 16, 1 + 2 + 3 + 4]))
    assert "--binary contradicts" in refusal("exact", model, "--binary")
    assert "leave out --coupling" in refusal("exact", model, "--coupling 1")
    invoke("fit", model, "--marginals 0.3 --temperature 2 --out", tmp_path / "fit.csv")
    (fitted,) = document("exact", model, "--parameters", tmp_path / "fit.csv")["results"]
    assert fitted["marginals"] == pytest.approx([0.3, 0.3])


def test_commands_and_configs_ask_what_the_diagonal_means(tmp_path):
    graph, file, config = nx.Graph(), tmp_path / "spins.graphml", tmp_path / "c.toml"
    graph.add_weighted_edges_from([(0, 1, 0.3), (1, 2, -0.7)])
    nx.set_node_attributes(graph, {0: 0.5, 1: -1.0, 2: 0.0}, "diagonal")
    nx.write_graphml(graph, file)
    assert re.search("--field diagonal .* --field 0 ", refusal("exact", file, "--coupling weight"))
    (result,) = document("exact", file, "--coupling weight --field diagonal")["results"]
    assert result["log_z"] == pytest.approx(2.796776)
    config.write_text('[[grid]]\nmeasure = "sample"\nfile = "spins.graphml"\ncoupling = "weight"\n')
    assert re.search('line 4.* field = "diagonal" .* field = 0 ', refusal("run", config, "--dry-run"))

    config.write_text(config.read_text() + 'field = [0, "diagonal"]\n')
    before = [each["cell"] for each in document("run", config, "--dry-run")["cells"]]
    graph.nodes[0]["diagonal"] = 0.6
    nx.write_graphml(graph, file)
    after = [each["cell"] for each in document("run", config, "--dry-run")["cells"]]
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_fitted_parameters_keep_their_form(path, tmp_path):
    fitted = document("fit", path, QUBO, "--temperature 2 --marginals 0.3 --out", tmp_path / "fit.csv")
    assert (fitted["parameters"]["coupling"], fitted["parameters"]["temperature"]) == ([3, -4], 2)
    (result,) = document("exact", path, "--parameters", tmp_path / "fit.csv")["results"]
    assert result["marginals"] == pytest.approx([0.3] * 3)
    for row, cause in (("minimize,,,1", "'minimize', which is not known"), ("binary,,,2", "0 or 1")):
        (tmp_path / "typed.csv").write_text(f"parameter,vertex,other_end,value\ncoupling,,,1\n{row}\n")
        assert cause in refusal("exact", path, "--parameters", tmp_path / "typed.csv")


QUICK = {"sample": "--chains 32", "tv": "--sweeps 0", "diagnose": "--only theory", "fit": "--marginals 0.4"}


@pytest.mark.parametrize("command", WITH_MODELS)
def test_every_command_takes_the_forms_and_passes_on_the_notes(path, command):
    found = document(command, path, "--coupling 1 --binary --minimise --temperature 2", QUICK.get(command, ""))
    (result,) = found.get("results", [found])
    assert (result["binary"], result["minimise"], result["parameters"]["temperature"]) == (True, True, 2)
    notes = js.read_graph(path).notes
    assert found["notes"] == [*notes, "the file has weights that this model ignores: 'weight'"]
    assert notes[0] in result["notes"]


def test_a_config_passes_on_the_notes(path):
    path.with_name("c.toml").write_text('[[grid]]\nmeasure = "sample"\nfile = "path.csv"\n')
    assert document("run", path.with_name("c.toml"), "--dry-run")["notes"] == list(js.read_graph(path).notes) != []


@pytest.mark.parametrize("command", WITH_MODELS)
def test_a_bad_value_of_any_option_is_refused_in_the_command_lines_words(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual, messages = QUICK.get(command, ""), []
    for option in COMMANDS[command].params:
        name = option.opts[0]
        if not name.startswith("--") or option.is_flag or name in ("--out", "--checkpoint"):
            continue
        for value in ("-1", "nothing"):
            try:
                invoke(command, "grid:rows=2", "" if name in usual else usual, name, value)
            except js.JaxSampleError as error:
                messages.append(reworded(error))
    assert len(messages) > 8
    assert [message for message in messages if PYTHON.search(message)] == []


def test_wording_leaves_the_users_own_text_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "field=0.1/edge_weight.txt" in refusal("exact field=0.1/edge_weight.txt")
    assert "--coupling max_sweeps names no" in refusal("exact grid:rows=2 --coupling max_sweeps")
    said = reworded(Message("Give ", Remedy("sweeps", 3), ", not steps=3."))
    assert said == "Give --sweeps 3, not steps=3. (--sweeps belongs to jaxsample sample.)"


def test_a_scan_as_an_ensemble_on_a_ladder_goes_on_from_its_file(tmp_path):
    scan = "sample lattice:side=3,dimensions=2 --coupling 1 --temperature 2.0,3 --ensemble --dynamics tempering --json"
    begun = invoke(scan, "--ladder 0.5,1 --init random --chains 4 --seed 5 --sweeps 2 --out", tmp_path / "a.npz")
    assert [each["ladder"]["scales"] for each in json.loads(begun.stdout)["results"]] == [[0.5, 1]] * 2
    invoke(scan, "--sweeps 3 --init", tmp_path / "a.npz", "--out", tmp_path / "b.npz")
    models = js.Ensemble(js.Ising(js.torus(3), coupling=1, temperature=each) for each in (2, 3))
    whole = js.sample(models, 4, seed=5, dynamics="tempering", ladder=[0.5, 1], init="random", sweeps=5)
    assert all(np.array_equal(a.words, b.words) for a, b in zip(js.load(tmp_path / "b.npz"), whole, strict=True))
