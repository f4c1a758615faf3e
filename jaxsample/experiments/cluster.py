"""Sending the shards of a config to Slurm, through submitit."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsample.errors import BadInput, one_of, whole_number
from jaxsample.experiments.config import Config, parse, read_config
from jaxsample.experiments.folder import Folder
from jaxsample.experiments.runner import run

_SLURM_ONLY = ("partition", "account", "constraint", "qos")


@dataclass(frozen=True)
class Shard:
    """A job. It carries the config's text, so that editing the file does not change what is queued."""

    text: str
    path: Path
    out: Path
    shard: str
    retry_failed: bool

    def __call__(self) -> None:
        from jaxsample.cli.output import tell
        from jaxsample.cli.runtime import start_jax

        start_jax()
        run(parse(self.text, self.path), self.out, shard=self.shard, retry_failed=self.retry_failed, progress=tell)

    def checkpoint(self) -> Any:
        """Makes submitit queue the job again when it is preempted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def submit(
    config: Config | str | os.PathLike[str],
    out: str | os.PathLike[str],
    jobs: int,
    *,
    cluster: str = "slurm",
    retry_failed: bool = False,
) -> list[Any]:
    """Queue an array of `jobs` shards, with the resources in the config's [slurm], and return submitit's jobs.

    `cluster="local"` starts them as processes on this machine.
    """
    config = config if isinstance(config, Config) else read_config(config)
    jobs = min(whole_number("jobs", jobs, 1), len(config.cells))
    if one_of("cluster", cluster, ("slurm", "local")) == "slurm" and not shutil.which("sbatch"):
        raise BadInput("There is no sbatch here: submit from a login node, or use the cluster 'local'.")
    try:
        import submitit
    except ImportError:
        raise BadInput("Submitting needs submitit: pip install submitit, or use --shard.") from None
    folder = Folder(out)
    folder.begin(config.manifest)
    executor = submitit.AutoExecutor(folder=folder.path / "logs", cluster=cluster)
    asked = {f"slurm_{key}" if key in _SLURM_ONLY else key: value for key, value in config.slurm.items()}
    if cluster == "local":
        asked = {key: value for key, value in asked.items() if key == "timeout_min"}
    executor.update_parameters(**{"name": "jaxsample", "timeout_min": 240} | asked)
    text, place = config.manifest.config, folder.path.absolute()
    with executor.batch():
        return [executor.submit(Shard(text, config.path, place, f"{i}/{jobs}", retry_failed)) for i in range(jobs)]
