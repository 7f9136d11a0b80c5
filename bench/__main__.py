"""Times Isobit beside LiteRT, OpenVINO and ONNX Runtime on a folder of models.

Prints a table for each thread count and draws a chart. Exits with 1 if Isobit gives a wrong output.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import chart, machine, new_shapes, table
from bench.check import Checker
from bench.compare import Row, compare
from bench.ports import Sizes
from bench.runtimes import ISOBIT, PACKAGES, PEERS
from bench.worker import RefusedError

BUILD = Path(__file__).parent.parent / "build" / "release"


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _positives(text: str) -> list[int]:
    return list(dict.fromkeys(map(_positive, text.split(","))))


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
        type=_positives,
        default="1,2",
        metavar="N,N",
        help="thread counts (default: %(default)s)",
    )
    add(
        "--tokens",
        type=_positives,
        default="16,128,384",
        metavar="N,N",
        help="sequence lengths, where a model leaves that open (default: %(default)s)",
    )
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--check", action="store_true", help="only check the outputs, and time nothing")
    instead("--new-shapes", action="store_true", help="only time what an unseen shape costs Isobit")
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


def _cases(name: str, path: Path, lengths: Sequence[int]) -> Iterator[tuple[str, Checker]]:
    """One for each length if the model takes a sequence of tokens, or else just one."""
    for tokens in lengths:
        checker = Checker(path, Sizes(tokens=tokens))
        if not checker.has_open_tokens:
            yield name, checker
            return
        yield f"{name}, {tokens} tokens", checker


def _measure(options: argparse.Namespace) -> tuple[list[Row], list[str]]:
    """The rows, and a note on each model that could not be checked."""
    rows, unchecked = [], []
    schedule = {"rounds": options.rounds, "seconds": options.turn / 1000}
    for number, (file, path) in enumerate(options.models.items(), 1):
        print(f"[{number}/{len(options.models)}] {file}", file=sys.stderr)
        peers = [peer for peer in PEERS[path.suffix] if peer.runtime in (options.peer or PACKAGES)]
        if options.check:
            peers = list({peer.runtime: peer for peer in reversed(peers)}.values())
        try:
            for name, checker in _cases(file, path, options.tokens):
                if checker.is_blind:
                    unchecked.append(
                        f"- {name}: the oracle cannot check it, as its outputs are constant or"
                        " too sensitive to rounding"
                    )
                rows += [
                    compare(name, peers, checker, threads=threads, **schedule)
                    for threads in options.threads
                ]
        except RefusedError as error:
            unchecked.append(f"- {file}: left out, as no peer gives outputs to check: {error}")
    return rows, unchecked


def _print_notes(rows: Sequence[Row], unchecked: list[str]) -> set[str]:
    """Returns the kinds of Isobit's failures."""
    if notes := table.failures(rows) + unchecked:
        print("", *notes, sep="\n")
    results = (result for row in rows for result in row.results)
    return {each.failure for each in results if each.contender.runtime == ISOBIT} - {""}


def _check(options: argparse.Namespace) -> bool:
    options.rounds, options.threads = 0, options.threads[-1:]
    rows, unchecked = _measure(options)
    if rows:
        print("Error against the oracle, relative to the spread of its outputs:\n")
        print(table.agreement(rows))
    return not _print_notes(rows, unchecked) and bool(rows)


def _time_new_shapes(options: argparse.Namespace) -> bool:
    import isobit

    measured = False
    for name, path in options.models.items():
        for threads in options.threads:
            try:
                costs = new_shapes.measure(path, threads)
            except isobit.Error as error:
                print(f"{name}: refused: {error}\n")
                break
            if not costs:
                break
            print(f"{name}, {machine.count_threads(threads)}, milliseconds:\n")
            print(new_shapes.report(costs), end="\n\n")
            measured = True
    if not measured:
        print("No model that ran leaves a picture's sides or a sequence's length open.")
    return measured


def _time(options: argparse.Namespace) -> bool:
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
    return "wrong" not in _print_notes(rows, unchecked) and bool(rows)


def main() -> int:
    options = _parse_arguments()
    # NumPy's own threads would spin in every worker as it starts.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    task = _check if options.check else _time_new_shapes if options.new_shapes else _time
    return 0 if task(options) else 1


if __name__ == "__main__":
    sys.exit(main())
