import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import jaxsample as js
from jaxsample import experiments
from jaxsample.cli.report import report
from jaxsample.cli.run import run
from jaxsample.experiments import batches, claims
from jaxsample.experiments.cells import ModelMaker

FORMAT_1 = Path(__file__).parent / "format-1"
CONFIG = """
[defaults]
d = 2
degree_threshold = "none"

[[grid]]
measure = ["sample", "coupling_time", "log_z", "components"]
n = [10, 12]
fugacity = 0.5
chains = 512
repeats = 3
"""
EXACT = '[[grid]]\nmeasure = "log_z"\nn = 9\nd = 2\nerror = [0.1, 0.2, 0.3, 0.4]\n'  # a batch for each cell
WORKER = """
import os, sys
from jaxsample.experiments import run, runner
compute, calls = runner.compute, []
def halting(*arguments):
    calls.append(1)
    if len(calls) == int(sys.argv[3]):
        print("holding a cell", flush=True)
        sys.stdin.read()
    return compute(*arguments)
runner.compute = halting
run(sys.argv[1], sys.argv[2])
"""


def written(folder, text):
    (folder / "config.toml").write_text(text)
    return folder / "config.toml"


def halted_worker(config, out, batch):
    """Another process, stopped in the middle of this batch until its input is closed."""
    command = [sys.executable, "-c", WORKER, config, out, str(batch)]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert worker.stdout.readline() == "holding a cell\n"
    return worker


def computed(folder):
    return [
        cell["id"] for file in (folder / "cells").glob("[!.]*.json") for cell in json.loads(file.read_text())["cells"]
    ]


def table(folder):
    return (folder / "table.csv").read_text()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert experiments.run(written(folder, CONFIG), folder).counts == {"done": 24, "failed": 0, "pending": 0}
    return folder


def test_a_run_that_is_killed_halfway_resumes_to_the_same_table(unbroken, tmp_path):
    with halted_worker(unbroken / "config.toml", tmp_path, 2) as worker:
        worker.kill()
    assert experiments.load(tmp_path).counts == {"done": 6, "failed": 0, "pending": 18}
    (tmp_path / "cells" / ".1-a.12345678.partial.json").write_text('{"format": 1, "ce')
    experiments.run(unbroken / "config.toml", tmp_path)
    assert table(tmp_path) == table(unbroken)
    assert len(computed(tmp_path)) == 24


def test_three_shards_give_the_same_table(unbroken, tmp_path):
    for count, shard in enumerate(("2/3", "3/3", "1/3"), 1):
        assert experiments.run(unbroken / "config.toml", tmp_path, shard=shard).counts["done"] == 8 * count
    assert table(tmp_path) == table(unbroken)


def test_a_grown_grid_computes_only_its_new_cells(unbroken, tmp_path):
    experiments.run(written(tmp_path, CONFIG.replace("[10, 12]", "12").replace("repeats = 3", "repeats = 2")), tmp_path)
    experiments.run(written(tmp_path, CONFIG), tmp_path)
    assert len(computed(tmp_path)) == 24
    assert table(tmp_path) == table(unbroken)
    assert len(list((tmp_path / "configs").iterdir())) == 2


@pytest.mark.parametrize("dies", [False, True])
def test_two_workers_share_a_folder_and_take_over_from_a_dead_one(tmp_path, dies):
    config, said = written(tmp_path, EXACT), []
    with halted_worker(config, tmp_path / "out", 2) as worker:

        def progress(line):
            said.append(line)
            if line.startswith("waiting"):
                worker.kill() if dies else worker.stdin.close()

        found = experiments.run(config, tmp_path / "out", progress=progress)
    assert said[2] == "waiting for 1 cells that other workers hold" and len(said) == 3 + dies
    assert len(computed(tmp_path / "out")) == found.counts["done"] == 4
    assert table(tmp_path / "out") == experiments.run(config, tmp_path / "alone").csv().decode()


def test_a_file_system_without_locks_still_runs(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(claims, "_lock", refuse)
    with pytest.warns(UserWarning, match="shards"):
        assert experiments.run(written(tmp_path, EXACT), tmp_path).counts["done"] == 4


def test_a_failed_cell_spares_its_batch_and_can_be_retried(unbroken, tmp_path, monkeypatch):
    config, build = experiments.read_config(unbroken / "config.toml"), ModelMaker.model
    with monkeypatch.context() as patch:
        patch.setattr(ModelMaker, "model", lambda self, cell: 1 / 0 if cell is config.cells[4] else build(self, cell))
        (failure,) = experiments.run(config, tmp_path).failures
    assert (failure["cell"], failure["note"]) == (config.cells[4].id, "ZeroDivisionError: division by zero")
    assert experiments.run(config, tmp_path).counts["failed"] == 1
    experiments.run(config, tmp_path, retry_failed=True)
    assert len(computed(tmp_path)) == 25
    assert table(tmp_path) == table(unbroken)


def test_a_damaged_file_is_computed_again_and_a_newer_format_is_refused(tmp_path):
    before = experiments.run(written(tmp_path, EXACT), tmp_path).csv()
    file = next((tmp_path / "cells").iterdir())
    file.write_bytes(file.read_bytes()[:50])
    with pytest.warns(UserWarning, match="damaged"):
        assert experiments.run(tmp_path / "config.toml", tmp_path).csv() == before
    (tmp_path / "experiment.json").write_text('{"format": 2}')
    for call in (experiments.load, lambda out: experiments.run(tmp_path / "config.toml", out)):
        with pytest.raises(js.BadInput, match="format 2"):
            call(tmp_path)


def test_a_strangers_table_is_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(js.BadInput, match="choose another"):
        experiments.run(written(tmp_path, EXACT), tmp_path)
    assert table(tmp_path) == "mine"


def test_cells_share_a_batch_but_timings_never_do(tmp_path):
    text = '[[grid]]\nmeasure = ["sample", "time"]\nn = [10, 99]\nd = 2\nfugacity = [1, 2]\nchains = [32, 64]'
    found = batches.batches(experiments.read_config(written(tmp_path, text)).cells)
    assert [len(batch) for batch in found] == [4, 4] + [1] * 8


def test_submitit_runs_the_shards(tmp_path):
    pytest.importorskip("submitit")
    config = written(tmp_path, EXACT + '[slurm]\npartition = "gpu"\ngpus_per_node = 1\ntimeout_min = 10')
    assert [job.result() for job in experiments.submit(config, tmp_path / "out", 2, cluster="local")] == [None, None]
    assert table(tmp_path / "out") == experiments.run(config, tmp_path / "alone").csv().decode()


def test_a_folder_of_format_1_opens_and_its_cells_keep_their_names(tmp_path):
    folder = Path(shutil.copytree(FORMAT_1, tmp_path / "old"))
    old = experiments.load(folder)
    assert old.counts == {"done": 4, "failed": 1, "pending": 0}
    values = {(row["quantity"], row["n"]): row["value"] for row in old.rows if "value" in row}
    assert values["log_z", 4] == pytest.approx(1.9459101) and values["log_z", 9] == pytest.approx(4.1431347)  # 7, 63
    assert values["coupling_time", 10] == float("inf")
    assert len(experiments.report(folder).figures) == 1
    experiments.run(written(tmp_path, old.manifest.config), folder)
    assert len(computed(folder)) == 5


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxsample.cli.run.start_jax", lambda: "")
    monkeypatch.setattr(batches, "host_memory", lambda: 10**9)
    app = typer.Typer()
    app.command()(run), app.command()(report)
    config, out = written(tmp_path, '[[grid]]\nmeasure = "log_z"\nn = [6, 7, 8, 1e8]\nd = 2\n'), tmp_path / "out"

    def call(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments)])

    listed = json.loads(call("run", config, "--out", out, "--dry-run", "--json").stdout)["cells"]
    assert [cell["memory_bytes"] > 1e9 for cell in listed] == [False, False, False, True] and not out.exists()
    assert isinstance(call("run", config).exception, js.BadInput)
    result = call("run", config, "--out", out, "--json")
    assert isinstance(result.exception, js.NotMixed) and "GB" in str(result.exception)
    assert json.loads(result.stdout)["cells"] == {"done": 3, "failed": 1, "pending": 0}
    assert "cells: 4, with 0 to run" in call("run", config, "--out", out, "--dry-run").stdout
    assert "3 done, 1 failed" in call("report", out).stdout
    assert "Failed cells" in (out / "report.html").read_text(encoding="utf-8")


def test_a_time_out_of_submitit_leaves_its_cells_to_run(tmp_path, monkeypatch):
    out_of_time = pytest.importorskip("submitit.core.utils").UncompletedJobError
    config, build = experiments.read_config(written(tmp_path, EXACT)), ModelMaker.model

    def interrupted(self, cell):
        if cell is config.cells[2]:
            raise out_of_time("Job not requeued because: timed-out too many times.")
        return build(self, cell)

    with monkeypatch.context() as patch, pytest.raises(out_of_time):
        patch.setattr(ModelMaker, "model", interrupted)
        experiments.run(config, tmp_path / "out")
    assert experiments.load(tmp_path / "out").counts == {"done": 2, "failed": 0, "pending": 2}
    assert experiments.run(config, tmp_path / "out").counts == {"done": 4, "failed": 0, "pending": 0}


def test_a_time_out_that_format_1_stored_as_a_failure_is_run_again(tmp_path):
    config = written(tmp_path, EXACT)
    expected = experiments.run(config, tmp_path / "out").csv()
    file = next((tmp_path / "out" / "cells").iterdir())
    record = json.loads(file.read_text())
    error = "UncompletedJobError: Job not requeued because: timed-out too many times."
    record["cells"] = [{"id": cell["id"], "settings": cell["settings"], "error": error} for cell in record["cells"]]
    file.write_text(json.dumps(record | {"format": 1}))
    assert experiments.load(tmp_path / "out").counts == {"done": 3, "failed": 0, "pending": 1}
    assert experiments.run(config, tmp_path / "out").csv() == expected
