"""When a bar is drawn, and when nothing is."""

import io
import sys
import threading

import pytest

import jaxsample as js
from jaxsample.runtime import progress, progress_from

MODEL = js.HardCore(js.grid(2, 3), 1.0)


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.half_done = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "50%" in text:
            self.half_done.set()
        return super().write(text)


class NotebookCell(Terminal):
    __module__ = "ipykernel.iostream"

    def isatty(self):
        return False


@pytest.fixture
def stderr_is(monkeypatch):
    def replace(stream, quiet_seconds=0.0):
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
        return stream

    return replace


def bars():
    return sum(thread.name == "jaxsample progress" for thread in threading.enumerate())


@pytest.mark.parametrize("kind", [Terminal, NotebookCell])
def test_a_long_call_draws_a_bar_and_rubs_it_out(stderr_is, monkeypatch, kind):
    monkeypatch.setitem(sys.modules, "rich", None)
    stream = stderr_is(kind())
    with progress_from(None) as tracker:
        tracker.begin("sampling", 4)
        tracker.add(2)
        assert stream.half_done.wait(60)
    *_, drawn, last = filter(None, stream.getvalue().split("\r"))
    assert drawn.startswith("sampling [##########----------]  50% 0:")
    assert (last, bars()) == (" " * len(drawn.rstrip()), 0)


@pytest.mark.parametrize("call", [js.sample, js.log_z])
def test_public_calls_draw_unless_told_not_to(stderr_is, monkeypatch, call):
    stderr_is(Terminal())
    shown = []
    monkeypatch.setattr(progress._Bar, "update", lambda _, stage, share: shown.append(stage))
    call(MODEL, progress=False)
    assert not shown
    call(MODEL)
    assert shown


def test_a_short_call_prints_nothing(stderr_is):
    stream = stderr_is(Terminal(), quiet_seconds=3600)
    js.sample(MODEL)
    assert stream.getvalue() == ""


@pytest.mark.parametrize(("choice", "printed"), [(None, ""), (False, ""), (True, "one\ntwo\n")])
def test_a_log_gets_the_stages_only_on_request(stderr_is, choice, printed):
    stream = stderr_is(io.StringIO())
    with progress_from(choice) as tracker:
        tracker.begin("one", 2)
        tracker.add(1)
        tracker.begin("two")
        assert bars() == 0
    assert stream.getvalue() == printed


@pytest.mark.parametrize(("outer", "expected"), [(None, 1), (False, 0)])
def test_an_inner_call_adds_no_bar(stderr_is, outer, expected):
    stderr_is(Terminal())
    with progress_from(outer), progress_from(None):
        assert bars() == expected
    with progress_from(None):
        assert bars() == 1


def test_only_the_first_host_draws(stderr_is, monkeypatch):
    stderr_is(Terminal())
    monkeypatch.setattr("jax.distributed.is_initialized", lambda: True)
    monkeypatch.setattr("jax.process_index", lambda: 1)
    with progress_from(True):
        assert bars() == 0
