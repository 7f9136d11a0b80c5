"""Starts the `isobit` command, a native program that the wheel carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "isobit", ["isobit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
