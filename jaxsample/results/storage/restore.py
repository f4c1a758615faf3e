"""Results from their stored form, which record.py writes."""

from typing import Any

import numpy as np

from jaxsample.arrays import read_only
from jaxsample.graphs import Graph
from jaxsample.graphs.graph import MAX_VERTICES
from jaxsample.models import MODELS, Model
from jaxsample.packing import words_for
from jaxsample.results import Batch, Guarantee, Ladder, Samples, Trace
from jaxsample.results.storage.first_guarantees import first_guarantee
from jaxsample.results.storage.heap import fetch
from jaxsample.results.storage.labels import decode_labels


def restore(content: dict[str, Any], words: np.ndarray, heap: np.ndarray) -> Samples | Batch:
    """`words` is site × word. Parts that do not fit together raise Python's own errors."""
    reader = _Restorer(heap, content["graphs"])
    results, done = [], 0
    for stored in content["results"]:
        end = done + stored["summed_out"]["shape"][0]
        results.append(reader.samples(stored, words[done:end]))
        done = end
    if done != len(words):
        raise ValueError(f"words for {len(words):,} sites, and models with {done:,}")
    return Batch(results) if content["batch"] else results[0]


class _Restorer:
    def __init__(self, heap: np.ndarray, graphs: list[dict[str, Any]]) -> None:
        self.heap = read_only(np.asarray(heap))
        self.graphs = [self.graph(stored) for stored in graphs]

    def array(self, reference: dict[str, Any]) -> np.ndarray:
        return fetch(self.heap, reference)

    def named(self, references: dict[str, Any]) -> dict[str, Any]:
        return {name: self.array(reference) for name, reference in references.items()}

    def graph(self, stored: dict[str, Any]) -> Graph:
        n, edges, labels = stored["n"], self.array(stored["edges"]), decode_labels(stored["labels"])
        if len(labels) != n or n > MAX_VERTICES or edges.shape[1:] != (2,) or ((edges < 0) | (edges >= n)).any():
            raise ValueError("a graph whose edges or labels do not fit its vertices")
        attributes = self.named(stored["vertex_attributes"]), self.named(stored["edge_attributes"])
        return Graph(n, edges, labels, *attributes, tuple(stored["notes"]))

    def model(self, stored: dict[str, Any]) -> Model:
        offset = {} if stored["offset"] is None else {"offset": stored["offset"]}
        arguments = self.named(stored["params"]) | offset | stored.get("form", {})
        model = MODELS[stored["kind"]](self.graphs[stored["graph"]], **arguments)
        return model if stored["pins"] is None else model.with_pins(self.array(stored["pins"]))

    def samples(self, stored: dict[str, Any], words: np.ndarray) -> Samples:
        model, chains, guarantee = self.model(stored["model"]), stored["chains"], stored["guarantee"]
        if words.shape != (model.n_sites, words_for(chains)) or words.dtype != np.uint32:
            raise ValueError(f"words of shape {words.shape} for {chains} chains of {model!r}")
        high, low = stored["key"]
        return Samples(
            model=model,
            words=words,
            chains=chains,
            guarantee=Guarantee(**guarantee) if "route" in guarantee else first_guarantee(**guarantee),
            key=(high, low),
            summed_out=self.array(stored["summed_out"]),
            dynamics=stored["dynamics"],
            degree_threshold=stored["degree_threshold"],
            time=stored["time"],
            trace=stored["trace"] and self.trace(stored["trace"], chains),
            ladder=stored["ladder"] and self.ladder(stored["ladder"]),
            pins=self.array(stored["pins"]) if "pins" in stored else None,
        )

    def trace(self, stored: dict[str, Any], chains: int) -> Trace:
        return Trace(
            chains=chains,
            draws=stored["draws"],
            thin=stored["thin"],
            observables=self.named(stored["observables"]),
            ones=self.array(stored["ones"]),
            words=stored["words"] and self.array(stored["words"]),
        )

    def ladder(self, stored: dict[str, Any]) -> Ladder:
        return Ladder(
            scales=self.array(stored["scales"]),
            rungs=tuple(self.samples(rung, self.array(rung["words"])) for rung in stored["rungs"]),
            swap_rates=self.array(stored["swap_rates"]),
            round_trips=self.array(stored["round_trips"]),
        )
