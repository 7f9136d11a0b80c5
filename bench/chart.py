"""Draws each model's ratio as a bar, with a panel for each thread count."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench.compare import Row
from bench.machine import count_threads
from bench.runtimes import ISOBIT
from bench.table import milliseconds

AHEAD, BEHIND, MUTED = "#2a6fb0", "#c8553d", "#666666"


def _label(row: Row) -> str:
    if row.ours and row.fastest_peer:
        ours, peer = row.ours.seconds, row.fastest_peer
        return (
            f"{row.ratio:.2f}\N{MULTIPLICATION SIGN}   {milliseconds(ours)} ms,"
            f" {peer.contender.runtime} {milliseconds(peer.seconds)}"
        )
    result = row.best(ISOBIT)
    return f"Isobit: {result.failure}" if result and result.failure else "no peer ran it"


def _draw_panel(axes: Any, rows: Sequence[Row], widest: float) -> None:
    ratios = [row.ratio or 0 for row in rows]
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]
    axes.barh(range(len(rows)), ratios, height=0.65, color=colours)
    for position, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        axes.annotate(
            _label(row),
            (max(ratio, 1), position),
            xytext=(4, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
            color="black" if ratio else MUTED,
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [row.model for row in rows], fontsize=8)
    axes.set(xlim=(0, widest * 1.9), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("fastest peer's time / Isobit's (higher is better)", fontsize=9)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def draw(by_threads: Mapping[int, Sequence[Row]], caption: str, path: Path) -> None:
    widest = max(max(row.ratio or 1, 1) for rows in by_threads.values() for row in rows)
    count = max(len(rows) for rows in by_threads.values())
    # A dollar sign in a file's name is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((4 + 4.8 * len(by_threads), 1.5 + 0.28 * count), layout="constrained")
        (panels,) = figure.subplots(1, len(by_threads), sharey=True, squeeze=False)
        for axes, (threads, rows) in zip(panels, by_threads.items(), strict=True):
            _draw_panel(axes, rows, widest)
            axes.set_title(count_threads(threads), fontsize=11, loc="left")
        figure.supxlabel(caption, fontsize=8, color=MUTED)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=130)
