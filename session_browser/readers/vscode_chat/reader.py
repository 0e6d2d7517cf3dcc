"""Tells a chat's two forms apart: one document, or a log of changes to it."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.documents import head
from session_browser.readers.vscode_chat import change_log, document, layout
from session_browser.readers.vscode_chat.calls import TOOLS

_ENTRY = re.compile(rb'^[ \t]*\{ *"(?:kind" *: *\d+ *, *"[vki]"|k" *: *\[)', re.M)
_OPENING = re.compile(
    rb'\s*\{\s*"(?:version|re(?:quest|spond)erUsername|initialLocation|requests|sessionId|creationDate)"'
)
_REQUESTS = re.compile(rb'"requests"\s*:\s*\[')
_SIGNS = re.compile(rb'"(?:re(?:quest|spond)erUsername|initialLocation|creationDate|variableData)"\s*:')


class VsCodeChatReader(Reader):
    agent = "vscode-chat"
    label = "VS Code chat"
    version = 2
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return layout.roots(home)

    def enters(self, root: Path, folder: Path) -> bool:
        return layout.enters(root, folder)

    def watched(self, root: Path) -> list[Path]:
        return layout.watched(root)

    def wants(self, path: Path) -> bool:
        return layout.is_chat(path) and not layout.is_superseded(path)

    def recognises(self, path: Path) -> bool:
        start = head(path)
        shaped = _ENTRY.match(start.lstrip()) or (_OPENING.match(start) and _REQUESTS.search(start))
        return bool(shaped and _SIGNS.search(start))

    def affected_by(self, path: Path) -> list[Path]:
        return layout.chats_of_state(path) or super().affected_by(path)

    def is_expected_empty(self, path: Path) -> bool:
        # The editor saves every chat that was opened, used or not.
        return path.stat().st_size == 0 or (
            layout.is_chat(path) and (recently_written(path) or self.recognises(path))
        )

    def fingerprint(self, path: Path) -> str:
        # Half an indented document can end with a whole line.
        unsettled = path.suffix != ".jsonl" and recently_written(path)
        return f"{super().fingerprint(path)}{'~' * unsettled}:{_stamp(path).hex()}"

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if layout.is_chat(path) and layout.is_superseded(path):
            yield from change_log.read(path.with_suffix(".jsonl"), None)
            return
        if not _ENTRY.search(head(path)):
            yield from document.read(path, cursor)
            return
        # File contents are saved later than the edits they explain, so new ones mean reading it all again.
        stamp = _stamp(path)
        position = cursor.removeprefix(stamp) if cursor and cursor.startswith(stamp) else None
        if cursor and position is None:
            yield Restart()
        for record in change_log.read(path, position):
            yield (
                Checkpoint(stamp + record.cursor)
                if isinstance(record, Checkpoint) and record.cursor
                else record
            )


def _stamp(path: Path) -> bytes:
    return hashlib.sha256(layout.surroundings(path).encode()).digest()[:8]
