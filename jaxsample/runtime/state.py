"""All that a run has got so far. Blocks commit to it, hosts share it, and a checkpoint is a copy of it."""

import itertools
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsample.arrays import offsets
from jaxsample.dynamics import Dynamics, Snapshot
from jaxsample.errors import Remedy, TooLarge
from jaxsample.memory import host_memory
from jaxsample.models import Model
from jaxsample.packing import chain_mask, words_for
from jaxsample.runtime.block import Block, Pause
from jaxsample.runtime.checkpoint import RunStore
from jaxsample.runtime.groups import Group, Piece
from jaxsample.runtime.hosts import receive_from, waiting_for_hosts

UNSTARTED = -1


class RunState:
    """Arrays over the models or the sites of a batch, with the words of the chains on their second axis.

    `words` holds the states, and `clock` the time that each word of each model has reached. With `only`, just those
    models get rows of sites. A pilot has a state of its own, in a section of the run's store.
    """

    def __init__(
        self,
        models: Sequence[Model],
        chains: int,
        dynamics: Dynamics,
        store: RunStore | None = None,
        *,
        only: Sequence[int] | None = None,
        words_file: Path | None = None,
        across_hosts: bool = False,
    ) -> None:
        self.chains, self.width, self.store = chains, words_for(chains), store or RunStore()
        sites = np.array([model.n_sites for model in models], np.int64)
        self.site_start = offsets(sites if only is None else sites * np.isin(np.arange(len(models)), only))
        self.words_file = words_file
        self.hosts = jax.process_count() if across_hosts else 1
        self._shared: list[tuple[np.ndarray, bool]] = []  # each array, and whether it is over sites
        self._bytes = 0
        # Each commit raises a word's version. It comes first, so that `share` sends it last.
        self._version = self.per_model("version", np.int32)
        self.words = self.per_site("words", np.uint32, file=words_file)
        self.clock = self.per_model("clock", np.int32, fill=UNSTARTED)
        self._extras = {}
        for name, extra in dynamics.extras.items():
            allocate = self.per_site if extra.per_site else self.per_model
            self._extras[name] = allocate(name, extra.dtype, (extra.depth(dynamics.copies),))
        self._site_extras = {name for name, extra in dynamics.extras.items() if extra.per_site}
        self.mask = chain_mask(chains)

    def per_model(self, name: str, dtype: Any, more_axes: tuple[int, ...] = (), fill: float = 0) -> np.ndarray:
        array = self._allocate(name, (len(self.site_start) - 1, self.width, *more_axes), dtype, fill)
        self._shared.append((array, False))
        return array

    def per_site(self, name: str, dtype: Any, more_axes: tuple[int, ...] = (), file: Path | None = None) -> np.ndarray:
        shape = (int(self.site_start[-1]), self.width, *more_axes)
        if file is None:
            array = self._allocate(name, shape, dtype, 0)
        else:
            array = _on_disk(file, shape, dtype)
            if (saved := self.store.get(name)) is not None:
                array[...] = saved
            self.store.put(name, array)
        self._shared.append((array, True))
        return array

    def _allocate(self, name: str, shape: tuple[int, ...], dtype: Any, fill: float) -> np.ndarray:
        self._bytes += np.dtype(dtype).itemsize * math.prod(shape)
        if self._bytes > host_memory():
            raise TooLarge(
                f"The results need {self._bytes / 1e9:,.1f} GB, and the host has {host_memory() / 1e9:,.1f} GB. "
                "Ask for fewer chains or draws. Samples, though not draws, can stream to a folder with ",
                Remedy("out"),
                ".",
            )
        return self.store.array(name, np.full(shape, fill, dtype) if fill else np.zeros(shape, dtype))

    def sites_of(self, position: int) -> slice:
        return slice(*self.site_start[position : position + 2])

    def runs(self, group: Group, chosen: np.ndarray) -> list[tuple[slice, slice]]:
        """The sites of the chosen members, in the group and in the state, with neighbours joined."""
        members = np.flatnonzero(chosen)
        breaks = np.flatnonzero((np.diff(members) > 1) | (np.diff(group.positions[members]) > 1)) + 1
        inside, outside = group.plan.site_start, self.site_start
        return [
            (
                slice(inside[first], inside[last + 1]),
                slice(outside[group.positions[first]], outside[group.positions[last] + 1]),
            )
            for first, last in (run[[0, -1]] for run in np.split(members, breaks) if len(run))
        ]

    def snapshot(self, position: int) -> Snapshot:
        """One model's chains, as views."""
        sites, model = self.sites_of(position), slice(position, position + 1)
        extras = {name: array[sites if name in self._site_extras else model] for name, array in self._extras.items()}
        return Snapshot(int(self.clock[position, 0]), self.words[sites], extras)

    def put(self, position: int, snapshot: Snapshot, at: slice = slice(None)) -> None:
        """Start a model's chains in the words `at`, as every host does alike. A start has extras only for sites.

        Words that have started stay as they are: a checkpoint or another host may hold some of them and not the rest.
        """
        sites, mask, unstarted = self.sites_of(position), self.mask[at], self.clock[position, at] == UNSTARTED
        with self.store.writing():
            np.bitwise_and(snapshot.words, mask, out=self.words[sites, at], where=unstarted)
            for name, copies in snapshot.extras.items():
                np.bitwise_and(copies, mask[:, None], out=self._extras[name][sites, at], where=unstarted[:, None])
            self.clock[position, at][unstarted] = snapshot.time

    def read(self, block: Block, array: np.ndarray) -> np.ndarray:
        """A block's part of an array over sites."""
        part = np.zeros((block.group.plan.site_start[-1], len(block.words), *array.shape[2:]), array.dtype)
        for inside, outside in self.runs(block.group, block.group.wanted):
            part[inside] = array[outside, columns(block.words)]
        return part

    def write(self, block: Block, array: np.ndarray, part: np.ndarray, chosen: np.ndarray) -> None:
        """The reverse of `read`, for the chosen members."""
        for inside, outside in self.runs(block.group, chosen):
            array[outside, columns(block.words)] = part[inside]

    def resume(self, block: Block) -> None:
        """Start a block's chains where they were committed."""
        reached = int(self.clock[block.group.leader, block.words[0]])
        if reached == UNSTARTED:
            return block.start()
        index = np.ix_(block.group.positions, block.words)
        extras = {
            name: self.read(block, array) if name in self._site_extras else array[index]
            for name, array in self._extras.items()
        }
        return block.start(Snapshot(reached, self.read(block, self.words), extras))

    def resume_intervals(self, block: Block, upper: np.ndarray, time: int) -> None:
        block.start_intervals(time, np.stack([self.read(block, self.words), self.read(block, upper)], axis=1))

    def pauses(self, commit: Callable[[], None]) -> Pause | None:
        """For `Block.advance_to`: calls `commit` as often as the checkpoint needs, and when the run is cancelled."""
        checkpoint, last = self.store.checkpoint, time.monotonic()
        if checkpoint is None:
            return None

        def pause(cancelled: bool) -> None:
            nonlocal last
            if cancelled or time.monotonic() - last >= checkpoint.period:
                commit()
                last = time.monotonic()

        return pause

    @contextmanager
    def commit(
        self,
        block: Block,
        words: np.ndarray,
        extras: Mapping[str, np.ndarray] | None = None,
        chosen: np.ndarray | None = None,
    ) -> Iterator[Any]:
        """Store a block's states, together with what the body stores at the model × word index that it is given."""
        chosen = block.group.wanted if chosen is None else chosen
        index = np.ix_(block.group.positions[chosen], block.words)
        spare_chains_at_0 = self.mask[block.words]
        with self.store.writing():
            self.write(block, self.words, words & spare_chains_at_0 if ~spare_chains_at_0[-1] else words, chosen)
            for name, part in (extras or {}).items():
                array = self._extras[name]
                unpadded = part[..., : array.shape[2]]
                if name in self._site_extras:
                    self.write(block, array, unpadded & spare_chains_at_0[:, None], chosen)
                else:
                    array[index] = unpadded[: len(chosen)][chosen]
            self.clock[index] = block.time
            self._version[index] += 1
            yield index

    def commit_chains(self, block: Block, last: bool = False) -> None:
        extras = block.extras()
        with self.commit(block, block.finished(last), extras):
            pass

    @contextmanager
    def commit_intervals(self, block: Block, upper: np.ndarray, chosen: np.ndarray | None = None) -> Iterator[Any]:
        """`commit` for intervals under way: the lower bounds are the states, and the upper ones go into `upper`."""
        bounds, chosen = block.bounds(), block.group.wanted if chosen is None else chosen
        with self.commit(block, bounds[:, 0], chosen=chosen) as index:
            self.write(block, upper, bounds[:, 1], chosen)
            yield index

    def commit_word(self, position: int, word: int, words: np.ndarray) -> None:
        """Store one word of perfect samples that the host has drawn."""
        with self.store.writing():
            self.words[self.sites_of(position), word] = words & self.mask[word]
            self.clock[position, word] = 0
            self._version[position, word] += 1

    def own_range(self, total: int) -> tuple[int, int]:
        """Where this host's even share of so many equal jobs begins and ends."""
        host = jax.process_index() if self.hosts > 1 else 0
        return total * host // self.hosts, total * (host + 1) // self.hosts

    def forget(self, positions: np.ndarray) -> None:
        """Make these models unstarted, and newer than any that another host's checkpoint holds."""
        self.clock[positions] = UNSTARTED
        self._version[positions] += 1

    def committed(self, position: int) -> np.ndarray:
        """Which words of a model a block has run and finalised."""
        return self._version[position] > 0

    def own_share(self, pieces: Sequence[Piece]) -> Iterator[Piece]:
        """This host's even share of the words."""
        first, end = self.own_range(sum(len(piece.words) for piece in pieces))
        for piece in pieces:
            yield piece._replace(words=piece.words[max(first, 0) : max(end, 0)])
            first, end = first - len(piece.words), end - len(piece.words)

    def share(self) -> None:
        """Bring every host up to the newest commit of each word."""
        if self.hosts == 1:
            return
        from jax.experimental import multihost_utils

        versions = waiting_for_hosts(multihost_utils.process_allgather, self._version)
        newest = np.where(versions.max(axis=0) > versions.min(axis=0), versions.argmax(axis=0), -1)
        for host in np.unique(newest[newest >= 0]).tolist():
            receive_from(host, self._slices(newest == host))

    def _slices(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Views of all that the arrays hold for a mask over model × word."""
        rectangles = [
            (models, words)
            for models in _runs(chosen)
            for words in _runs(chosen[models.start])
            if chosen[models.start, words.start]
        ]
        views = []
        # The versions go last, so that a run interrupted in between shares these words again when it resumes.
        for array, over_sites in reversed(self._shared):
            for models, words in rectangles:
                sites = slice(self.site_start[models.start], self.site_start[models.stop])
                views.append(array[sites if over_sites else models, words])
        return views


def _runs(values: np.ndarray) -> list[slice]:
    """The runs of equal entries along the first axis."""
    changes = (values[1:] != values[:-1]).any(axis=tuple(range(1, values.ndim)))
    return [slice(*ends) for ends in itertools.pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(values)])]


def columns(words: np.ndarray) -> Any:
    """Sorted word numbers as a slice where they can be, which NumPy copies much faster."""
    return slice(words[0], words[-1] + 1) if words[-1] - words[0] == len(words) - 1 else words


def _on_disk(file: Path, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size, free = np.dtype(dtype).itemsize * math.prod(shape), shutil.disk_usage(file.parent).free
    if size > free:
        raise TooLarge(f"The samples need {size / 1e9:,.1f} GB, and {file.parent} has {free / 1e9:,.1f} GB free.")
    # Word by word, so that each block is one stretch of the file.
    array = np.lib.format.open_memmap(file, "w+", dtype, shape, fortran_order=True)
    if hasattr(os, "posix_fallocate"):  # a sparse file would crash the run if the disk filled later
        with file.open("r+b") as opened:
            os.posix_fallocate(opened.fileno(), 0, file.stat().st_size)
    return array
