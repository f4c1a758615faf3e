"""What experiments.run adds to js.sample on a grid of small cells: the config, graphs, means and files. Warm."""

import tempfile
from functools import partial
from pathlib import Path

from benchmark import timed

import jaxsample as js
from jaxsample import experiments
from jaxsample.experiments.cells import ModelMaker

CONFIG = """
[[grid]]
measure = "sample"
model = "{model}"
n = {n}
d = 4
share = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9]
repeats = {repeats}
"""


def overhead(model, n, repeats):
    alone, whole = [], []
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "grid.toml")
        config.write_text(CONFIG.format(model=model, n=n, repeats=repeats))
        cells, maker = experiments.read_config(config).cells, ModelMaker()
        for turn in range(4):
            models = [maker.model(cell) for cell in cells]  # new ones, which have cached nothing
            alone.append(timed(js.sample, models, seed=[cell.seed for cell in cells])[1])
            out = Path(scratch, str(turn))
            whole.append(timed(experiments.run, config, out)[1])
            assert experiments.load(out).counts["done"] == len(cells)
    return f"{min(whole) / min(alone) - 1:.0%}: {min(whole):.2f} s against {min(alone):.2f} s"


def rows(options):
    repeats = 1 if options.quick else 100
    for model, n in [("hardcore", 30), ("hardcore", 100), ("ising", 100)]:
        work = f"{10 * repeats:,} cells of {model}, n = {n}, 1,024 chains"
        yield work, "under 20%", partial(overhead, model, n, repeats)
