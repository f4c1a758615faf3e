"""GRAPH and the model options, as models."""

import inspect
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxsample.cli.output import fields_of, note
from jaxsample.cli.scans import MAX_MODELS, combinations, scanned, values_of
from jaxsample.cli.wording import flag
from jaxsample.errors import BadInput, one_of, whole_number

if TYPE_CHECKING:
    from jaxsample.graphs import Graph
    from jaxsample.models import Model

_PARAMETERS = ("fugacity", "edge_weight", "coupling", "field", "temperature")
_SWITCHES = ("binary", "minimise")


def _option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Graph and model")


@dataclass(frozen=True)
class ModelOptions:
    graph: Annotated[
        str,
        typer.Argument(
            help="A file, or a generator: gnp:n=10000,d=4,count=16, regular:n=100,d=3, grid:rows=8,columns=8, "
            "torus:rows=8, lattice:side=8,dimensions=3. The random ones take seed=.",
            show_default=False,
        ),
    ]
    model: Annotated[str | None, _option("hardcore, ising or matchings. By default the parameters tell.")] = None
    fugacity: Annotated[str | None, _option("A number, an attribute, or a list to scan: 0.5,1. Default: 1.")] = None
    edge_weight: Annotated[str | None, _option("Ising: the weight of an edge whose ends agree, the paper's β.")] = None
    coupling: Annotated[str | None, _option("Ising: J in S = Σ J s s' + Σ h s. Given like --fugacity.")] = None
    field: Annotated[str | None, _option("Ising: h. The attribute diagonal has a file's i i h lines.")] = None
    temperature: Annotated[str | None, _option("Ising: T in the weight exp(S / T), or a list to scan.")] = None
    binary: Annotated[bool, _option("Ising: s is 0 or 1, and not ±1.", "--binary")] = False
    minimise: Annotated[bool, _option("Ising: S is a cost, and the weight exp(-S / T).", "--minimise")] = False
    parameters: Annotated[Path | None, _option("A CSV of parameters by vertex or edge, as fit --out writes.")] = None
    pin: Annotated[list[str] | None, _option("LABEL=0 or LABEL=1; an edge is A,B. Repeatable.")] = None
    evidence: Annotated[Path | None, _option("A UAI evidence file, whose observations become pins.")] = None
    format: Annotated[str | None, _option("The file's format, where its name and content do not tell.")] = None
    header: Annotated[bool | None, _option("Whether a table has a header.", "--header/--no-header")] = None
    strict: Annotated[bool, _option("Refuse wrong counts and doubtful labels.", "--strict/--no-strict")] = True
    ends: Annotated[str | None, _option("An edge list's two columns of vertices, by name or number: 2,3.")] = None
    variable: Annotated[str | None, _option("Which matrix of a .mat or .npz file.")] = None

    def graphs(self) -> list["Graph"]:
        from jaxsample.graphs.readers import read_graphs

        if self.evidence:
            raise BadInput("--evidence goes with a file that holds a whole model, such as UAI: for a graph give --pin.")
        if re.match(r"[A-Za-z_]{2,}:", self.graph) and not Path(self.graph).exists():
            return _generated(self.graph)
        graphs = read_graphs(self.graph, **fields_of(self, "format", "header", "strict", "ends", "variable"))
        note_readings(graphs)
        return graphs

    def models(self) -> list["Model"]:
        """One for each graph and each choice of the values listed."""
        given = {name: getattr(self, name) for name in _PARAMETERS if getattr(self, name) is not None}
        listed = {name: values_of(flag(name), text) for name, text in given.items()}
        return self._from_whole_model(listed) if self._holds_model() else self._from_graphs(listed)

    def require_one(self, models: list["Model"], purpose: str) -> None:
        if len(models) != 1:
            cause = "the scan has" if models and scanned(models) else f"{self.graph} holds"
            raise BadInput(f"{purpose} one model, and {cause} {len(models):,}: give one graph, and one value of each.")

    def or_ising_at(self, **parameter: Any) -> "ModelOptions":
        """With this parameter, if Ising is asked for without a strength."""
        if self.coupling or self.edge_weight or self.parameters or self._holds_model():
            return self
        if self.temperature or self._switches():
            return replace(self, coupling="0")  # the only strength that those go with
        return replace(self, **parameter) if (self.model or "").lower() == "ising" else self

    def _switches(self) -> dict[str, bool]:
        return {name: True for name in _SWITCHES if getattr(self, name)}

    def _stored(self, graph: "Graph") -> dict[str, Any]:
        """What --parameters holds, as a model's arguments."""
        from jaxsample.fitting.tables import read_parameters

        stored = read_parameters(self.parameters, graph) if self.parameters else {}
        for name in stored.keys() - {*_PARAMETERS, *_SWITCHES}:
            known = ", ".join((*_PARAMETERS, *_SWITCHES))
            raise BadInput(f"{self.parameters} names the parameter {name!r:.60}, which is not known: use {known}.")
        for name in stored.keys() & _SWITCHES:
            if stored[name] not in (0, 1):
                raise BadInput(f"{self.parameters} has a wrong row for {name}: give it no vertex, and 0 or 1.")
            stored[name] = bool(stored[name])
        return stored

    def _from_graphs(self, listed: dict[str, Any]) -> list["Model"]:
        from jaxsample.models import MODELS, implied_model

        graphs = self.graphs()
        shared = self._stored(graphs[0]) | self._switches()
        given = (shared | listed).keys()
        kind = MODELS[one_of("model", (self.model or implied_model(given)).lower().replace("-", ""), list(MODELS))]
        takes = [*kind.parameter_rules, *kind.switches]
        for name in sorted(given - takes):
            raise BadInput(f"The model {kind.name} takes no {flag(name)}: it takes {', '.join(map(flag, takes))}.")
        choices = combinations(listed, len(graphs))
        models = [self._pinned(kind(graph, **shared | choice)) for graph in graphs for choice in choices]
        if ignored := [name for name in _weights(graphs) if [name] not in listed.values()]:
            note(f"the file has weights that this model ignores: {', '.join(map(repr, ignored))}")
        return models

    def _from_whole_model(self, listed: dict[str, Any]) -> list["Model"]:
        """The file decides the model and its form. Only a temperature, or fitted parameters, can be added."""
        options = ("model", *listed, "header", "ends", "variable")
        if extra := [name for name in options if name != "temperature" and getattr(self, name) is not None]:
            raise BadInput(f"{self.graph} holds a whole model: leave out {flag(extra[0])}.")
        model = self._read_model()
        note_readings([model.graph])
        changes = self._stored(model.graph) | self._switches()
        for name in changes.keys() & _SWITCHES:
            if changes.pop(name) != (name in model.form):
                where = flag(name) if getattr(self, name) else f"the row {name} of {self.parameters}"
                raise BadInput(f"{self.graph} states its own form, which {where} contradicts: leave that out.")
        return [self._pinned(_changed(model, changes | choice)) for choice in combinations(listed, 1)]

    def _read_model(self) -> "Model":
        from jaxsample.models.uai import UnusedEvidence, read_model

        with warnings.catch_warnings(action="ignore", category=UnusedEvidence):  # it is among the notes too
            return read_model(self.graph, self.evidence, strict=self.strict)

    def _holds_model(self) -> bool:
        """A .qubo or COO file is also a graph, for those who put another model on it."""
        from jaxsample.models.uai import model_format

        format = self.format if self.format not in (None, "coo") else model_format(self.graph)
        is_another = self.model or self.fugacity or self.coupling or self.edge_weight
        return format == "uai" or (format in ("qubo", "coo") and not is_another)

    def _pinned(self, model: "Model") -> "Model":
        if not self.pin:
            return model
        edges = model.site_kind == "edge"
        labels = model.graph.edge_index if edges else model.graph.vertex_index
        by_text = {",".join(map(str, label)) if edges else str(label): label for label in labels}  # type: ignore[call-overload]
        for pin in self.pin:
            text, _, spin = pin.rpartition("=")
            if spin not in ("0", "1") or text not in by_text:
                example = f"{next(iter(by_text), 'LABEL')}=1"
                remedy = f"give a site of the graph and 0 or 1 (spin -1 is 0), such as {example!r}"
                raise BadInput(f"--pin {pin!r} is not valid: {remedy}.")
            model = model.pin({by_text[text]: int(spin)})
        return model


def note_readings(graphs: Iterable["Graph"]) -> None:
    """Pass on what the readers had to say of these graphs."""
    for text in dict.fromkeys(text for graph in graphs for text in graph.notes):
        note(text)


def _weights(graphs: list["Graph"]) -> list[str]:
    """The names of the attributes, and last the diagonal if it holds anything."""
    names = {name for graph in graphs for name in (*graph.vertex_attributes, *graph.edge_attributes)}
    diagonals = [graph.vertex_attributes["diagonal"] for graph in graphs if "diagonal" in graph.vertex_attributes]
    return sorted(names - {"diagonal"}) + (["diagonal"] if any(each.any() for each in diagonals) else [])


def _changed(model: "Model", params: dict[str, Any]) -> "Model":
    """A temperature T takes a file's whole weight to the power 1 / T, and so its constant factor too."""
    changed = model.with_params(**params)
    if model.offset is None or "temperature" not in params:
        return changed
    offset = float(model.offset * model.params.get("temperature", 1.0) / changed.params["temperature"])
    return type(model)(model.graph, **changed.params, **changed.form, offset=offset).with_pins(model.pins)


def _generated(spec: str) -> list["Graph"]:
    from jaxsample.graphs import gnp, grid, lattice, random_regular, torus

    def cube(side: int, dimensions: int) -> "Graph":
        return lattice([whole_number("side", side)] * whole_number("dimensions", dimensions, 1, 64))

    makers: dict[str, Any] = {"gnp": gnp, "regular": random_regular, "grid": grid, "torus": torus, "lattice": cube}
    name, _, settings = spec.partition(":")
    make = makers[one_of("generator", name.lower(), list(makers))]
    signature = inspect.signature(make)
    try:
        pairs = [setting.split("=") for setting in settings.lower().split(",")]
        arguments = {key.strip(): int(value) if value.isdecimal() else float(value) for key, value in pairs}
        if len(arguments) < len(pairs):
            raise ValueError
        count = arguments.pop("count", 1)
        signature.bind(**arguments)
    except (TypeError, ValueError):
        known = ", ".join([*signature.parameters, "count"])
        hint = " The chance of an edge is d / n." * (make is gnp)
        raise BadInput(f"{spec!r} is not valid: {name} takes NAME=NUMBER, once each, for {known}.{hint}") from None
    count = whole_number("count", count, 1, MAX_MODELS)
    if "seed" not in signature.parameters:
        return [make(**arguments)] * count
    first = arguments.pop("seed", 0)
    if not isinstance(first, int):
        raise BadInput(f"{spec!r} is not valid: give its seed as a whole number, 0 or more.")
    return [make(**arguments, seed=first + index) for index in range(count)]


def describe(model: "Model") -> dict[str, Any]:
    """A model, for a JSON document."""
    params = {name: value if value.ndim == 0 else "varies" for name, value in model.params.items()}
    graph = model.graph
    about_graph = {"n": graph.n, "m": graph.m, "max_degree": graph.max_degree, "notes": graph.notes}
    return {"model": model.name, "parameters": params, **model.form, **about_graph}
