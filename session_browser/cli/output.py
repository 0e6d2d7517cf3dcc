"""Results go to standard output and everything else to standard error. Text is made harmless on the way."""

import json
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from session_browser.domain.text import moment, printable, visible

DONE, FAILED, USAGE, REFUSED = 0, 1, 2, 3


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr)
    except OSError:  # a remark that nobody reads must not cost the result
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Keep a broken stream from failing again, as it would when the interpreter flushes it on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(text: str) -> None:
    note(f"warning: {text}")


def emit_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def emit_bytes(data: bytes) -> None:
    """Exact bytes for a file or a pipe; for a terminal, text that cannot control it."""
    if sys.stdout.isatty():
        sys.stdout.write(visible(data.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(data)


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def local_time(milliseconds: int | None) -> str:
    try:
        return "unknown" if milliseconds is None else f"{moment(milliseconds).astimezone():%Y-%m-%d %H:%M}"
    except (OverflowError, ValueError, OSError):  # beyond what the platform's calendar holds
        return "unknown"


def confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    note("Nothing was changed.")
    return False
