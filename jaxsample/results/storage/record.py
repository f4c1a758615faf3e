"""The one stored form of results, whatever the file: a JSON header, the packed words, and a heap of other arrays.

Files of every earlier VERSION must go on loading. To change a field's meaning, raise VERSION and keep the old reader.
"""

import json
import zlib
from importlib import metadata
from typing import Any

import numpy as np

from jaxsample import __version__
from jaxsample.graphs import Graph
from jaxsample.models import FREE, Model
from jaxsample.results import Batch, Ladder, Samples, Trace
from jaxsample.results.storage.blocks import checksum, stacked_words
from jaxsample.results.storage.heap import Heap
from jaxsample.results.storage.labels import LabelEncoder

FORMAT = "jaxsample results"
VERSION = 2  # the newest. Results that version 1 can hold are written as that, for older readers.


def versions() -> dict[str, str]:
    return {"jaxsample": __version__, "jax": metadata.version("jax"), "numpy": np.__version__}


def compact_json(document: Any) -> bytes:
    text = json.dumps(document, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=lambda x: x.item())
    return text.encode(errors="surrogatepass")  # a label may be a file name that is not valid Unicode


class StoredResults:
    """`header` is bytes. `words` (word × site, the models end to end) and `heap` are made as they are written."""

    def __init__(self, results: Samples | Batch) -> None:
        self.batch = isinstance(results, Batch)
        self.results: tuple[Samples, ...] = results if isinstance(results, Batch) else (results,)
        self.chains = self.results[0].chains if self.results else 0
        standard = all(each.model.is_standard and each.pins is None for each in self.results)
        self.version = 1 if standard else VERSION
        self.labels = LabelEncoder()
        self._heap = Heap()
        self._graphs: dict[Graph, int] = {}
        content = {"batch": self.batch, "results": [self._samples(each) for each in self.results]}
        content["graphs"] = [self._graph(graph) for graph in self._graphs]
        self.words = stacked_words([each.words for each in self.results], self.chains)
        self.heap = self._heap.blocks()
        checksums = {
            "content": zlib.crc32(compact_json(content)),
            "words": checksum(values for _, values in self.words.pieces()),
            "heap": checksum(values for _, values in self.heap.pieces()),
        }
        about = {"format": FORMAT, "version": self.version, "written_by": versions()}
        self.header = compact_json(about | {"crc32": checksums, "content": content})

    def _samples(self, samples: Samples) -> dict[str, Any]:
        return {
            "model": self._model(samples.model),
            "chains": samples.chains,
            "guarantee": samples.guarantee.as_dict(),
            "key": samples.key,
            "time": samples.time,
            "dynamics": samples.dynamics,
            "degree_threshold": samples.degree_threshold,
            "summed_out": self._heap.add(samples.summed_out),
            "trace": None if samples.trace is None else self._trace(samples.trace),
            "ladder": None if samples.ladder is None else self._ladder(samples.ladder),
            **({} if samples.pins is None else {"pins": self._heap.add(samples.pins)}),
        }

    def _model(self, model: Model) -> dict[str, Any]:
        return {
            "kind": model.name,
            "graph": self._graphs.setdefault(model.graph, len(self._graphs)),
            "params": self._named(model.params),
            "offset": model.offset,
            "pins": self._heap.add(model.pins) if (model.pins != FREE).any() else None,
            **({"form": model.form} if model.form else {}),
        }

    def _graph(self, graph: Graph) -> dict[str, Any]:
        return {
            "n": graph.n,
            "edges": self._heap.add(graph.edges),
            "labels": self.labels.encode(graph.labels),
            "vertex_attributes": self._named(graph.vertex_attributes),
            "edge_attributes": self._named(graph.edge_attributes),
            "notes": graph.notes,
        }

    def _trace(self, trace: Trace) -> dict[str, Any]:
        return {
            "draws": trace.draws,
            "thin": trace.thin,
            "observables": self._named(trace.observables),
            "ones": self._heap.add(trace.ones),
            "words": None if trace.words is None else self._heap.add(trace.words),
        }

    def _ladder(self, ladder: Ladder) -> dict[str, Any]:
        return {
            "scales": self._heap.add(ladder.scales),
            "swap_rates": self._heap.add(ladder.swap_rates),
            "round_trips": self._heap.add(ladder.round_trips),
            "rungs": [self._samples(rung) | {"words": self._heap.add(rung.words)} for rung in ladder.rungs],
        }

    def _named(self, arrays: Any) -> dict[str, Any]:
        return {str(name): self._heap.add(values) for name, values in arrays.items()}
