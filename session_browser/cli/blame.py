"""The `blame` command."""

import os
from argparse import Namespace
from pathlib import Path

from session_browser.cli import output
from session_browser.diff.lines import split
from session_browser.domain.text import one_line
from session_browser.revert.later_edits import blame
from session_browser.store.archive import Archive


def run(archive: Archive, options: Namespace) -> int:
    result = blame(archive, Path(os.path.expanduser(options.file)))
    if options.json:
        output.emit_json(
            [
                {"line": number, "session_id": by and by.session.uid, "turn": by and by.turn.number}
                for number, by in enumerate(result.authors, start=1)
            ]
        )
        return output.DONE
    names = [f"{by.session.uid[:8]} turn {by.turn.number}" if by else "" for by in result.authors]
    width, digits = max(map(len, names), default=0), len(str(len(names)))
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
