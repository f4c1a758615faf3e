"""Every example and command in the docs runs, on two devices and under strict settings."""

import multiprocessing
import re
import shlex
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import doc_runner
import numpy as np
import pytest

import jaxsample as js

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted((ROOT / "jaxsample").rglob("*.py"))


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The arguments of each `jaxsample` command. Those under `srun` need several tasks: see test_hosts.py."""
    lines = re.findall(r"^    (?:.* && \S*)?jaxsample (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    if page.name != "README.md":  # the main job runs as it stands, and the others on graphs a hundredth the size
        lines = [re.sub(r"\b(n=\d{2,})00\b", r"\1", line) for line in lines]
    return [shlex.split(line, comments=True) for line in lines]


def write_inputs(folder):
    """The files that the manual's commands read. The bundled configs take minutes, so a small one stands in."""
    (folder / "configs").mkdir()
    config = '[[grid]]\nmeasure = "coupling_time"\nn = [20, 40]\nd = 2\nfugacity = 0.5\n'
    links = "source,target\na,b\nb,c\nc,d\n"
    marginals = "label,marginal\na,0.3\nb,0.2\nc,0.2\nd,0.3\n"
    texts = {"graph.txt": "a b\nb c\nc d\n", "links.csv": links, "targets.csv": marginals, "throughputs.csv": marginals}
    for name, text in (texts | {"configs/mixing-vs-n.toml": config, "configs/NAME.toml": config}).items():
        (folder / name).write_text(text)
    model = js.HardCore(js.grid(4))
    theirs = js.exact.sample(model, 500).states
    np.save(folder / "theirs.npy", theirs)
    np.save(folder / "their_log_q.npy", model.log_weight(theirs) - js.exact.log_z(model))


@pytest.fixture(scope="module")
def on_two_devices():
    """Calls a function of doc_runner in the one process that all these tests share."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), doc_runner.set_up) as process:
        assert process.submit(doc_runner.settings).result() == (2, "raise", "strict")
        yield lambda *call: process.submit(*call).result()


def module_of(source):
    return ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, on_two_devices):
    assert on_two_devices(doc_runner.run_examples, tmp_path, page.name, examples(page)) > 0


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run(page, tmp_path, on_two_devices):
    write_inputs(tmp_path)
    if page.name == "fitting.md":  # other pages write a file of this name
        js.exact.sample(js.Ising(js.grid(8), coupling=0.2), 200).save(tmp_path / "samples.nc")
    for arguments in commands(page):
        assert on_two_devices(doc_runner.run_command, tmp_path, arguments) == 0, arguments


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    "source", [source for source in SOURCES if ">>>" in source.read_text(encoding="utf-8")], ids=module_of
)
def test_docstring_examples(source, tmp_path, on_two_devices):
    failed, attempted = on_two_devices(doc_runner.run_docstrings, tmp_path, module_of(source))
    assert (failed, attempted > 0) == (0, True)


def test_every_public_name_loads():
    assert all(getattr(js, name) is not None for name in js.__all__)
