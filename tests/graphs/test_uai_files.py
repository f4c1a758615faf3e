import itertools

import numpy as np
import pytest

from jaxsample.errors import BadInput, TooLarge
from jaxsample.models import HardCore, Ising
from jaxsample.models.uai import read_model


def write(path, n, factors):
    scopes = [" ".join(map(str, [len(scope), *scope])) for scope, _ in factors]
    tables = [" ".join(map(str, [len(table), *table])) for _, table in factors]
    path.write_text("\n".join(["MARKOV", str(n), "2 " * n, str(len(factors)), *scopes, *tables]))
    return path


@pytest.mark.parametrize(
    ("kind", "factors"),
    [
        (Ising, [((2, 0), [1, 2, 3, 5]), ((0, 2), [7, 1, 2, 2]), ((1, 2), [2, 1, 4, 3]), ((1,), [3, 8]), ((), [9])]),
        (Ising, [((0, 1), [1, 2, 3, 5]), ((0,), [0, 3]), ((0,), [2, 5]), ((2,), [4, 0])]),
        (Ising, []),
        (HardCore, [((0, 1), [1, 1, 1, 0]), ((2, 1), [1, 3, 5, 0]), ((0,), [1, 2.5]), ((3,), [1, 0])]),
        (HardCore, [((0, 1), [2, 2, 2, 0]), ((2,), [0.5, 3]), ((0,), [0, 7])]),
    ],
)
def test_every_state_has_the_files_weight(tmp_path, kind, factors):
    model = read_model(write(tmp_path / "m.uai", 4, factors))
    states = np.array(list(itertools.product((0, 1), repeat=4)))
    weights = [np.prod([np.reshape(t, (2,) * len(s))[tuple(state[list(s)])] for s, t in factors]) for state in states]
    assert type(model) is kind
    np.testing.assert_allclose(np.exp(model.log_weight(states)), weights, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MARKOV 1\n3 0", "line 2.*binary"),
        ("MARKOV 3 2 2 2 1 3 0 1 2", "at most two"),
        ("MARKOV 2 2 2 1 2 0 2", "from 0 to 1"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 1", "cut short"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 1 1 1 7", "follows"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 -1 1 1", "logarithms"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1", "fits no model"),
        ("MARKOV 2 2 2 1 2 0 1 4 2 2 2 0", "cannot carry"),
        ("MARKOV 1 2 2 1 0 1 0 2 0 1 2 1 0", "Z = 0"),
        ("1 2\n", "read_graph"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "m.uai").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_model(tmp_path / "m.uai")


def test_a_huge_claim_is_refused(tmp_path):
    (tmp_path / "m.uai").write_text("MARKOV 1000000000000 2")
    with pytest.raises(TooLarge):
        read_model(tmp_path / "m.uai")


def test_the_competition_grid_has_its_published_z(shared):
    from jaxsample import exact

    assert exact.log_z(read_model(shared / "graphs/uai/Grids_11.uai")) == pytest.approx(390.07716647377504, abs=1e-9)
