"""A job that we and our peers each do, and how it is timed."""

import gc
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_SECONDS = 0.6  # spent on repeats of one contestant
_SLOW = 2.5  # a call that takes longer is not repeated
_GRID_HASTE = 4  # the grid has hundreds of jobs, so it spends this many times less on repeats


def difference(ours: Any, theirs: Any) -> float:
    """The largest difference between two answers, relative to the largest number in ours."""
    ours, theirs = (np.asarray(answer, float).ravel() for answer in (ours, theirs))
    return float(np.nanmax(abs(ours - theirs)) / np.nanmax(abs(ours)))


@dataclass(frozen=True)
class Job:
    """Each contestant is a function that does the whole job and returns its answer."""

    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    target: float | None = None  # the ratio to the fastest peer that we set out to reach
    tolerance: float = 1e-6  # a peer whose answer is further from ours is marked
    compare: Callable[[Any, Any], float] = difference
    note: Callable[[], str] | None = None  # such as peak memory; called after the timing
    cell: tuple[str, str, str] | None = None  # its table, row and column, if it is part of a grid


@dataclass(frozen=True)
class Rival:
    name: str
    seconds: float
    gap: float | None  # how far its answer is from ours, if that is past the tolerance


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float
    rivals: list[Rival]  # the fastest first
    target: float | None
    note: str | None
    cell: tuple[str, str, str] | None


def race(job: Job) -> Outcome:
    haste = _GRID_HASTE if job.cell else 1
    seconds, answer = timed(job.ours, haste)
    rivals = []
    for name, contestant in job.peers.items():
        theirs, their_answer = timed(contestant, haste)
        gap = job.compare(answer, their_answer)
        rivals.append(Rival(name, theirs, None if gap <= job.tolerance else gap))
    rivals.sort(key=lambda rival: rival.seconds)
    return Outcome(job.name, seconds, rivals, job.target, job.note and job.note(), job.cell)


def timed(contestant: Callable[[], Any], haste: float = 1) -> tuple[float, Any]:
    """The best warm time, and the answer."""
    time.sleep(0.15)  # the last contestant's threads may still be spinning
    gc.collect()
    warnings.simplefilter("ignore")  # peers change the filters as they are imported
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < _SECONDS / haste and len(times) < 2000):
        start = time.perf_counter()
        answer = contestant()
        times.append(time.perf_counter() - start)
        if times[0] > 3 * _SLOW or (len(times) > 1 and times[-1] > _SLOW):
            break
    return min(times), answer
