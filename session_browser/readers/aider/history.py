"""Makes a session of each run."""

import hashlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import MessageRecord, Record, SessionRecord
from session_browser.git.repository import Repository
from session_browser.readers.aider.exchange import MODEL, ExchangeReader, masked
from session_browser.readers.aider.lines import Piece, Voice
from session_browser.readers.aider.state import Run, State

NAME = ".aider.chat.history.md"


class History:
    def __init__(self, path: Path, state: State) -> None:
        folder = path.parent.resolve()
        self._state = state
        self._git = Repository.find(folder) if os.path.exists(folder / ".git") else None
        # The file does not name its project. It lies at the project's root unless it was moved.
        self._workspace = str(folder) if path.name == NAME or os.path.exists(folder / ".git") else None
        self._place = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]

    def records(self, pieces: list[Piece]) -> Iterator[Record]:
        first = pieces[0]
        if first.voice is Voice.HEADER or self._state.run is None:
            self._state.run = self._new_run(first.text if first.voice is Voice.HEADER else "undated")
        run = self._state.run
        if first.voice is not Voice.INPUT:
            run.banner = [masked(piece.text) for piece in pieces if piece.voice is not Voice.HEADER]
            run.model = next((found[1] for line in run.banner if (found := MODEL.match(line))), None)
            run.commits_dirty_files = not any("--no-dirty-commits" in line for line in run.banner)
            return
        if not run.inputs:
            workspace = self._workspace and os.fsencode(self._workspace).decode(errors="replace")
            yield SessionRecord(run.session, workspace=workspace, model=run.model, created=run.started)
            if banner := "\n".join(run.banner).strip():
                yield MessageRecord(run.session, "banner", None, "system", MessageKind.NOTICE, [Text(banner)])
            run.banner = []
        run.inputs += 1
        yield from ExchangeReader(run, self._git).records(pieces)

    def _new_run(self, stamp: str) -> Run:
        seen = self._state.headers[stamp] = self._state.headers.get(stamp, 0) + 1
        name = re.sub("[-:]", "", stamp).replace(" ", "-") + (f".{seen}" if seen > 1 else "")
        return Run(f"{name}-{self._place}", _local_time(stamp))


def _local_time(stamp: str) -> int | None:
    try:
        return max(0, round(datetime.fromisoformat(stamp).timestamp() * 1000)) or None
    except (ValueError, OverflowError, OSError):
        return None
