"""GRAPH and the model options, as models."""

import inspect
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxsample.cli.output import tell
from jaxsample.errors import BadInput, one_of, whole_number

if TYPE_CHECKING:
    from jaxsample.graphs import Graph
    from jaxsample.models import Model

_MAX_GENERATED = 1_000_000


def _option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Graph and model")


@dataclass(frozen=True)
class Source:
    graph: Annotated[
        str,
        typer.Argument(
            help="A file, or a generator: gnp:n=10000,d=4,count=16, regular:n=100,d=3, grid:rows=8,columns=8, "
            "torus:rows=8. The random ones take seed=.",
            show_default=False,
        ),
    ]
    model: Annotated[str | None, _option("hardcore, ising or matchings. By default the parameters tell.")] = None
    fugacity: Annotated[str | None, _option("A number or an attribute's name. 1 by default.")] = None
    edge_weight: Annotated[str | None, _option("Ising: the weight of an edge whose ends agree, the paper's β.")] = None
    coupling: Annotated[str | None, _option("Ising: J in exp(Σ J s s' + Σ h s). A number or an attribute.")] = None
    field: Annotated[str | None, _option("Ising: h. A number or an attribute's name.")] = None
    parameters: Annotated[Path | None, _option("A CSV of parameters by vertex or edge, as fit --out writes.")] = None
    pin: Annotated[list[str] | None, _option("LABEL=0 or LABEL=1; an edge is A,B. Repeatable.")] = None
    format: Annotated[str | None, _option("The file's format, where its name and content do not tell.")] = None
    header: Annotated[bool | None, _option("Whether an edge list has a header.", "--header/--no-header")] = None
    strict: Annotated[bool, _option("Refuse wrong counts and doubtful labels.", "--strict/--no-strict")] = True

    def graphs(self) -> list["Graph"]:
        from jaxsample.graphs import read_graphs

        if self._is_uai():
            return [model.graph for model in self.models()]
        if re.match(r"[A-Za-z_]{2,}:", self.graph) and not Path(self.graph).exists():
            return _generated(self.graph)
        graphs = read_graphs(self.graph, self.format, header=self.header, strict=self.strict)
        for note in list(dict.fromkeys(note for graph in graphs for note in graph.notes))[:8]:
            tell(f"note: {note}")
        return graphs

    def models(self) -> list["Model"]:
        from jaxsample.models import MODELS, Ising
        from jaxsample.models.uai import read_model

        given = {name: getattr(self, name) for name in ("fugacity", "edge_weight", "coupling", "field")}
        params: dict[str, Any] = {name: _number_or_name(value) for name, value in given.items() if value is not None}
        if self._is_uai():
            if params or self.model or self.parameters:
                raise BadInput(f"{self.graph} holds a whole model: leave out --model and its parameters.")
            return [self._pinned(read_model(self.graph))]
        graphs = self.graphs()
        if self.parameters:
            from jaxsample.fitting.tables import read_parameters

            params = read_parameters(self.parameters, graphs[0]) | params
        implied = "ising" if params.keys() & Ising.parameter_rules else "hardcore"
        kind = MODELS[one_of("--model", (self.model or implied).lower().replace("-", ""), list(MODELS))]
        for name in params.keys() - kind.parameter_rules:
            known = ", ".join(f"--{each.replace('_', '-')}" for each in kind.parameter_rules)
            raise BadInput(f"The model {kind.name} takes no --{name.replace('_', '-')}: it takes {known}.")
        models = [self._pinned(kind(graph, **params)) for graph in graphs]
        attributes = {name for graph in graphs for name in (*graph.vertex_attributes, *graph.edge_attributes)}
        if ignored := sorted(attributes - {value for value in params.values() if isinstance(value, str)}):
            tell(f"note: the file has weights that this model ignores: {', '.join(map(repr, ignored))}")
        return models

    def or_ising_at(self, **parameter: Any) -> "Source":
        """With this parameter, if Ising is asked for without one."""
        given = self.coupling or self.edge_weight or self.parameters
        return replace(self, **parameter) if (self.model or "").lower() == "ising" and not given else self

    def _is_uai(self) -> bool:
        return self.format == "uai" if self.format else bool(re.search(r"\.uai(\.(gz|bz2|xz))?$", self.graph.lower()))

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


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        if re.fullmatch(r"[-+]?\d+,\d+", text):
            raise BadInput(f"{text!r} is not valid: give one number, with a point for decimals.") from None
        return text


def _generated(spec: str) -> list["Graph"]:
    from jaxsample.graphs import gnp, grid, random_regular, torus

    makers: dict[str, Any] = {"gnp": gnp, "regular": random_regular, "grid": grid, "torus": torus}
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
    count = whole_number("count", count, 1, _MAX_GENERATED)
    if "seed" not in signature.parameters:
        return [make(**arguments)] * count
    first = arguments.pop("seed", 0)
    return [make(**arguments, seed=first + index) for index in range(count)]


def describe(model: "Model") -> dict[str, Any]:
    """A model, for a JSON document."""
    params = {name: value if value.ndim == 0 else "varies" for name, value in model.params.items()}
    graph = model.graph
    return {"model": model.name, "parameters": params, "n": graph.n, "m": graph.m, "max_degree": graph.max_degree}
