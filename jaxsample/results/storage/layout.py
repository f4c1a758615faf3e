"""Results in ArviZ's layout, as groups of variables that become a DataTree or a netCDF file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxsample.results import Samples, Trace
from jaxsample.results.storage.blocks import Blocks, stacked_draws
from jaxsample.results.storage.heap import plain
from jaxsample.results.storage.labels import site_coordinate, stacked_coordinate, vertex_coordinate
from jaxsample.results.storage.record import StoredResults, versions
from jaxsample.seeds import seed_of

Variables = dict[str, tuple[tuple[str, ...], Any]]  # the axes, and an array or Blocks

RECORD_GROUP = "jaxsample"
_PAIR = "pair_of_chains"


@dataclass
class TreeGroup:
    variables: Variables = field(default_factory=dict)
    coordinates: Variables = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def groups_of(record: StoredResults) -> dict[str, TreeGroup]:
    results = record.results
    about = {"inference_library": "jaxsample", "inference_library_version": versions()["jaxsample"]}
    about |= {f"{name}_version": version for name, version in versions().items() if name != "jaxsample"}
    attributes = about | {"format_version": record.version} | ({} if record.batch else _facts(results[0]))
    # A batch's sites lie end to end: a group for each model would be slow, and padding would spoil every mean.
    sites: Variables = {
        "site": (("site",), np.arange(record.words.shape[1]) if record.batch else site_coordinate(results[0].model))
    }
    stored: Variables = {
        "header": (("header_byte",), np.frombuffer(record.header, np.uint8)),
        "words": (("word", "row"), record.words),
        "heap": (("heap_byte",), record.heap),
    }
    return {
        "/": TreeGroup(attributes=attributes),
        **_draws(record, sites, attributes),
        "constant_data": _batch_constants(results, sites) if record.batch else _constants(results[0], sites),
        RECORD_GROUP: TreeGroup(stored),
    }


def _facts(samples: Samples) -> dict[str, Any]:
    model, guarantee = samples.model, samples.guarantee
    facts = {
        "model": model.name,
        "n": model.graph.n,
        "m": model.graph.m,
        "offset": model.offset,
        **dict.fromkeys(model.form, 1),
        "seed": np.uint64(seed_of(samples.key)),
        "time": samples.time,
        "dynamics": samples.dynamics,
        "degree_threshold": samples.degree_threshold,
        "guarantee": guarantee.kind,
        "guarantee_method": guarantee.method,
        "guarantee_route": guarantee.route,
        "guarantee_length": guarantee.length,
        "epsilon": guarantee.epsilon,
        "thin": None if samples.trace is None else samples.trace.thin,
    }
    return {name: value for name, value in facts.items() if value is not None}


def _index(name: str, count: int, first: int = 0) -> Variables:
    return {name: ((name,), np.arange(first, first + count))}


def _shared_traces(results: Sequence[Samples]) -> list[Trace]:
    """The traces, if all models recorded the same things."""
    traces = [each.trace for each in results if each.trace is not None]
    forms = {(trace.draws, trace.words is None, *((name, trace[name].shape) for name in trace)) for trace in traces}
    return traces if len(traces) == len(results) and len(forms) == 1 else []


def _draws(record: StoredResults, sites: Variables, attributes: dict[str, Any]) -> dict[str, TreeGroup]:
    chains, axes = _index("chain", record.chains), ("chain", "draw", "site")
    last: Variables = {
        "state": (axes, stacked_draws([each.words[:, :, None] for each in record.results], record.chains, 1))
    }
    traces = _shared_traces(record.results)
    if not traces:
        return {"posterior": TreeGroup(last, chains | _index("draw", 1) | sites, attributes)}
    draws = traces[0].draws
    posterior = TreeGroup({}, chains | _index("draw", draws), attributes)
    posterior.coordinates |= _index("model", len(traces)) if record.batch else {}
    for given in traces[0]:
        values = np.stack([trace[given] for trace in traces], axis=2) if record.batch else traces[0][given]
        name = given
        while name in posterior.variables or name in posterior.coordinates:
            name += "_"
        leading = ("chain" if len(values) == record.chains else _PAIR, "draw", "model")[: 2 + record.batch]
        posterior.coordinates |= _index(leading[0], len(values))
        own = {f"{name}_dim_{axis}": count for axis, count in enumerate(values.shape[len(leading) :])}
        while own.keys() & traces[0].keys():
            own = {f"{axis}_": count for axis, count in own.items()}
        posterior.variables[name] = ((*leading, *own), _for_netcdf(values))
        for axis, count in own.items():
            posterior.coordinates |= _index(axis, count)
    recorded = [trace.words for trace in traces if trace.words is not None]
    if not recorded:
        return {"posterior": posterior, "last_draw": TreeGroup(last, chains | _index("draw", 1, draws - 1) | sites)}
    posterior.variables["state"] = (axes, stacked_draws(recorded, record.chains, draws))
    posterior.coordinates |= sites
    return {"posterior": posterior}


def _for_netcdf(values: np.ndarray) -> np.ndarray:
    """netCDF has no booleans and no float16."""
    values = plain(values)
    return values.astype({"?": "i1", "e": "f4"}.get(values.dtype.char, values.dtype), copy=False)


def _constants(samples: Samples, sites: Variables) -> TreeGroup:
    model = samples.model
    axis = {"vertex": "vertex", "edge": "edge"} | {model.site_kind: "site"}
    variables: Variables = {
        "edges": ((axis["edge"], "end"), model.graph.edges),
        "pins": (("site",), model.pins),
        "summed_out": (("site",), samples.summed_out.astype(np.int8)),
    }
    for name, value in model.params.items():
        axes = (axis[model.parameter_rules[name][0]],) if np.ndim(value) else ()
        variables[name] = (axes, np.asarray(value))
    if samples.pins is not None:
        variables["chain_pins"] = (("pinned_chain", "site"), samples.pins)
    if model.site_kind == "edge":
        sites = sites | {"vertex": (("vertex",), vertex_coordinate(model.graph.labels))}
    return TreeGroup(variables, sites)


def _batch_constants(results: Sequence[Samples], sites: Variables) -> TreeGroup:
    """Each model's facts and those of its parameters that are one number, and each site's model and label."""
    rows = [
        _facts(each) | {name: float(value) for name, value in each.model.params.items() if not np.ndim(value)}
        for each in results
    ]
    # As coordinates of the posterior, these two would break ArviZ 1's summary.
    owner = np.repeat(np.arange(len(results), dtype=np.int32), [each.model.n_sites for each in results])
    labels = stacked_coordinate([each.model for each in results])
    variables: Variables = {"site_model": (("site",), owner), "site_label": (("site",), labels)}
    for name, example in {name: value for row in rows for name, value in row.items()}.items():
        text = isinstance(example, str)
        missing = "" if text else 0 if name in ("binary", "minimise") else np.nan
        column = np.array([row.get(name, missing) for row in rows], object if text else None)
        variables["kind" if name == "model" else name] = (("model",), column)
    return TreeGroup(variables, _index("model", len(results)) | sites)


def whole(values: Any) -> np.ndarray:
    return values.whole() if isinstance(values, Blocks) else values
