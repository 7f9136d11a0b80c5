"""Measures what Isobit pays for an input shape that it has not seen."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from bench.inputs import Array
from bench.ports import Sizes
from bench.runtimes import isobit_ports
from bench.table import milliseconds

# The first also pays for packing the weights. Sides are multiples of 32, as detectors need.
SIZES = [
    Sizes(height, width, tokens)
    for height, width, tokens in [
        (512, 512, 64),
        (320, 320, 8),
        (480, 640, 24),
        (352, 608, 16),
        (640, 640, 128),
        (256, 448, 40),
        (736, 736, 200),
        (640, 480, 96),
        (544, 960, 256),
        (416, 416, 48),
    ]
]
STEADY_RUNS = 7


@dataclass(frozen=True)
class Cost:
    shape: Sequence[int]
    first: float
    steady: float

    @property
    def extra(self) -> float:
        return self.first - self.steady


def measure(path: Path, threads: int) -> list[Cost]:
    """A cost for each of SIZES, on one loaded model. Empty if its sizes are fixed."""
    import isobit

    model = isobit.load(path, threads=threads)
    ports = isobit_ports(model)
    if not any(port.has_open_sides or port.has_open_tokens for port in ports):
        return []

    def timed(inputs: Sequence[Array]) -> float:
        start = time.perf_counter()
        model.run(inputs)
        return time.perf_counter() - start

    costs = []
    for sizes in SIZES:
        inputs = [port.content(sizes, seed=0) for port in ports]
        first = timed(inputs)
        steady = statistics.median(timed(inputs) for _ in range(STEADY_RUNS))
        costs.append(Cost(inputs[0].shape, first, steady))
    return costs


def report(costs: Sequence[Cost]) -> str:
    lines = [
        [
            "x".join(map(str, cost.shape)),
            milliseconds(cost.first),
            milliseconds(cost.steady),
            f"{cost.extra * 1e3:.2f}",
        ]
        for cost in costs
    ]
    lines[0][0] += " (packs the weights)"
    headers = ["shape", "first run", "steady run", "extra"]
    alignment = ["left", "right", "right", "right"]
    extras = [cost.extra * 1e3 for cost in costs[1:]]
    return (
        tabulate(lines, headers, "pipe", disable_numparse=True, colalign=alignment)
        + f"\n\nA new shape costs {statistics.median(extras):.2f} ms extra in the median,"
        f" and {max(extras):.2f} ms at most."
    )
