"""Decides whether a runtime's outputs are right, before it is timed.

One-step differences compound through a quantised network, so on an input that leaves it undecided
two correct runtimes can be far apart. The check therefore picks an input on which the oracle and
the format's usual runtime agree, and allows twice their distance where they never do. A float model
has no such excuse, and is held much closer.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from bench.inputs import Array
from bench.ports import Sizes
from bench.runtimes import ORACLES, OUR_REFERENCE, PEERS, Contender, Job
from bench.worker import RefusedError, Worker

# As `distance` gives them. A constant output is at 1 or more.
AGREEMENT = 0.1
TOLERANCE = 0.5
FLOAT_TOLERANCE = 1e-3
SEEDS = range(8)


def distance(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest error of any output, relative to the spread of its expected values.

    Runtimes list outputs in different orders, so each is matched with the nearest of its size.
    """

    def between(got: Array, wanted: Array) -> float:
        if got.size != wanted.size:
            return np.inf
        got, wanted = (array.astype(np.float64).ravel() for array in (got, wanted))
        error = float(np.nan_to_num(np.linalg.norm(got - wanted), nan=np.inf))
        spread = float(np.linalg.norm(wanted - wanted.mean()) or np.linalg.norm(wanted))
        return error / (spread or 1.0)

    return max(min(between(got, wanted) for got in actual) for wanted in expected)


def _outputs(worker: Worker, contender: Contender, job: Job) -> list[Array]:
    worker.open(contender, job)
    return worker.outputs()


def _choose_oracle(worker: Worker, job: Job) -> Contender:
    *preferred, last = ORACLES[job.path.suffix]
    for oracle in preferred:
        with suppress(RefusedError):
            worker.open(oracle, job)
            return oracle
    return last


class Checker:
    """Holds an input of one model and its right outputs. Raises RefusedError if there are none."""

    def __init__(self, path: Path, sizes: Sizes | None = None) -> None:
        usual = PEERS[path.suffix][0]
        self._reference: list[Array] | None = None
        trials = []
        with closing(Worker()) as worker:
            self._oracle = _choose_oracle(worker, Job(path))
            for job in (Job(path, seed=seed, sizes=sizes or Sizes()) for seed in SEEDS):
                expected = _outputs(worker, self._oracle, job)
                traits = worker.traits()
                constant = all(len(np.unique(array)) == 1 < array.size for array in expected)
                gap = distance(_outputs(worker, usual, job), expected)
                trials.append((constant, gap, job, expected))
                if gap <= AGREEMENT and not constant:
                    break
        is_constant, gap, self.job, self._expected = min(trials, key=lambda trial: trial[:2])
        assert traits is not None
        self.has_open_tokens = traits.has_open_tokens
        # No further than halfway to a constant output, or the check could hardly fail.
        slack = min(2 * gap, (1 + gap) / 2) if gap < 1 else 2 * gap
        self.tolerance = max(TOLERANCE if traits.is_quantised else FLOAT_TOLERANCE, slack)
        self.is_blind = is_constant or self.tolerance >= 1

    def error(self, outputs: Sequence[Array]) -> float:
        return distance(outputs, self._expected)

    def fault(self, outputs: Sequence[Array], must_equal_reference: bool) -> str:
        """What is wrong with the outputs, if anything."""
        if must_equal_reference:
            if self._reference is None:
                with closing(Worker()) as worker:
                    self._reference = _outputs(worker, OUR_REFERENCE, self.job)
            if [each.tobytes() for each in outputs] != [each.tobytes() for each in self._reference]:
                return "differs from the reference device"
        error = self.error(outputs)
        if error > self.tolerance:
            oracle = f"{self._oracle.runtime} ({self._oracle.setting})"
            return f"relative error {error:.2g} against {oracle}"
        return ""
