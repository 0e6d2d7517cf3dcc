"""Measures masking: python -m tests.benchmarks.masking [FOLDER...]

It prints how many of the planted shapes are masked. For folders of real sessions, it lists all that is
masked in them, to be looked at, and what masking adds to the time of an export.
"""

import io
import sys
import tempfile
import time
from pathlib import Path

from session_browser.domain.messages import Action, ToolCall
from session_browser.export.formats import export
from session_browser.export.job import Choices
from session_browser.export.masking.mask import HOME
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import run_import
from session_browser.store import sessions
from session_browser.store.archive import Archive
from tests.export.building import exported, one_turn
from tests.export.shapes import SHAPES, planted


def is_masked(shape):
    command, output, secret = planted(shape)
    with tempfile.TemporaryDirectory() as scratch, Archive(Path(scratch, "archive.db")) as archive:
        one_turn(archive, parts=[ToolCall("Bash", result=output, action=Action.RUN, summary=command)])
        text = exported(archive, "md", masked=True).decode()
    return secret[:8] not in text and secret[-8:] not in text


def measure(archive):
    with archive.reading():
        uids = [session.uid for session in sessions.listing(everything=True)]
    for kind in ("md", "html", "json"):
        seconds, lines, found = {False: 0.0, True: 0.0}, 0, {}
        export(archive, uids[0], kind, io.BytesIO())  # loads the modules
        for uid in uids:
            for masked in seconds:
                start = time.perf_counter()
                report = export(archive, uid, kind, out := io.BytesIO(), Choices(masked))
                seconds[masked] += time.perf_counter() - start
            lines += out.getvalue().count(b"\n")
            found |= {each.value: each for each in report.findings if each.kind != HOME}
        print(
            f"{kind}: {lines:,} lines, {len(found)} values masked, "
            f"{seconds[False]:.2f} s plain, {seconds[True]:.2f} s masked"
        )
    for each in found.values():
        print(f"  {each.kind} ×{each.times}: {each.context!r} {each.value[:60]!r}")


def main():
    missed = [shape for shape in SHAPES if not is_masked(shape)]
    print(f"{len(SHAPES) - len(missed)} of {len(SHAPES)} shapes masked", *missed, sep="\n  ")
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, Archive(Path(scratch, "archive.db")) as archive:
            run_import(archive, discover(list(map(Path, sys.argv[1:]))))
            measure(archive)


if __name__ == "__main__":
    main()
