import csv
import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest
import xarray as xr

from jaxsample import experiments
from jaxsample.experiments.config import parse
from jaxsample.experiments.figures import draw
from jaxsample.experiments.fits import fit_line
from jaxsample.experiments.folder import Folder
from jaxsample.experiments.records import CellFile, Outcome, Reading, number
from jaxsample.experiments.series import chart, default_figures

GRID = '[[grid]]\nmeasure = "coupling_time"\nn = [10, 100, 1000]\nd = 2\nfugacity = [1, 2]\nrepeats = 3\n'
FIGURE = '[[figure]]\nx = "n"\ny = "coupling_time"\nfit = "power"\n'


def planted(path, text, value):
    """A folder whose cells read `value(settings)`."""
    config, folder = parse(text, path / "c.toml"), Folder(path)
    folder.begin(config.manifest)
    readings = [Reading("coupling_time", number(value(cell.settings)), 1.0, "inf") for cell in config.cells]
    cells = [Outcome(cell.id, cell.settings, [each]) for cell, each in zip(config.cells, readings, strict=True)]
    folder.save(CellFile(machine={"devices": "<b>none</b>"}, seconds=1, cells=cells))
    return experiments.load(path)


def power(settings):
    return settings["n"] ** settings["fugacity"] * math.exp(settings["repeat"] - 1)


@pytest.mark.parametrize("figure", [FIGURE, ""], ids=["declared", "default"])
def test_only_repeats_are_averaged_and_exponents_are_found(tmp_path, figure):
    experiment = planted(tmp_path, GRID + figure, power)
    (spec,) = experiment.manifest.figures or default_figures(experiment)
    (lines,) = chart(experiment, spec).panels.values()
    assert [line.label for line in lines] == ["fugacity = 1", "fugacity = 2"]
    assert [line.fit.slope for line in lines] == pytest.approx([1, 2])
    margin = math.exp(4.30265 / math.sqrt(3))  # Student's t with 2 degrees of freedom
    assert lines[1].points[0] == pytest.approx((10, 100, 100 / margin, 100 * margin, 3), rel=1e-4)


def test_a_point_with_a_censored_repeat_is_left_out_of_the_fit(tmp_path):
    experiment = planted(
        tmp_path, GRID + FIGURE, lambda settings: power(settings) if power(settings) < 2e6 else math.inf
    )
    ((_, line),) = chart(experiment, experiment.manifest.figures[0]).panels.values()
    assert (line.points[-1].value, line.fit.last, line.fit.slope) == (math.inf, 100, pytest.approx(2))


def test_a_point_with_a_failed_repeat_is_left_out_of_the_fit(tmp_path):
    config, folder = parse(GRID + FIGURE, tmp_path / "c.toml"), Folder(tmp_path)
    folder.begin(config.manifest)
    cells = [
        Outcome(cell.id, cell.settings, error="not mixed")
        if (cell.settings["n"], cell.settings["repeat"]) == (1000, 2)
        else Outcome(cell.id, cell.settings, [Reading("coupling_time", power(cell.settings))])
        for cell in config.cells
    ]
    folder.save(CellFile(machine={}, seconds=1, cells=cells))
    assert [fit["slope"] for fit in experiments.report(tmp_path).fits] == pytest.approx([1, 2])


def test_the_interval_of_an_exponent_covers_it_when_small_sizes_are_noisier():
    rng, x, trials = np.random.default_rng(0), np.repeat([64.0, 128, 256, 512, 1024], 3), 2000
    fits = [fit_line("power", list(x), x**1.2 * np.exp(rng.normal(size=15) * 2 / np.sqrt(x))) for _ in range(trials)]
    covered = np.mean([fit.low < 1.2 < fit.high for fit in fits])
    assert abs(covered - 0.95) < 4 * math.sqrt(0.95 * 0.05 / trials)
    assert fit_line("power", [1, 2], [1, 3]).high == math.inf
    assert fit_line("power", [2, 2], [1, 3]) is None


def drawn(experiment):
    """The first figure's markers, as (x, y, is hollow), and the texts of its legends."""
    figure = draw(chart(experiment, experiment.manifest.figures[0]))
    (axes,) = figure.axes
    markers = [
        (x, y, line.get_markerfacecolor() == "white")
        for line in axes.lines
        if line.get_marker() in tuple("osDPX")
        for x, y in line.get_xydata()
    ]
    legends = filter(None, [*figure.legends, axes.get_legend()])
    return markers, [text.get_text() for legend in legends for text in legend.get_texts()]


def test_only_points_that_would_hide_each_other_are_moved(tmp_path):
    # The two series coincide at n = 100, and are far apart elsewhere.
    markers, legend = drawn(planted(tmp_path, GRID + FIGURE, lambda at: 1e4 * (at["n"] / 100) ** at["fugacity"]))
    xs = sorted(x for x, _, _ in markers)
    assert xs[:2] + xs[4:] == [10, 10, 1000, 1000] and 90 < xs[2] < 97 and 103 < xs[3] < 110
    assert "overlapping points are moved sideways" in legend


def test_every_kind_of_mark_is_in_the_legend(tmp_path):
    grid = GRID.replace("n = [10, 100, 1000]", "cases = [{ n = [10, 100], repeats = 3 }, { n = 1000 }]")
    markers, legend = drawn(planted(tmp_path, grid.replace("repeats = 3\n", "") + FIGURE + "mark = 50", power))
    assert sorted(round(math.log10(x)) for x, _, is_hollow in markers if is_hollow) == [3, 3]
    for meaning in ("fugacity = 1", "fugacity = 2", "of the mean", "hollow", "filled", "no upper", "fitted", "n = 50"):
        assert any(meaning in text for text in legend), meaning


def test_a_single_repeat_is_given_no_interval_of_no_width(tmp_path):
    config, folder = parse(GRID.replace("repeats = 3\n", "") + FIGURE, tmp_path / "c.toml"), Folder(tmp_path)
    folder.begin(config.manifest)
    cells = [Outcome(cell.id, cell.settings, [Reading("coupling_time", 77.0)]) for cell in config.cells]
    folder.save(CellFile(machine={}, seconds=1, cells=cells))
    page = experiments.report(tmp_path).page.read_text(encoding="utf-8")
    assert page.count("<td>77</td>") == 6 and "6 of 6 points rest on one repeat" in page


def test_users_text_stays_text_and_the_page_needs_no_other_file(tmp_path):
    text = '=1+1 <script>alert("é")</script> $\\frac{$'
    config = f"title = '{text}'\ndescription = '{text}'\n{GRID}name = '{text}'\n{FIGURE}"
    planted(tmp_path, config + f"title = '{text}'\ncaption = '{text}'\nlines = 'grid'\nxlabel = '{text}'", power)
    made, tags, links, words = experiments.report(tmp_path), set(), [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            words.append(data)

    Reader().feed(made.page.read_text(encoding="utf-8"))
    assert not tags & {"script", "b", "link"} and text in words
    assert [link.split(";")[0] for link in links] == ["data:image/png", "data:text/csv"]
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["grid"] for row in rows} == {"'" + text}
    with xr.open_dataset(tmp_path / "table.nc") as dataset:
        assert dataset["value"].values.tolist() == [float(row["value"]) for row in rows]
        assert set(dataset["grid"].values) == {text} and np.isinf(dataset["high"]).all()
        assert dataset.attrs["config"].startswith(config)
        assert json.loads(dataset.attrs["machines"]) == {rows[0]["machine"]: {"devices": "<b>none</b>"}}


def test_a_folder_with_nothing_finished_has_a_report(tmp_path):
    Folder(tmp_path).begin(parse(GRID + FIGURE, tmp_path / "c.toml").manifest)
    made = experiments.report(tmp_path)
    assert made.figures == [] and "18 pending" in made.page.read_text(encoding="utf-8")


def test_figures_of_an_earlier_config_go_and_a_users_own_stay(tmp_path):
    planted(tmp_path, GRID + 2 * FIGURE, power)
    experiments.report(tmp_path)
    (tmp_path / "figures" / "figure-mine.png").touch()
    planted(tmp_path, GRID + FIGURE, power)
    experiments.report(tmp_path)
    assert {file.name for file in (tmp_path / "figures").iterdir()} == {"figure-1.png", "figure-mine.png"}
