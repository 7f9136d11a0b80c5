"""Times Isobit beside LiteRT, OpenVINO and ONNX Runtime on a folder of models.

Prints a table for each thread count and draws a chart. Exits with 1 if Isobit gives a wrong output.
"""

import argparse
import os
import re
import sys
from pathlib import Path

from bench import chart, machine, table
from bench.check import Checker
from bench.compare import Row, compare
from bench.runtimes import ISOBIT, PACKAGES, PEERS
from bench.worker import RefusedError

BUILD = Path(__file__).parent.parent / "build" / "release"


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        type=Path,
        default=os.environ.get("ISOBIT_MODELS") or None,
        help="searched for .tflite and .onnx files (default: $ISOBIT_MODELS)",
    )
    add("-k", "--filter", default="", metavar="REGEX", help="only models whose path matches")
    add(
        "-t",
        "--threads",
        type=lambda text: list(dict.fromkeys(map(_positive, text.split(",")))),
        default="1,2",
        metavar="N,N",
        help="thread counts (default: %(default)s)",
    )
    add("--peer", action="append", choices=PACKAGES, help="only this peer; may be repeated")
    add("--rounds", type=_positive, default=9, help="turns for each runtime (default: %(default)s)")
    add("--turn", type=_positive, default=150, metavar="MS", help="of each (default: %(default)s)")
    add("--quick", action="store_true", help="short for --rounds 3 --turn 40")
    add("--chart", type=Path, default=BUILD / "bench.png", help="default: build/release/bench.png")
    add("--peak-program", type=Path, default=BUILD / "bench/isobit_peak", help=argparse.SUPPRESS)
    return parser


def _find_models(folder: Path, pattern: str) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in PEERS and path.is_file())
    named = {str(path.relative_to(folder)): path for path in paths}
    return {name: path for name, path in named.items() if re.search(pattern, name)}


def _parse_arguments() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    if options.folder is None or not options.folder.is_dir():
        parser.error("give a folder of models, or set ISOBIT_MODELS to one")
    try:
        options.models = _find_models(options.folder, options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    if not options.models:
        parser.error(f"no .tflite or .onnx file in {options.folder} matches")
    if options.quick:
        options.rounds, options.turn = 3, 40
    return options


def _measure(options: argparse.Namespace) -> tuple[list[Row], list[str]]:
    """The rows, and a note on each model that could not be checked."""
    rows, unchecked = [], []
    for number, (name, path) in enumerate(options.models.items(), 1):
        print(f"[{number}/{len(options.models)}] {name}", file=sys.stderr)
        try:
            checker = Checker(path)
        except RefusedError as error:
            unchecked.append(
                f"- {name}: not timed, as no peer gives outputs to check against: {error}"
            )
            continue
        if checker.tolerance >= 1:
            unchecked.append(f"- {name}: too sensitive to rounding for the oracle to check")
        peers = [peer for peer in PEERS[path.suffix] if peer.runtime in (options.peer or PACKAGES)]
        schedule = {"rounds": options.rounds, "seconds": options.turn / 1000}
        rows += [
            compare(name, peers, checker, threads=threads, **schedule)
            for threads in options.threads
        ]
    return rows, unchecked


def main() -> int:
    options = _parse_arguments()
    # NumPy's own threads would spin in every worker as it starts.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    peaks = {count: machine.measure_peak(options.peak_program, count) for count in options.threads}
    description = machine.describe(peaks)
    rows, unchecked = _measure(options)

    print("\n".join(f"- {line}" for line in description))
    by_threads = {count: [row for row in rows if row.threads == count] for count in options.threads}
    if rows:
        for count, group in by_threads.items():
            heading = f"{machine.count_threads(count)}, median milliseconds:"
            print("", heading, "", table.table(group, peaks[count]), sep="\n")
            print("", table.averages(group), sep="\n")
        chart.draw(by_threads, "\n".join(description[:3]), options.chart)
        print(f"\nChart: {options.chart}")
    if notes := table.failures(rows) + unchecked:
        print("", *notes, sep="\n")
    ours = (row.best(ISOBIT) for row in rows)
    return int(not rows or any(result and result.failure == "wrong" for result in ours))


if __name__ == "__main__":
    sys.exit(main())
