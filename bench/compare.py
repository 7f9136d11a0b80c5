"""Checks, then times, every contender on one model."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from bench.check import Checker
from bench.runtimes import ISOBIT, OURS, Contender, Work
from bench.worker import RefusedError, Worker


@dataclass
class Result:
    contender: Contender
    rounds: list[float] = field(default_factory=list)
    # "refused" or "wrong" if the contender has no time, and why.
    failure: str = ""
    reason: str = ""
    # Its distance from the oracle, if it ran.
    error: float | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)


@dataclass
class Row:
    model: str
    threads: int
    results: list[Result]
    work: Work | None = None
    tolerance: float = 0

    def best(self, runtime: str) -> Result | None:
        """The runtime's fastest setting, or else its first failure."""
        results = [result for result in self.results if result.contender.runtime == runtime]
        return _fastest(results) or next(iter(results), None)

    @property
    def ours(self) -> Result | None:
        return _fastest([each for each in self.results if each.contender.runtime == ISOBIT])

    @property
    def fastest_peer(self) -> Result | None:
        return _fastest([each for each in self.results if each.contender.runtime != ISOBIT])

    @property
    def ratio(self) -> float | None:
        ours, peer = self.ours, self.fastest_peer
        return peer.seconds / ours.seconds if ours and peer else None


def _fastest(results: Sequence[Result]) -> Result | None:
    timed = (result for result in results if not result.failure)
    return min(timed, key=lambda result: result.seconds, default=None)


def compare(
    name: str,
    peers: Sequence[Contender],
    checker: Checker,
    *,
    threads: int,
    rounds: int,
    seconds: float,
) -> Row:
    """With no rounds, it only checks."""
    row = Row(
        name,
        threads,
        [Result(contender) for contender in (OURS, *peers)],
        tolerance=checker.tolerance,
    )
    with ExitStack() as stack:
        entrants = []
        for result in row.results:
            worker = stack.enter_context(closing(Worker()))
            try:
                work = worker.open(result.contender, replace(checker.job, threads=threads))
                outputs = worker.outputs()
                result.error = checker.error(outputs)
                result.reason = checker.fault(outputs, work is not None and work.exact)
            except RefusedError as error:
                result.failure, result.reason = "refused", str(error)
                continue
            row.work = row.work or work
            if result.reason:
                result.failure = "wrong"
            else:
                entrants.append((result, worker))

        for _ in range(rounds):
            for result, worker in entrants:
                result.rounds.append(worker.time(seconds))
            # So that no one always runs first.
            entrants = entrants[1:] + entrants[:1]
    return row
