"""What the numbers were measured on."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import isobit
from bench.runtimes import PACKAGES


@dataclass(frozen=True)
class Peak:
    multiply_adds_per_second: float
    instruction_set: str


# By thread count, then by precision.
Peaks = dict[int, dict[str, Peak]]


def measure_peak(program: Path, threads: int) -> dict[str, Peak]:
    output = subprocess.check_output([program, str(threads)], text=True)
    lines = (line.split() for line in output.splitlines())
    return {precision: Peak(float(rate), name) for precision, rate, name in lines}


def processor() -> str:
    listing = subprocess.check_output(["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"})
    fields = dict(re.findall(r"^\s*(Model name|CPU family|Model):\s*(.+)$", listing, re.MULTILINE))
    name = fields.pop("Model name", platform.machine())
    details = "".join(f"{key.lower()} {value}, " for key, value in fields.items())
    return f"{name} ({details}{len(os.sched_getaffinity(0))} CPUs)"


def describe(peaks: Peaks) -> list[str]:
    cpu = next(device for device in isobit.devices() if device.name == "cpu")
    versions = [f"{name} {metadata.version(package)}" for name, package in PACKAGES.items()]
    lines = [
        f"Processor: {processor()}",
        f"Isobit {isobit.__version__}: {cpu.description}",
        f"Peers: {', '.join(versions)}, on Python {platform.python_version()}",
    ]
    for threads, by_precision in peaks.items():
        rates = (
            f"{precision} {peak.multiply_adds_per_second / 1e9:.0f} GMAC/s ({peak.instruction_set})"
            for precision, peak in by_precision.items()
        )
        lines.append(f"Peak, {count_threads(threads)}: {', '.join(rates)}")
    return lines


def count_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
