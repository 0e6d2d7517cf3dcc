"""The `blame` command."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, Argument, command, with_archive
from session_browser.domain.text import one_line

if TYPE_CHECKING:
    from session_browser.store.archive import Archive


@command(
    "blame",
    "Show which session and turn wrote each line of a file.",
    Argument("file", metavar="FILE", help="a file on this machine"),
    JSON,
)
@with_archive
def blame(archive: Archive, options: Namespace) -> int:
    from session_browser.diff.lines import split
    from session_browser.history.blame import blame as blame_file

    result = blame_file(archive, Path(os.path.expanduser(options.file)))
    if options.json:
        output.emit_json(
            [
                {"line": number, "session_id": by and by.session.uid, "turn": by and by.turn.number}
                for number, by in enumerate(result.authors, start=1)
            ]
        )
        return output.DONE
    names = [f"{by.session.uid[:8]} turn {by.turn.number}" if by else "" for by in result.authors]
    width = max(map(len, names), default=0)
    digits = len(str(len(names)))
    for number, (name, line) in enumerate(zip(names, split(result.data), strict=True), start=1):
        text = line.decode(errors="replace").rstrip("\r\n")
        output.say(f"{name:<{width}} {number:>{digits}}  {text}")
    output.say(
        "\nSessions that touched this file" if result.touches else "\nNo recorded session touched this file."
    )
    for session, touches in result.sessions:
        output.say(f"  {session.uid[:8]}  {one_line(session.title, 70)}")
        for number, title in sorted({(touch.turn.number, touch.turn.title or "") for touch in touches}):
            output.say(f"    turn {number}: {one_line(title, 70)}")
    return output.DONE
