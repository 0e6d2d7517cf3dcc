"""Reads Copilot's sessions in each layout that it has had.

The files beside a log may be written before or after its events. The first versions kept each session as one
JSON document, which is read as the events it would be now.
"""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record, Restart
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.copilot_cli import backups, calls, layout
from session_browser.readers.copilot_cli.backups import Backups
from session_browser.readers.copilot_cli.edits import TOOLS
from session_browser.readers.copilot_cli.parser import Parser
from session_browser.readers.copilot_cli.replay import Added
from session_browser.readers.copilot_cli.state import State, is_event
from session_browser.readers.documents import head, likely_session, read_json
from session_browser.readers.json_lines import Line, first_objects
from session_browser.readers.log import read_log
from session_browser.readers.values import Json, as_list, as_object, as_text

_OPENING = re.compile(rb'\s*\{\s*(?:"\w+"\s*:\s*"[^"]*"\s*,\s*)+"(?:chatMessages|timeline)"\s*:\s*\[')
_SESSION = re.compile(rb'"sessionId"\s*:\s*"([^"]+)"')
_INJECTED = re.compile(r"\A<current_datetime>[^<]*</current_datetime>\s*|\s*<reminder>[^<]*</reminder>\s*\Z")
_EDITED = re.compile(r"Created file |File .* updated with changes")
_SPEECH = {"user": "user.message", "copilot": "assistant.message"}
_ABANDONED_SECONDS = 3600
_INDEX = f"{backups.FOLDER}/{backups.INDEX}"
_COPIES = f"{backups.FOLDER}/{backups.COPIES}"
_BESIDE = (layout.WORKSPACE, layout.DATABASE, f"{layout.DATABASE}-wal", _INDEX)
_REMOTE_LOGS = f".vscode-server*/data/User/workspaceStorage/*/GitHub.copilot-chat/{layout.TRANSCRIPTS}"


def old_history_session(path: Path) -> str | None:
    """None unless the file is such a document."""
    if (start := head(path, 4096)).lstrip().removeprefix(b"{").lstrip().startswith(b'"chatMessages"'):
        return as_text(likely_session(path).get("sessionId"))  # its keys were sorted
    opening = _OPENING.match(start)
    found = _SESSION.search(opening[0]) if opening and b'"startTime"' in opening[0] else None
    return found[1].decode(errors="replace") if found else None


def read_old_history(path: Path) -> Iterator[Record]:
    try:
        document = as_object(read_json(path)[0])
    except SourceError:
        if not recently_written(path):
            raise
        document = {}
    if (session := as_text(document.get("sessionId"))) and not layout.is_superseded(path, session):
        parser = Parser(path, None)
        start = {"sessionId": session, "selectedModel": document.get("selectedModel")}
        # The model's messages have no times and show no outcomes, so they come second.
        events = [*_shown(as_list(document.get("timeline")))]
        if all(event["type"] != "user.message" for event in events):
            events = [*_sent(as_list(document.get("chatMessages")))]
        for number, event in enumerate([{"type": "session.start", "data": start}, *events]):
            event["id"] = as_text(event.get("id")) or f"entry-{number}"
            yield from parser.feed(event, Line(0, 0, msgspec.json.encode(event.get("entry"))))
    yield Checkpoint()


def _shown(timeline: list[object]) -> Iterator[Json]:
    for entry in map(as_object, timeline):
        event = {"id": entry.get("id"), "timestamp": entry.get("timestamp")}
        call = {"toolCallId": entry.get("callId"), "toolName": entry.get("name")}
        call["arguments"] = entry.get("arguments")
        match entry.get("type"):
            case "user" | "copilot" as speaker:
                yield event | {"type": _SPEECH[speaker], "data": {"content": entry.get("text")}}
            case "tool_call_requested":
                yield event | {"type": "tool.execution_start", "data": call}
            case "tool_call_completed":
                result = as_object(entry.get("result"))
                call["result"] = {"content": result.get("log"), "detailedContent": result.get("log")}
                call["success"] = result.get("type") == "success"
                yield event | {"type": "tool.execution_complete", "data": call}
            case "info" | "error":
                yield event | {"type": "session.info", "data": {"message": entry.get("text")}}
            case _:
                yield event | {"type": "unknown", "entry": entry}


def _sent(messages: list[object]) -> Iterator[Json]:
    for message in map(as_object, messages):
        content = message.get("content")
        match message.get("role"):
            case "user":
                typed = _INJECTED.sub("", content) if isinstance(content, str) else content
                yield {"type": "user.message", "data": {"content": typed}}
            case "assistant":
                requests = [
                    as_object(call.get("function")) | {"toolCallId": call.get("id")}
                    for call in map(as_object, as_list(message.get("tool_calls")))
                ]
                yield {"type": "assistant.message", "data": {"content": content, "toolRequests": requests}}
            case "tool":
                outcome = {"toolCallId": message.get("tool_call_id"), "result": {"content": content}}
                outcome["success"] = True if _EDITED.match(as_text(content) or "") else None
                yield {"type": "tool.execution_complete", "data": outcome}


class _Cursor(Struct):
    log: bytes | None = None
    ancestors: list[str] | None = None
    closed: dict[str, bytes] = {}  # for each user message of a past turn, the mark of the backups it had
    added: Added = set()
    missed: set[str] = set()
    database: str = ""
    reported: list[str] = []


def read_session_log(path: Path, stored: bytes | None) -> Iterator[Record]:
    try:
        cursor = msgspec.msgpack.decode(stored, type=_Cursor) if stored else _Cursor()
    except msgspec.DecodeError:
        cursor = _Cursor()
    backups = Backups()
    if folder := layout.own_folder(path):
        cursor.ancestors = layout.fork_ancestors(path) if cursor.ancestors is None else cursor.ancestors
        backups = Backups([folder, *(folder.parent / name for name in cursor.ancestors or ())])
    marks = backups.marks()
    # Only the present turn's calls are remembered, so news of an earlier turn's backups takes a fresh read.
    late = any(cursor.closed.get(event, mark) != mark for event, mark in marks.items())
    late = late or any(map(backups.has, cursor.missed))
    if stored is not None and (late or cursor.log is None):
        cursor = _Cursor(ancestors=cursor.ancestors, added=cursor.added)
        yield Restart()
    backups.missed = cursor.missed
    made: list[Parser] = []

    class Informed(Parser):
        def __init__(self, path: Path, state: State | None) -> None:
            super().__init__(path, state)
            self.backups, self.added, self.details = backups, cursor.added, layout.session_details(path)
            made.append(self)

    due = False  # a checkpoint waits for the next record, since the last must come after the closing ones
    for record in read_log(path, cursor.log, Informed):
        if due:
            yield Checkpoint(msgspec.msgpack.encode(cursor, order="deterministic"))
        if due := isinstance(record, Checkpoint):
            cursor.log = record.cursor
            cursor.closed |= {event: marks.get(event, b"") for event in made[0].closed}
            made[0].closed.clear()
            continue
        if isinstance(record, Restart):
            cursor.closed, cursor.database, cursor.reported = {}, "", []
        yield record
    yield from _closing(made[0], cursor, folder)
    yield Checkpoint(msgspec.msgpack.encode(cursor, order="deterministic"))


def _closing(parser: Parser, cursor: _Cursor, folder: Path | None) -> Iterator[Record]:
    session, _ = parser.place()
    if session is None:
        return
    yield from parser.introduction()
    # While a turn runs, the index may be behind its events. A client that was killed never ends its turn.
    if parser.state.resting or time.time() - parser.path.stat().st_mtime > _ABANDONED_SECONDS:
        yield from parser.backup_records()
    found: list[Record] = [*parser.backups.problems]
    database = folder / layout.DATABASE if folder else None
    if database and os.path.isfile(database) and (mark := sqlite.fingerprint(database)) != cursor.database:
        cursor.database = mark
        found += calls.todos_of_database(session, database)
    for record in found:
        if isinstance(record, Problem):
            if str(record) in cursor.reported:
                continue
            cursor.reported.append(str(record))
        yield record


class CopilotCliReader(Reader):
    agent = "copilot-cli"
    tools = TOOLS
    label = "GitHub Copilot CLI"
    version = 3
    tried = "1.0.102"

    def __init__(self) -> None:
        self._ancestors: dict[Path, list[str] | None] = {}  # finding a fork's takes a read of its whole copy

    def roots(self, home: Home) -> list[Path]:
        root = home.folder("COPILOT_HOME", ".copilot")
        older = filter(os.path.isdir, [root / layout.HISTORY])
        # VS Code's chat files hold more than its event logs, but a remote host has only the logs.
        return [root / layout.SESSIONS, *older, *sorted(home.path.glob(_REMOTE_LOGS))]

    def wants(self, path: Path) -> bool:
        if path.parent.name == layout.HISTORY:
            return path.suffix == ".json"
        if path.parent.parent.name == layout.SESSIONS:
            return path.name == layout.EVENTS
        remote = path.parent.match(f"GitHub.copilot-chat/{layout.TRANSCRIPTS}")
        return path.suffix == ".jsonl" and (path.parent.name == layout.SESSIONS or remote)

    def recognises(self, path: Path) -> bool:
        if old_history_session(path):
            return True
        start = head(path)
        likely = any(
            name in start for name in (b'"session.start"', b'"user.message"', b'"assistant.message"')
        )
        return likely and any(map(is_event, first_objects(path, 10)))

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if path.parent.name == layout.HISTORY or old_history_session(path):
            return read_old_history(path)
        if layout.is_superseded(path, path.stem):
            return iter([Checkpoint(cursor)])
        return read_session_log(path, cursor)

    def is_expected_empty(self, path: Path) -> bool:
        if path.parent.name == layout.HISTORY and recently_written(path):
            return True
        superseded = layout.is_superseded(path, old_history_session(path) or path.stem)
        return superseded or super().is_expected_empty(path)

    def affected_by(self, path: Path) -> list[Path]:
        for name in (*_BESIDE, f"{_COPIES}/*"):
            if path.match(f"{layout.SESSIONS}/*/{name}"):
                log = path.parents[name.count("/")] / layout.EVENTS
                return [log] if os.path.isfile(log) else []
        return super().affected_by(path)

    def fingerprint(self, path: Path) -> str:
        files = []
        if folder := layout.own_folder(path):
            files = [folder / name for name in (*_BESIDE, _COPIES)]
            if self._ancestors.get(path) is None and os.path.isfile(path):
                self._ancestors[path] = layout.fork_ancestors(path)
            files += [folder.parent / name / _INDEX for name in self._ancestors.get(path) or ()]
        return "/".join([super().fingerprint(path), *map(_mark, files)])

    def resume_command(self, session: str) -> list[str] | None:
        return ["copilot", f"--resume={session}"]


def _mark(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"
