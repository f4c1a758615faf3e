"""Running the cells of a config that a folder still lacks."""

import os
import platform
import re
import time
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path

from jaxsample import __version__
from jaxsample.errors import Argument, BadInput
from jaxsample.experiments.batches import batches, compute
from jaxsample.experiments.cells import Cell, ModelMaker
from jaxsample.experiments.claims import claiming
from jaxsample.experiments.config import Config, read_config
from jaxsample.experiments.folder import CLAIMS, Folder
from jaxsample.experiments.records import CellFile
from jaxsample.experiments.table import Experiment
from jaxsample.memory import physical_memory
from jaxsample.runtime import Progress, describe_devices, progress_from

_POLL_SECONDS = 0.5


def run(
    config: Config | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    shard: str | None = None,
    retry_failed: bool = False,
    progress: bool | Callable[[str], None] | None = None,
) -> Experiment:
    """Compute the cells of a config that the folder `out` lacks, and write its table.csv.

    Other workers may use the folder meanwhile. This one returns when all its cells are finished, by anyone.

    >>> from pathlib import Path
    >>> _ = Path("tiny.toml").write_text('[[grid]]\\ngraph = "grid"\\nn = 4\\nmeasure = "log_z"')
    >>> round(run("tiny.toml", "tiny").rows[0]["value"], 4)  # a square has 7 independent sets
    1.9459

    Args:
        config: A TOML file, or what `read_config` returned.
        out: The experiment's folder, which is made if need be.
        shard: "i/N" takes every Nth cell. i may count from 0 or from 1.
        retry_failed: Run the cells that failed before once more.
        progress: False hides the bar of a long run. A function takes its place, and gets a line after each batch.
    """
    config = config if isinstance(config, Config) else read_config(config)
    cells, folder = shard_of(config.cells, shard), Folder(out)
    tell = progress if callable(progress) else lambda _: None
    folder.begin(config.manifest)
    folder.refresh()
    if others := len(folder.saved.keys() - {cell.id for cell in config.cells}):
        tell(f"note: {others:,} finished cells in {folder.path} are not in this config: kept, but not in the table")
    with progress_from(False if callable(progress) else progress) as tracker:
        _finish(cells, folder, retry_failed, tell, tracker)
    experiment = Experiment(folder, config.manifest)
    experiment.write_csv()
    return experiment


def _finish(
    cells: list[Cell], folder: Folder, retry_failed: bool, tell: Callable[[str], None], tracker: Progress
) -> None:
    """Work on the cells, or wait for other workers, until the folder has them all."""
    maker = ModelMaker()
    void = {name: saved.file for name, saved in folder.saved.items() if retry_failed and saved.outcome.error}

    def due(among: list[Cell]) -> list[Cell]:
        return [
            cell for cell in among if cell.id not in folder.saved or folder.saved[cell.id].file == void.get(cell.id)
        ]

    waiting = False
    while left := due(cells):
        done, worked = len(cells) - len(left), False
        tracker.begin(f"running {len(cells):,} cells", len(cells))
        tracker.add(done)
        for batch in batches(left):
            with claiming(folder.path / CLAIMS, batch) as claimed:
                folder.refresh()  # only now, since a worker saves before it lets go
                if not (mine := due(claimed)):
                    continue
                began = time.perf_counter()
                outcomes = compute(mine, maker)
                seconds = time.perf_counter() - began
                folder.save(CellFile(machine=machine(), seconds=seconds, cells=outcomes))
            done, worked = done + len(mine), True
            tracker.add(len(mine))
            failures = [outcome.error for outcome in outcomes if outcome.error]
            failed = f"; {len(failures)} failed, first with {failures[0]}" if failures else ""
            tell(f"{done:,}/{len(cells):,}  {_describe(mine)}: {seconds:.1f} s{failed}")
        if not worked and (held := due(left)):
            if not waiting:
                tell(f"waiting for {len(held):,} cells that other workers hold")
            time.sleep(_POLL_SECONDS)
        waiting = not worked


def shard_of(cells: list[Cell], shard: str | None) -> list[Cell]:
    if shard is None:
        return cells
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(shard))
    index, count = map(int, found.groups()) if found else (0, 0)
    if not count or index > count:
        raise BadInput(
            Argument("shard", shard), " is not valid: give i/N, such as 2/8, with i from 1 to N or 0 to N - 1."
        )
    return cells[(index - 1) % count :: count]


@cache
def machine() -> dict[str, str]:
    """The versions and hardware that are saved with every cell."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*:\s*(.+)", info.read_text()) if info.exists() else None
    return {
        "devices": describe_devices(),
        "processor": named[1] if named else platform.processor() or platform.machine(),
        "memory": f"{physical_memory() / 2**30:.0f} GiB" if hasattr(os, "sysconf") else "unknown",
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "jaxsample": __version__,
        **{name: metadata.version(name) for name in ("jax", "jaxlib", "numpy", "scipy")},
    }


def _describe(cells: list[Cell]) -> str:
    first = cells[0].settings
    same = [key for key in ("model", "n") if all(cell.settings.get(key) == first.get(key, "") for cell in cells)]
    parts = [first["measure"], *(f"{key} = {first[key]}" for key in same)]
    return ", ".join(parts + ([f"{len(cells):,} cells"] if len(cells) > 1 else []))
