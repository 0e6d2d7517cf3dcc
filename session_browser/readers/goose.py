"""Goose's sessions, which share one database."""

import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from session_browser.domain.annotations import Fact
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, change_between
from session_browser.domain.messages import (
    Action,
    MessageKind,
    json_text,
)
from session_browser.domain.records import (
    QUALIFIER,
    FactRecord,
    Record,
    Relation,
    SessionRecord,
    UsageRecord,
)
from session_browser.readers import documents, sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    exact_side,
    fragment,
)
from session_browser.readers.json_lines import decode_json
from session_browser.readers.thread import Call, Thread, parts_of, text_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import (
    SHAPE_ERRORS,
    Json,
    as_count,
    as_list,
    as_milliseconds,
    as_object,
    as_text,
    as_time,
    digest,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "analyze read_image",
        Action.SEARCH: "tree",
        Action.EDIT: "edit write developer__edit developer__write",
        Action.RUN: "shell developer__shell",
        Action.AGENT: "delegate",
        Action.PLAN: "todo__todo_write",
        Action.OTHER: "load load_skill",
    }
)
_SESSIONS = (
    "SELECT *, (SELECT count(*) || ' ' || max(id) || ' ' || total(length(content_json)) FROM messages"
    " WHERE session_id = sessions.id),"
    # A subagent is read again once its parent, which alone names it, has moved on.
    " iif(session_type = 'sub_agent', (SELECT max(updated_at) FROM sessions AS other WHERE "
    "other.created_at <= sessions.created_at AND other.working_dir = sessions.working_dir), 0)"
    " FROM sessions ORDER BY updated_at DESC"
)
_COMMAND = re.compile(r"/(?:compact|summarize|clear|prompts?|mode|doctor)\b")
_BOX = re.compile(r"(?m)^\s*[-*] \[(.)\] (.+)")


def _name(connection: sqlite3.Connection, session: object) -> str:
    """An id is a day and a counter, which another machine has too."""
    row = connection.execute("SELECT created_at FROM sessions WHERE id = ?", (str(session),)).fetchone()
    return f"{session}{QUALIFIER}{as_time(row[0] if row else None) or 0}"


def _parent(connection: sqlite3.Connection, session: str) -> str | None:
    """Only its parent's result names a subagent."""
    query = (
        "SELECT session_id FROM messages WHERE instr(content_json, ?) AND session_id != ? ORDER BY id LIMIT 1"
    )
    row = connection.execute(query, (f'"subagent_session_id":"{session}"', session)).fetchone()
    return _name(connection, row[0]) if row else None


def _decoded(text: object) -> object:
    return decode_json(str(text or "null").encode())[0]


class _Session:
    def __init__(self, connection: sqlite3.Connection, row: sqlite3.Row) -> None:
        self._connection, self._row = connection, dict(row)
        self._thread = Thread(_name(connection, row["id"]), as_text(row["working_dir"]))
        self._in_command = False
        self._early: dict[str, Json] = {}

    def records(self) -> Iterator[Record]:
        row, thread, is_subagent = self._row, self._thread, self._row.get("session_type") == "sub_agent"
        model = as_text(as_object(_decoded(row.get("model_config_json"))).get("model_name"))
        yield SessionRecord(
            thread.session,
            title=as_text(row.get("name") or row.get("description")) or None,
            workspace=thread.workspace,
            model=model,
            provider=as_text(row.get("provider_name")),
            parent=_parent(self._connection, row["id"]) if is_subagent else None,
            relation=Relation.SUBAGENT if is_subagent else None,
            archived=row.get("archived_at") is not None,
        )
        counts = (row.get("accumulated_input_tokens"), row.get("accumulated_output_tokens"))
        for used in thread.usage("total", counts, model, as_time(row.get("updated_at"))):
            yield (
                structs.replace(used, incomplete=True) if isinstance(used, UsageRecord) else used
            )  # no cache is shown
        seen: dict[str, int] = {}
        for message in map(
            dict,
            self._connection.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", (row["id"],)),
        ):
            # Compacting gives every row a new number, but keeps its name.
            name = str(
                message.get("message_id")
                or digest([message["created_timestamp"], str(message["content_json"])]).hex()
            )
            seen[name] = seen.get(name, 0) + 1
            try:
                yield from list(self._message(f"{name}:{seen[name]}", message))
            except SHAPE_ERRORS:
                yield documents.kept_raw(
                    thread.session, f"{name}:{seen[name]}", thread.turn, str(message["content_json"])
                )

    def _message(self, key: str, message: Json) -> Iterator[Record]:
        thread, blocks = (
            self._thread,
            [as_object(each) for each in as_list(_decoded(message["content_json"]))],
        )
        time, is_user = (
            as_milliseconds(as_count(message["created_timestamp"]) * 1000),
            message["role"] == "user",
        )
        if as_object(_decoded(message.get("metadata_json"))).get("userVisible") is False:
            yield from thread.say(key, MessageKind.SUMMARY, is_user and text_of(blocks), time)
        elif is_user and not any(block.get("type") == "toolResponse" for block in blocks):
            self._in_command = _COMMAND.match(text_of(blocks)) is not None
            yield from (
                thread.say(key, MessageKind.NOTICE, text_of(blocks), time)
                if self._in_command
                else thread.prompt(key, parts_of(blocks), time)
            )
        else:
            for at, block in enumerate(blocks):
                yield from self._block(f"{key}:{at}", block, time)

    def _block(self, key: str, block: Json, time: int | None) -> Iterator[Record]:
        thread = self._thread
        match block:
            case {"type": "text"}:
                yield from thread.say(
                    key, MessageKind.NOTICE if self._in_command else MessageKind.TEXT, block.get("text"), time
                )
            case {"type": "thinking" | "redactedThinking" | "reasoning"}:
                yield from thread.say(key, MessageKind.THINKING, first_text(block, "thinking", "text"), time)
            case {"type": "toolRequest", "toolCall": {"value": dict(call)}}:
                yield thread.call(
                    key, TOOLS, (block.get("id"), call.get("name"), call.get("arguments")), time
                )
                if (early := self._early.pop(str(block.get("id")), None)) is not None:
                    yield from self._result(thread.calls[str(block.get("id"))], early, time)
            case {"type": "toolResponse", "toolResult": dict(result)}:
                if open_call := thread.calls.get(str(block.get("id"))):
                    yield from self._result(open_call, result, time)
                else:  # a call is dated once it has ended, and compacting sorts the rows by date
                    self._early[str(block.get("id"))] = result
            case {"type": "systemNotification"}:
                yield from thread.say(key, MessageKind.NOTICE, block.get("msg"), time)
            case _:
                yield documents.kept_raw(thread.session, key, thread.turn, block)

    def _result(self, call: Call, result: Json, time: int | None) -> Iterator[Record]:
        value = as_object(result.get("value"))
        text = text_of(value.get("content") or result.get("value")) or json_text(result.get("error"))
        failed = value.get("isError") is True or result.get("status") == "error"
        if child := as_object(value.get("_meta")).get("subagent_session_id"):
            call.child = _name(self._connection, child)
        yield from self._thread.finish(call, text, time, failed=failed, change=_change(call, text))
        if call.tool.action is Action.PLAN and not failed:
            boxes = enumerate(_BOX.findall(as_text(call.given.get("content")) or ""), start=1)
            todos = [
                {"id": f"todo-{at}", "content": item, "status": "pending" if mark == " " else "completed"}
                for at, (mark, item) in boxes
            ]
            yield FactRecord(self._thread.session, Fact.TODOS, todos)


def _change(call: Call, said: str) -> Change | None:
    if call.tool.action is not Action.EDIT or not call.path:
        return None
    if call.tool.name.endswith("write"):
        return change_between(
            call.path,
            ABSENT if said.startswith("Created") else UNKNOWN,
            exact_side(call.given.get("content")),
        )
    return fragment(call.path, call.given.get("before"), call.given.get("after"))


class GooseReader(Reader):
    agent, label, version, tools, tables = (
        "goose",
        "Goose",
        1,
        TOOLS,
        "sessions messages threads thread_messages",
    )

    def roots(self, home: Home) -> list[Path]:
        if home.environment.get("GOOSE_PATH_ROOT"):
            return [home.folder("GOOSE_PATH_ROOT", "") / "data/sessions"]
        on_windows = home.folder("APPDATA", "AppData/Roaming") / "Block/goose/data/sessions"
        return [
            home.folder("XDG_DATA_HOME", ".local/share") / "goose/sessions",
            *filter(os.path.isdir, [on_windows]),
        ]

    def wants(self, path: Path) -> bool:
        return path.name == "sessions.db"

    def recognises(self, path: Path) -> bool:
        tables = sqlite.schema(path)
        return "working_dir" in tables.get("sessions", ()) and "content_json" in tables.get("messages", ())

    def is_expected_empty(self, path: Path) -> bool:
        return self.recognises(path)

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return sqlite.changed_sessions(path, cursor, _SESSIONS, lambda *given: _Session(*given).records())

    def resume_command(self, session: str) -> list[str]:
        return ["goose", "session", "--resume", "--session-id", session]
