"""Formats the results at one thread count as Markdown."""

import statistics
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from bench.compare import Result, Row
from bench.machine import Peak
from bench.runtimes import ISOBIT, PACKAGES

TARGET_RATIO = 2
TARGET_SHARE_OF_PEAK = 0.8


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:#.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def _cell(result: Result | None) -> str:
    return "" if result is None else result.failure or milliseconds(result.seconds)


def _against_peak(row: Row, peaks: Mapping[str, Peak]) -> list[str]:
    """The share of the peak that Isobit reaches, and the time it aims for."""
    if not row.work or not row.ours:
        return ["", ""]
    floor = row.work.multiply_adds / peaks[row.work.precision].multiply_adds_per_second
    share = f"{floor / row.ours.seconds:.0%}"
    if not row.fastest_peer:
        return [share, ""]
    target = max(row.fastest_peer.seconds / TARGET_RATIO, floor / TARGET_SHARE_OF_PEAK)
    return [share, milliseconds(target)]


def table(rows: Sequence[Row], peaks: Mapping[str, Peak]) -> str:
    runtimes = [name for name in (ISOBIT, *PACKAGES) if any(row.best(name) for row in rows)]
    lines = []
    for row in rows:
        peer = row.fastest_peer
        lines.append(
            [
                row.model,
                *(_cell(row.best(runtime)) for runtime in runtimes),
                f"{row.ratio:.2f}" if row.ratio else "",
                *_against_peak(row, peaks),
                f"{peer.contender.runtime} ({peer.contender.setting})" if peer else "",
            ]
        )
    headers = ["model", *runtimes, "ratio", "of peak", "target", "fastest peer"]
    alignment = ["left", *["right"] * (len(headers) - 2), "left"]
    return tabulate(lines, headers, "pipe", disable_numparse=True, colalign=alignment)


def agreement(rows: Sequence[Row]) -> str:
    """Each runtime's distance from the oracle, at its first setting."""

    def cell(row: Row, runtime: str) -> str:
        result = next((each for each in row.results if each.contender.runtime == runtime), None)
        if result is None:
            return ""
        error = "" if result.error is None else f"{result.error:.2g}"
        return f"{result.failure} {error}".strip()

    runtimes = [name for name in (ISOBIT, *PACKAGES) if any(cell(row, name) for row in rows)]
    lines = [
        [row.model, *(cell(row, name) for name in runtimes), f"{row.tolerance:.2g}"] for row in rows
    ]
    alignment = ["left", *["right"] * (len(runtimes) + 1)]
    headers = ["model", *runtimes, "allowed"]
    return tabulate(lines, headers, "pipe", disable_numparse=True, colalign=alignment)


def averages(rows: Sequence[Row]) -> str:
    ratios = [row.ratio for row in rows if row.ratio]
    if not ratios:
        return "No model ran on both Isobit and a peer."
    return (
        f"Ratio over {len(ratios)} of {len(rows)} models:"
        f" geometric mean {statistics.geometric_mean(ratios):.2f},"
        f" median {statistics.median(ratios):.2f}, lowest {min(ratios):.2f}."
    )


def failures(rows: Sequence[Row]) -> list[str]:
    """Why each contender without a time has none. Models that share a reason share a line."""
    models = defaultdict(set)
    for row in rows:
        for result in row.results:
            if result.failure:
                models[result.contender, result.failure, result.reason].add(row.model)
    return [
        f"- {contender.runtime} ({contender.setting}), {failure},"
        f" {', '.join(sorted(names)) if len(names) < 4 else f'{len(names)} models'}:"
        f" {textwrap.shorten(reason, 240)}"
        for (contender, failure, reason), names in models.items()
    ]
