"""Turns one conversation into records, whichever store it came from."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import MessageKind, Part, Text, json_text
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    SessionRecord,
    TurnRecord,
)
from session_browser.readers.echo_agent import tools
from session_browser.readers.echo_agent.content import parts_of
from session_browser.readers.file_tools import FileTools
from session_browser.readers.json_lines import decode_json
from session_browser.readers.open_calls import OpenCalls, outcome_of
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time

_IDENTITY = ("role", "content", "tool_calls_json", "tool_result_json")


def digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def keyed(rows: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """Each message with its key: its content, its turn, and its place among its equals there.

    Every save gives the rows new ids and times, and compression shifts their positions.
    """
    turn, met = "", Counter[str]()
    for row in rows:
        role = row.get("role")
        if role == "system" and not turn:
            name = "system"  # hosts rebuild it for each run
        else:
            name = digest(["" if role == "user" else turn, *map(row.get, _IDENTITY)])
        met[name] += 1
        key = f"{name}-{met[name]}"
        turn = key if role == "user" else turn
        yield key, row


class Conversation:
    def __init__(self, header: Json, path: str) -> None:
        self._header, self._path = header, path
        self._session = str(header["conversation_id"])
        self._calls, self._files = OpenCalls(), FileTools()
        self._turn: str | None = None

    def records(self, rows: Iterable[Json]) -> Iterator[Record]:
        header, boundary = self._header, None
        updated, covered = as_time(header.get("updated_at")), header.get("compressed_before_id")
        yield SessionRecord(
            self._session,
            title=as_text(header.get("title")) or None,
            user=as_text(header.get("user_id")),
            agent_type=as_text(header.get("agent_type")),
            created=as_time(header.get("created_at")),
            updated=updated,
        )
        for number, (key, row) in enumerate(keyed(rows), start=1):
            yield from self._take(number, key, row)
            if covered is not None and row.get("id") == covered:
                boundary = key
        text = as_text(header.get("summary"))
        summary = {"text": text, "time": updated, "boundary": boundary} if text else None
        yield FactRecord(self._session, Fact.SUMMARY, summary)

    def _take(self, number: int, key: str, row: Json) -> Iterator[Record]:
        role, time = as_text(row.get("role")), as_time(row.get("created_at"))
        calls, answered, attachments, faults = _json_columns(row)
        for fault in faults:
            yield Problem(self._path, number, f"message {number} of {self._session}: {fault}", self._session)
        # Compression can leave calls whose prompt is gone.
        if role == "user" or (calls and self._turn is None):
            self._turn = key
            self._files.next_turn()
            yield TurnRecord(self._session, key, time)

        def message(role: str, kind: MessageKind, parts: list[Part], key: str = key) -> MessageRecord:
            return MessageRecord(self._session, key, self._turn, role, kind, parts, time)

        parts = parts_of(row.get("content"), attachments)
        if role == "tool":
            result = message(role, MessageKind.RESULT, [part for part in parts if not isinstance(part, Text)])
            named = as_object(attachments) | {k: v for k, v in as_object(answered).items() if v}
            yield from self._answer(result, named, json_text(row.get("content")))
        elif role == "user":
            yield message(role, MessageKind.PROMPT, parts)
        elif role in ("assistant", "system"):
            made = [tools.describe(call) for call in as_list(calls)]
            kind = MessageKind.TOOL if made else MessageKind.TEXT
            yield self._calls.open(message(role, kind, [*parts, *made]))
        else:
            raw = json_text(row if role else row.get("content") or row)
            yield message("system", MessageKind.UNRECOGNISED, [Text(raw)])
        if faults:
            yield message("system", MessageKind.UNRECOGNISED, [Text(json_text(row))], f"{key}-raw")

    def _answer(self, result: MessageRecord, named: Json, output: str) -> Iterator[Record]:
        call_id, name = as_text(named.get("tool_call_id")), as_text(named.get("name"))
        asked = self._calls.find(call_id, name)
        call = tools.finished(asked or tools.describe({"name": name, "id": call_id}), output)
        if asked:
            yield self._calls.close(call)
        result.parts.insert(0, outcome_of(call))
        yield result
        if not call.failed and self._turn and (change := tools.change_of(call, self._files)):
            yield EditRecord(self._session, self._turn, call.id or result.key, change, result.time)


def _json_columns(row: Json) -> tuple[Any, Any, Any, list[str]]:
    """A row's calls, the call it answers, its attachments, and what could not be read."""
    values, faults = [], []
    for name in ("tool_calls_json", "tool_result_json", "attachments_json"):
        value = row.get(name)
        try:
            value = decode_json(value.encode())[0] if value and isinstance(value, str) else value
        except ValueError as error:
            if name != "attachments_json":  # which is the host's to fill as it likes
                value = None
                faults.append(f"{name} is {error}")
        values.append(value)
    return values[0], values[1], values[2], faults
