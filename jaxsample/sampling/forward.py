"""Running chains forward for a set time."""

import numpy as np

from jaxsample.sampling.block import Block
from jaxsample.sampling.engine import Engine
from jaxsample.sampling.groups import Group
from jaxsample.sampling.ledger import UNSTARTED, Ledger


def clock_of(ledger: Ledger, group: Group) -> np.ndarray:
    """The time that each word of a group has reached."""
    return ledger.clock[group.leader]


def resume(ledger: Ledger, block: Block) -> None:
    reached = int(clock_of(ledger, block.group)[block.words[0]])
    if reached == UNSTARTED:
        block.start()
    else:
        block.start(ledger.read(block), reached)


def words_by_value(group: Group, values: np.ndarray, due: np.ndarray) -> list[tuple[Group, np.ndarray]]:
    """The words that are due, those with equal values together."""
    return [(group, np.flatnonzero(due & (values == value))) for value in np.unique(values[due])]


def run_forward(engine: Engine, ledger: Ledger, until: int, stage: str = "sampling") -> None:
    """Bring every chain of the engine's models to time `until`, from its state in the ledger or else from all 0."""

    def task(block: Block) -> None:
        def commit(last: bool = False) -> None:
            with ledger.commit(block, block.finished(last)):
                pass

        resume(ledger, block)
        block.advance_to(until, ledger.pauses(commit))
        commit(last=True)

    behind = []
    for group in engine.groups:  # even a run of length 0 finalises its start
        clock = clock_of(ledger, group)
        behind += words_by_value(group, clock, (clock < until) | ~ledger.committed(group.leader))
    jobs = engine.jobs(ledger.mine(behind), until)
    left = [until - max(int(clock_of(ledger, job.group)[job.words[0]]), 0) for job in jobs]
    engine.progress.begin(stage, sum(engine.work(job) * length for job, length in zip(jobs, left, strict=True)))
    engine.run(task, jobs)
    ledger.share()
