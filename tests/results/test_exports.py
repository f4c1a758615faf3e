import csv
import warnings

import numpy as np
import pytest
import xarray as xr
from stored_examples import assert_same, everything, patterned, result, trace

import jaxsample as js
from jaxsample.results import samples
from jaxsample.results.storage import blocks

NAMED = js.Graph.from_edges([("a", "b"), ("b", "c")])


def traced_batch():
    return js.Batch([result(js.HardCore(NAMED), trace=trace(3)), result(js.Matchings(NAMED, 2), trace=trace(2))])


def test_the_tree_has_arviz_s_layout():
    tree = result(js.Matchings(NAMED, [1, 2]), salt=3).to_datatree()
    state = tree.posterior["state"]
    assert state.dims == ("chain", "draw", "site")
    assert_same(state.values[:, 0], patterned(37, 2, 3))
    assert list(state.site.values) == ["('a', 'b')", "('b', 'c')"]
    assert (tree.attrs["model"], tree.attrs["guarantee"], tree.attrs["seed"]) == (
        "matchings",
        "certified",
        2**64 - 2**32 + 3,
    )
    assert tree.constant_data["fugacity"].values.tolist() == [1, 2]
    assert tree.constant_data["vertex"].values[tree.constant_data["edges"]].tolist() == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize("block", [50, 400, blocks.BLOCK_BYTES])
def test_recorded_draws_are_the_posterior(monkeypatch, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    batch = traced_batch()
    tree = batch.to_datatree()
    second = tree.posterior["state"].isel(site=tree.constant_data["site_model"] == 1)
    assert_same(second.values, np.stack([patterned(37, 2, draw) for draw in range(5)], axis=1))
    assert_same(tree.posterior["pair"].sel(model=1).values, batch[1].trace["pair"])
    assert (tree.posterior["model_"].sel(model=0) == batch[0].trace["model"]).all()
    assert tree.constant_data["fugacity"].values.tolist() == [1, 2]


def test_without_recorded_states_the_last_draw_has_its_own_group():
    tree = everything()[3].to_datatree()
    assert set(tree.posterior.data_vars) == {"size", "model", "pair"}
    assert_same(tree.last_draw["state"].sel(draw=4).values, patterned(37, 3, 3))


def test_the_file_is_the_tree_and_the_tree_loads(tmp_path):
    for index, saved in enumerate([everything(), traced_batch(), *everything()]):
        saved.save(tmp_path / f"{index}.nc")
        with xr.open_datatree(tmp_path / f"{index}.nc", engine="h5netcdf") as tree:
            xr.testing.assert_identical(tree, saved.to_datatree())
        saved.to_datatree().to_netcdf(tmp_path / f"by-xarray-{index}.nc", engine="h5netcdf")
        assert_same(js.load(tmp_path / f"by-xarray-{index}.nc"), saved)


def test_arviz_summarises_our_files(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        az = pytest.importorskip("arviz")
        for index, saved in enumerate([everything()[0], everything()[1], everything(), traced_batch()]):
            saved.save(tmp_path / f"{index}.nc")
            summary = az.summary(az.from_netcdf(tmp_path / f"{index}.nc"), round_to="none")
            means = summary["mean"][summary.index.str.startswith("state[")].to_numpy(float)
            each = saved if isinstance(saved, js.Batch) else [saved]
            truth = [part.trace.means if index % 2 else part.marginals for part in each]
            np.testing.assert_allclose(means, np.concatenate(truth), atol=1e-6)


def test_npz_holds_plain_states(tmp_path):
    traced_batch().save(tmp_path / "r.npz")
    with np.load(tmp_path / "r.npz") as arrays:
        assert_same(arrays["states"], np.hstack([patterned(37, 3), patterned(37, 2)]))
        assert arrays["labels"].tolist() == ["a", "b", "c", "('a', 'b')", "('b', 'c')"]
        assert arrays["site_start"].tolist() == [0, 3, 5]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, np.int8)


def test_csv_labels_stay_text(tmp_path):
    risky = [
        "=1+1",
        "+A1",
        "-A1",
        "@SUM(A1)",
        "\t=1",
        "007",
        "1e5",
        "1/2",
        "2020-01-01",
        "SEPT2",
        "Mar 1",
        "TRUE",
        "'x",
        "",
    ]
    safe = ["alice", 'a,"b"\nc', "Zoë", "v7", "Marta"]
    result(js.HardCore(js.Graph.from_edges([], labels=risky + safe))).save(tmp_path / "r.csv")
    header, states = read_csv(tmp_path / "r.csv")
    assert header == ["'" + label for label in risky] + safe
    assert_same(states, patterned(37, len(header)))
    result(js.HardCore(js.Graph.from_edges([], labels=[7, 2**60]))).save(tmp_path / "long.csv")
    assert read_csv(tmp_path / "long.csv")[0] == ["7", f"'{2**60}"]


def test_csv_of_a_batch_names_the_models_and_says_what_it_leaves_out(tmp_path):
    with pytest.warns(UserWarning, match="only the last draw"):
        traced_batch().save(tmp_path / "r.csv")
    header, states = read_csv(tmp_path / "r.csv")
    assert header[2:4] == ["model 0: c", "model 1: ('a', 'b')"]
    assert_same(states, np.hstack([patterned(37, 3), patterned(37, 2)]))


def test_sets_hold_the_user_s_labels(monkeypatch):
    for each in everything():
        labels = each.model.site_labels
        assert each.to_sets() == [
            {label for label, on in zip(labels, state, strict=True) if on} for state in each.states
        ]
    monkeypatch.setattr(samples, "MAX_SET_MEMBERS", 10)
    with pytest.raises(js.TooLarge, match="iter_sets"):
        everything()[0].to_sets()
