"""Reads a chat in either form: one JSON document, or a log of changes to it."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record, Restart
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.documents import head, read_bytes
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_list, as_object
from session_browser.readers.vscode_chat import change_log, layout
from session_browser.readers.vscode_chat.calls import TOOLS
from session_browser.readers.vscode_chat.messages import Chat, folder_named_in

_READ = b"document"  # without a cursor, a pause for a half-written file would count as losing every turn
_REQUESTS = re.compile(r'"requests"\s*:\s*\[')
_GAP = re.compile(r"[\s,]*")
_ENTRY = re.compile(rb'^[ \t]*\{ *"(?:kind" *: *\d+ *, *"[vki]"|k" *: *\[)', re.M)
_OPENING = re.compile(
    rb'\s*\{\s*"(?:version|re(?:quest|spond)erUsername|initialLocation|requests|sessionId|creationDate)"'
)
_REQUESTS_BYTES = re.compile(rb'"requests"\s*:\s*\[')
_SIGNS = re.compile(rb'"(?:re(?:quest|spond)erUsername|initialLocation|creationDate|variableData)"\s*:')


def read_document(path: Path, cursor: bytes | None) -> Iterator[Record]:
    data, damage = read_bytes(path), None
    try:
        saved = as_object(decode_json(data)[0])
    except ValueError as error:
        if not data or recently_written(path):
            yield Checkpoint(cursor)
            return
        text = data.decode(errors="replace")
        saved, line = _before_damage(text)
        if not saved:
            raise SourceError(f"is {error}") from None
        damage = Problem(str(path), line, f"{error}. The requests before this one were read")
    if not isinstance(saved.get("requests"), list):
        raise SourceError("has no list of requests")
    if cursor:
        yield Restart()
    chat, requests = Chat(path), as_list(saved["requests"])
    chat.editing.replay_without_timeline(requests)
    yield from chat.records(saved, 0, next(filter(None, map(folder_named_in, requests)), None))
    if damage:
        yield damage
    yield Checkpoint(_READ)


def _before_damage(text: str) -> tuple[Json, int]:
    """What precedes the first request that cannot be read, and the line on which that one starts."""
    if not (opening := _REQUESTS.search(text)):
        return {}, 1
    at, requests = opening.end(), []
    try:
        saved = as_object(decode_json(f"{text[:at]}]}}".encode())[0])
    except ValueError:
        saved = {}
    try:
        while gap := _GAP.match(text, at):
            at = gap.end()
            _, end = json.JSONDecoder(strict=False).raw_decode(text, at)
            requests.append(decode_json(text[at:end].encode())[0])
            at = end
    except (ValueError, RecursionError):
        pass
    return saved | {"requests": requests} if requests else {}, text.count("\n", 0, at) + 1


class VsCodeChatReader(Reader):
    agent = "vscode-chat"
    label = "VS Code chat"
    version = 3
    hides_forks = True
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
        shaped = _ENTRY.match(start.lstrip()) or (_OPENING.match(start) and _REQUESTS_BYTES.search(start))
        return bool(shaped and _SIGNS.search(start))

    def recognises_document(self, document: Json) -> bool:
        requests = document.get("requests")
        return (
            isinstance(requests, list)
            and _SIGNS.search(json.dumps([dict.fromkeys(document), requests[:1]]).encode()) is not None
        )

    def affected_by(self, path: Path) -> list[Path]:
        return layout.chats_of_state(path) or super().affected_by(path)

    def is_expected_empty(self, path: Path) -> bool:
        # The editor saves every chat that was opened, used or not.
        return path.stat().st_size == 0 or (
            layout.is_chat(path) and (recently_written(path) or self.recognises(path))
        )

    def fingerprint(self, path: Path) -> str:
        # Half an indented document can end with a whole line.
        may_be_half_saved = path.suffix != ".jsonl" and recently_written(path)
        return f"{super().fingerprint(path)}{'~' * may_be_half_saved}:{_stamp(path).hex()}"

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if layout.is_chat(path) and layout.is_superseded(path):
            yield from change_log.read_change_log(path.with_suffix(".jsonl"), None)
            return
        if not _ENTRY.search(head(path)):
            yield from read_document(path, cursor)
            return
        # File contents are saved later than the edits they explain, so new ones mean reading it all again.
        stamp = _stamp(path)
        position = cursor.removeprefix(stamp) if cursor and cursor.startswith(stamp) else None
        if cursor and position is None:
            yield Restart()
        for record in change_log.read_change_log(path, position):
            yield (
                Checkpoint(stamp + record.cursor)
                if isinstance(record, Checkpoint) and record.cursor
                else record
            )


def _stamp(path: Path) -> bytes:
    return hashlib.sha256(layout.surroundings(path).encode()).digest()[:8]
