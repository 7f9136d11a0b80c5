"""Runs one contender in a process of its own.

No runtime then sees another's threads, affinity or heap, and a crash costs one cell of the table.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import numpy as np

from bench.inputs import Array
from bench.runtimes import Contender, Job, Session, Traits, Work

# Calls are timed in batches at least this long, so that reading the clock does not count.
SHORTEST_SAMPLE = 100e-6
FEWEST_SAMPLES = 3
QUIET_WINDOW = 0.01
LONGEST_SPIN = 5.0

T = TypeVar("T")


class RefusedError(Exception):
    """The runtime could not load or run the model."""


class Worker:
    def __init__(self) -> None:
        self._process = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), initializer=_silence_logs
        )

    def open(self, contender: Contender, job: Job) -> Work | None:
        return self._call(_open, contender, job)

    def traits(self) -> Traits | None:
        return self._call(_traits)

    def outputs(self) -> list[Array]:
        return self._call(_outputs)

    def time(self, seconds: float) -> float:
        """The median time of a call, over about `seconds` of running."""
        return self._call(_time, seconds)

    def close(self) -> None:
        self._process.shutdown()

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            return self._process.submit(_then_rest, function, *arguments).result()
        except BrokenProcessPool:
            raise RefusedError("crashed") from None


# The rest runs in the worker's process.

_session: Session


def _silence_logs() -> None:
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)


def _then_rest(function: Callable[..., T], *arguments: Any) -> T:
    """Returns only when the runtime's threads have stopped spinning."""
    try:
        result = function(*arguments)
    except ImportError:
        raise
    except Exception as error:  # Each runtime has exception types of its own.
        raise RefusedError(" ".join(str(error).split())) from None
    deadline = time.monotonic() + LONGEST_SPIN
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(QUIET_WINDOW)
        if time.process_time() - before < QUIET_WINDOW / 10:
            return result
    raise RuntimeError(f"a runtime's threads were still busy {LONGEST_SPIN} s after its last call")


def _open(contender: Contender, job: Job) -> Work | None:
    global _session
    _session = contender.open(job)
    return _session.work


def _traits() -> Traits | None:
    return _session.traits


def _outputs() -> list[Array]:
    return [np.array(output) for output in _session.outputs()]


def _samples(batch: int, seconds: float) -> list[float]:
    run, calls, clock = _session.run, range(batch), time.perf_counter
    samples: list[float] = []
    deadline = clock() + seconds
    while len(samples) < FEWEST_SAMPLES or clock() < deadline:
        start = clock()
        for _ in calls:
            run()
        samples.append((clock() - start) / batch)
    return samples


def _time(seconds: float) -> float:
    warm_up = _samples(1, seconds / 5)
    batch = int(SHORTEST_SAMPLE / min(warm_up)) + 1
    return statistics.median(_samples(batch, seconds))
