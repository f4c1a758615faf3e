"""`--distributed`, as two tasks of a pretended Slurm step on the loopback address."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import jaxsample as js

COMMAND = [sys.executable, "-m", "jaxsample", "sample", "--distributed"]
LAUNCHERS = ("SLURM_", "OMPI_", "KUBERNETES_", "TPU_", "JAX_COORDINATOR")
NO_LAUNCHER = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHERS)} | {
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
}


@contextmanager
def two_tasks(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    step = NO_LAUNCHER | {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2"}
    step |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    tasks = [
        subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            env=step | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.kill()


def endings(tasks):
    """The exit statuses, and what each task wrote to stderr."""
    errors = [task.communicate(timeout=200)[1] for task in tasks]
    assert not any("Traceback" in text for text in errors), errors
    return [task.returncode for task in tasks], errors


@pytest.mark.parametrize("chains", [1024, 32], ids=["both run", "one waits"])
def test_sigterm_writes_every_tasks_checkpoint(chains, tmp_path):
    endless = ["--chains", chains, "--sweeps", 10**9, "--checkpoint-every", 10**6]
    with two_tasks("gnp:n=1000,d=4", *endless, "--checkpoint", tmp_path / "run") as tasks:
        for task in tasks:
            assert "sampling\n" in iter(task.stderr.readline, "")
        time.sleep(1)
        for task in tasks:
            task.send_signal(signal.SIGTERM)
        statuses, errors = endings(tasks)
    assert statuses == [130, 130]
    for rank, error in enumerate(errors):
        assert f"The work so far is in {tmp_path / f'run.{rank}'}" in error
        with np.load(tmp_path / f"run.{rank}") as saved:
            (clock,), words = saved["clock"], saved["words"]
        for sweeps in np.unique(clock[clock >= 0]):
            unbroken = js.sample(js.HardCore(js.gnp(1000, 4)), chains, sweeps=sweeps)
            assert np.array_equal(words[:, clock == sweeps], unbroken.words[:, clock == sweeps])


def test_every_task_learns_that_out_is_refused(tmp_path):
    out = tmp_path / "samples.npz"
    out.write_text("mine")
    with two_tasks("grid:rows=3", "--out", out) as tasks:
        statuses, errors = endings(tasks)
    assert (statuses, out.read_text()) == ([2, 2], "mine")
    assert all(f"{out} exists already" in error for error in errors)


def test_every_task_learns_that_one_checkpoint_is_damaged(tmp_path):
    (tmp_path / "run.1").write_text("mine")
    with two_tasks("grid:rows=3", "--checkpoint", tmp_path / "run") as tasks:
        statuses, errors = endings(tasks)
    assert statuses == [2, 2]
    assert all("run.1 is not a jaxsample checkpoint" in error for error in errors)


def test_without_a_launcher_the_error_names_the_remedy():
    done = subprocess.run([*COMMAND, "grid:rows=3"], env=NO_LAUNCHER, capture_output=True, text=True, check=False)
    assert (done.returncode, "srun" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_tasks_share_a_list_under_tempering(tmp_path):
    options = ["--dynamics", "tempering", "--ladder", "0,0.5,1", "--sweeps", 5, "--init", "random", "--chains", 64]
    with two_tasks("gnp:n=12,d=3,count=3", *options, "--out", tmp_path / "out.npz") as tasks:
        assert endings(tasks)[0] == [0, 0]
    models = [js.HardCore(js.gnp(12, 3, seed)) for seed in range(3)]
    alone = js.sample(models, 64, dynamics="tempering", ladder=[0, 0.5, 1], sweeps=5, init="random")
    for a, b in zip(js.load(tmp_path / "out.npz"), alone, strict=True):
        assert np.array_equal(a.ladder.rungs[1].words, b.ladder.rungs[1].words)
        assert np.array_equal(a.ladder.swap_rates, b.ladder.swap_rates)
