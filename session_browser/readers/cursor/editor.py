"""The editor's `state.vscdb`, in which a conversation is a composer and its messages are bubbles.

Only the conversations that changed are read again.
"""

import sqlite3
from collections.abc import Generator, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from session_browser.domain.messages import Action, Attachment, Effects, MessageKind, Tokens, json_text
from session_browser.domain.records import (
    Checkpoint,
    Problem,
    Record,
    Relation,
    Restart,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.contract import recently_written
from session_browser.readers.cursor.bubble_edits import BubbleEdits
from session_browser.readers.cursor.rows import CONVERSATION, MESSAGE, Rows, parse_json
from session_browser.readers.cursor.thread import Thread
from session_browser.readers.cursor.tools import holds_key, tool_call
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import (
    Json,
    as_count,
    as_list,
    as_milliseconds,
    as_object,
    as_text,
    as_time,
    digest,
)
from session_browser.readers.vscode import path_of

_PERSON, _AGENT = 1, 2
_SUMMARY_MARK = 22
_CLOSELY_WATCHED, _SMALL_BYTES = 10, 2**26
_RECORDS_PER_COMMIT = 2000


class Composer:
    def __init__(self, path: Path, rows: Rows, session: str) -> None:
        self._path, self._rows, self._session = path, rows, session
        self._thread = Thread(session)
        self._model: str | None = None

    def records(self, known_workspace: str | None = None) -> Iterator[Record]:
        """A draft, which has no messages, gives none."""
        if not (row := self._rows.row(CONVERSATION + self._session)):
            return
        try:
            data = parse_json(row[1])
        except ValueError as error:
            data = {"fullConversationHeadersOnly": None}
            yield self._problem(row[0], error)
        edits = BubbleEdits(self._rows, data)
        begun = False
        for name, number, bubble in self._bubbles(data):
            if not begun:
                begun = True
                yield self._header(data, as_object(bubble), known_workspace)
            if isinstance(bubble, dict):
                yield from self._bubble(name, bubble, edits)
                continue
            yield self._problem(number, "not a message")
            raw = bubble.decode(errors="replace")
            shown = "A damaged message, left out because it may hold a key" if holds_key(raw) else raw
            yield from self._thread.note(shown, MessageKind.UNRECOGNISED)
        if begun:
            chosen = as_text(as_object(data.get("modelConfig")).get("modelName"))
            yield SessionRecord(self._session, model=self._model or chosen)
            if data.get("todos"):
                yield from self._thread.plan(data["todos"])
            latest = as_object(as_object(data.get("latestConversationSummary")).get("summary"))
            if summary := as_text(latest.get("summary")):
                yield from self._thread.summarise(summary)

    def _problem(self, number: int, cause: object) -> Problem:
        message = f"this row of conversation {self._session} cannot be read: {cause}"
        return Problem(str(self._path), number, message, self._session)

    def _bubbles(self, data: Json) -> Iterator[tuple[str, int, Json | bytes]]:
        """Each with its id and row number. One that is no message stays bytes."""
        if inline := as_list(data.get("conversation")):  # the first versions had no rows for them
            yield from ((str(index), 0, each) for index, each in enumerate(inline) if isinstance(each, dict))
            return
        headers = data.get("fullConversationHeadersOnly")
        if isinstance(headers, list):  # rows that it does not list are of a path that was abandoned
            names = [as_text(as_object(header).get("bubbleId")) or "" for header in headers]
        else:
            names = self._rows.message_ids(self._session)
        for name in dict.fromkeys(names):
            if row := self._rows.row(f"{MESSAGE}{self._session}:{name}"):
                try:
                    bubble = parse_json(row[1])
                except ValueError:
                    bubble = {}
                yield name, row[0], bubble if bubble.get("type") in (_PERSON, _AGENT) else row[1]

    def _header(self, data: Json, first: Json, known_workspace: str | None) -> SessionRecord:
        header = self._rows.headers.get(self._session, {})
        both = data | header
        parent = as_text(as_object(both.get("subagentInfo")).get("parentComposerId"))
        workspace = (
            self._rows.named_workspace(both.get("workspaceIdentifier"))
            or next(filter(None, map(path_of, as_list(first.get("workspaceUris")))), None)
            or self._rows.named_workspace(self._rows.headers.get(parent or "", {}).get("workspaceIdentifier"))
            or known_workspace
            or self._rows.workspaces.get(parent or self._session)
        )
        return SessionRecord(
            self._session,
            title=as_text(both.get("name")) or None,
            workspace=workspace,
            parent=parent,
            relation=Relation.SUBAGENT if parent else None,
            archived=both.get("isArchived") is True,
            created=as_milliseconds(data.get("createdAt")),
            updated=as_milliseconds(data.get("lastUpdatedAt")),
        )

    def _bubble(self, name: str, bubble: Json, edits: BubbleEdits) -> Iterator[Record]:
        thread, text = self._thread, json_text(bubble.get("text"))
        thread.time = as_time(bubble.get("createdAt")) or as_milliseconds(bubble.get("createdAt"))
        self._model = as_text(as_object(bubble.get("modelInfo")).get("modelName")) or self._model
        if bubble.get("type") == _PERSON:
            images = [Attachment("image") for _ in as_list(bubble.get("images"))]
            if bubble.get("isSimulatedMsg") and thread.turn:
                yield from thread.note(text)
            elif text.strip() or images:
                # A duplicate has the same times, or in older versions, which have none, the same ids.
                identity = (
                    digest((text, thread.time)).hex() if thread.time else name if len(name) > 30 else None
                )
                yield from thread.prompt(text, *images, identity=identity)
        elif bubble.get("capabilityType") == _SUMMARY_MARK:
            yield from thread.summarise(text)
        else:
            for thought in as_list(bubble.get("allThinkingBlocks")) or [bubble.get("thinking")]:
                yield from thread.think(as_text(thought) or as_text(as_object(thought).get("text")))
            yield from thread.say(text)
            if (tool := as_object(bubble.get("toolFormerData"))).get("name"):
                yield from self._call(as_text(bubble.get("bubbleId")) or name, tool, edits)
            yield from thread.note(json_text(as_object(bubble.get("errorDetails")).get("message")))
        counts = as_object(bubble.get("tokenCount"))
        tokens = Tokens(as_count(counts.get("inputTokens")), as_count(counts.get("outputTokens")))
        if tokens != Tokens():
            yield UsageRecord(self._session, name, thread.turn, tokens, self._model, thread.time)

    def _call(self, bubble: str, tool: Json, edits: BubbleEdits) -> Iterator[Record]:
        asked, used, result = (decoded_arguments(tool.get(name)) for name in ("rawArgs", "params", "result"))
        refused = tool.get("userDecision") == "rejected" or as_object(result).get("rejected") is True
        status, error = tool.get("status"), None
        if refused or status in ("error", "cancelled"):
            cause = decoded_arguments(tool.get("error"))
            cause = as_object(cause).get("clientVisibleErrorMessage") or as_text(cause)
            error = json_text(cause) or (
                "Refused" if refused else "Failed" if status == "error" else "Cancelled"
            )
        outcome = (result or "") if status == "completed" and error is None else None
        call = tool_call(tool["name"], asked or used, outcome, error, refused=refused)
        changes, child = [], None
        if call.action is Action.EDIT and outcome is not None:
            changes = edits.of(bubble, call, as_object(used), as_object(result))
            call = call if changes else replace(call, result=None)  # so that a revert warns of it
        elif call.action is Action.AGENT:
            child = as_text(as_object(tool.get("additionalData")).get("subagentComposerId"))
            child = child or as_text(as_object(result).get("agentId"))
            call = replace(call, effects=Effects.NONE) if child else call
        yield from self._thread.call(call, changes, child)


def has_tables(tables: dict[str, set[str]]) -> bool:
    return tables.get("cursorDiskKV", set()) >= {"key", "value"}


def is_busy(path: Path) -> bool:
    """A large database is looked through for rows changed in place only once Cursor has paused."""
    files = filter(Path.exists, (path, path.with_name(f"{path.name}-wal")))
    return path.stat().st_size > _SMALL_BYTES and any(map(recently_written, files))


class _Mark(Struct, array_like=True):
    """A conversation as it was last read."""

    placement: bytes = b""  # saving a row gives it a new number
    contents: bytes = b""  # this also shows a row changed in place
    turns: list[str] = []
    workspace: str | None = None
    problems: int = 0


class Database:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._rows = path, Rows(path, connection)

    def conversation(self, session: str) -> list[Record]:
        return list(Composer(self._path, self._rows, session).records())

    def changed(self, cursor: bytes | None) -> Generator[Record, None, bytes | None]:
        """Returns the next cursor."""
        try:
            marks = msgspec.msgpack.decode(cursor, type=dict[str, _Mark]) if cursor else {}
        except msgspec.DecodeError:
            marks = {}
            yield Restart()
        conversations = self._rows.conversations()
        placements = {name: (*own, *self._rows.placement(name)) for name, own in conversations.items()}
        newest_first = sorted(placements, key=lambda name: -max(placements[name][0], placements[name][-1]))
        marks = {name: mark for name, mark in marks.items() if name in conversations}
        pending, mended, watched = 0, False, _CLOSELY_WATCHED if is_busy(self._path) else len(placements)
        for rank, name in enumerate(newest_first):
            header = self._rows.headers.get(name, {})
            placement = digest((placements[name], header.get("name"), header.get("isArchived")))
            old = marks.get(name, _Mark())
            if old.placement == placement and (rank >= watched or old.contents == self._contents(name)):
                continue
            if pending >= _RECORDS_PER_COMMIT:
                pending = 0
                yield Checkpoint(msgspec.msgpack.encode(marks))
            mark = marks[name] = _Mark(placement, self._contents(name), [], old.workspace)
            for record in Composer(self._path, self._rows, name).records(old.workspace):
                pending += 1
                yield _noted(record, mark)
            # Editing a prompt, or going back to a checkpoint, removes all that came after it.
            yield from (TurnRecord(name, key, abandoned=True) for key in old.turns if key not in mark.turns)
            mended |= mark.problems < old.problems
        return None if mended else msgspec.msgpack.encode(marks)  # only a whole reading clears a problem

    def _contents(self, name: str) -> bytes:
        return digest((self._rows.row(CONVERSATION + name), self._rows.checksums(name)))


def _noted(record: Record, mark: _Mark) -> Record:
    if isinstance(record, TurnRecord):
        mark.turns.append(record.key)
        record.abandoned = False
    elif isinstance(record, SessionRecord):
        mark.workspace = record.workspace or mark.workspace
    mark.problems += isinstance(record, Problem)
    return record
