"""The rows of a chat, from the event log and from the `messages` table that came before it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from session_browser.readers import sqlite
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time

_EVENT_COLUMNS = {"id", "session_id", "event_type", "data", "created_at", "consolidated_at", "task_id"}
_MESSAGE_COLUMNS = {"id", "session_id", "role", "content", "tool_call_id", "tool_name", "tool_calls_json"}
_SUMMARY_COLUMNS = {"session_id", "summary", "last_message_id", "updated_at"}
_TYPES = {"user": "user_message", "assistant": "assistant_response", "tool": "tool_result"}
_SAME_MOMENT = 60_000


@dataclass
class Event:
    row: int | str  # a number in the log, a message id in the older table
    type: str
    time: int | None
    raw: str
    data: Json = field(default_factory=dict)
    task: str | None = None
    fault: str = ""

    @property
    def key(self) -> str:
        """A row number alone would come round again in a database that was started afresh."""
        is_message = self.type in _TYPES.values()
        return (is_message and as_text(self.data.get("message_id"))) or f"{self.row}@{self.time}"


def is_database(tables: dict[str, set[str]]) -> bool:
    # Many programs have a table of messages like this one.
    has_neighbours = "conversation_summaries" in tables or {"facts", "episodes"} <= tables.keys()
    return _has_columns(tables, "events", _EVENT_COLUMNS) or (
        has_neighbours and _has_columns(tables, "messages", _MESSAGE_COLUMNS)
    )


def _has_columns(tables: dict[str, set[str]], name: str, columns: set[str]) -> bool:
    return columns <= tables.get(name, set())


class EventLog:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, tables = connection.execute, sqlite.columns(connection)
        self.understood = is_database(tables)
        self._has_events = _has_columns(tables, "events", _EVENT_COLUMNS)
        self._has_summaries = _has_columns(tables, "conversation_summaries", _SUMMARY_COLUMNS)
        self.has_older_rows = _has_columns(tables, "messages", _MESSAGE_COLUMNS) and bool(
            self._run("SELECT 1 FROM messages LIMIT 1").fetchall()
        )

    def end(self, up_to: int = 2**63 - 1) -> tuple[int, str]:
        """The highest row number and the latest time among the events up to a row."""
        query = "SELECT max(id), CAST(max(created_at) AS TEXT) FROM events WHERE id <= ?"
        row, time = self._run(query, (up_to,)).fetchone() if self._has_events else (None, None)
        return row or 0, time or ""

    def chats(self, after: int) -> list[str]:
        """Those with rows after this one."""
        rows: list[tuple[object]] = []
        if self.has_older_rows:
            rows += self._run("SELECT session_id FROM messages GROUP BY 1 ORDER BY min(rowid)")
        if self._has_events:
            rows += self._run(
                "SELECT session_id FROM events WHERE id > ? GROUP BY 1 ORDER BY min(id)", (after,)
            )
        return list(dict.fromkeys(str(chat) for (chat,) in rows if chat))

    def summaries(self) -> dict[str, Json]:
        query = "SELECT session_id, summary, last_message_id, updated_at FROM conversation_summaries"
        return {
            str(chat): {"text": text, "time": as_time(time), "boundary": self._key_of(chat, as_text(last))}
            for chat, text, last, time in (self._run(query).fetchall() if self._has_summaries else ())
            if chat and as_text(text)
        }

    def _key_of(self, chat: str, message_id: str | None) -> str | None:
        """The daemon calls a message without an id by its row number."""
        if message_id and message_id.isdigit():
            return next((event.key for event in self._events(chat, message_id)), message_id)
        return message_id or None

    def of(self, chat: str) -> Iterator[Event]:
        if not self.has_older_rows:
            return self._events(chat)
        events = list(self._events(chat))
        older = _not_among(events, list(self._messages(chat)))
        return iter(sorted(older + events, key=lambda event: event.time or 0))

    def _events(self, chat: str, only: str | None = None) -> Iterator[Event]:
        query = (
            "SELECT id, event_type, created_at, task_id, CAST(data AS BLOB) FROM events"
            f" WHERE session_id = ? {'AND id = ?' if only else ''} ORDER BY id"
        )
        rows = self._run(query, (chat, only) if only else (chat,)) if self._has_events else ()
        for row, kind, time, task, raw in rows:
            event = Event(row, str(kind), as_time(time), (raw or b"").decode(errors="replace"))
            try:
                value = decode_json(raw or b"")[0]
                event.data, event.fault = as_object(value), "" if type(value) is dict else "not a JSON object"
            except ValueError as error:
                event.fault = str(error)
            event.task = as_text(task) or as_text(event.data.get("task_id"))
            yield event

    def _messages(self, chat: str) -> Iterator[Event]:
        query = (
            "SELECT id, role, CAST(content AS TEXT), tool_call_id, tool_name, CAST(tool_calls_json AS TEXT),"
            " created_at FROM messages WHERE session_id = ? ORDER BY created_at, rowid"
        )
        for row, role, content, call, tool, calls, time in self._run(query, (chat,)):
            data = {"message_id": str(row), "result" if role == "tool" else "content": content}
            data |= {"tool_call_id": call, "name": tool}
            raw = "\n".join(filter(None, (content, calls)))
            event = Event(str(row), _TYPES.get(role, str(role)), as_time(time), raw, data)
            try:
                data["tool_calls"] = decode_json(calls.encode())[0] if calls else None
            except ValueError as error:
                event.fault = str(error)
            yield event


def _message_key(event: Event) -> str:
    data = event.data
    calls = [as_object(call).get("id") for call in as_list(data.get("tool_calls"))]
    return repr((event.type, data.get("tool_call_id") or calls or data.get("content")))


def _not_among(events: list[Event], messages: list[Event]) -> list[Event]:
    """The messages that no event repeats. One that does takes the message's id and time."""
    named = {event.key: event for event in events}
    nameless = defaultdict(list)  # for a time both tables were written, with no id in the event
    for event in events:
        if not event.data.get("message_id"):
            nameless[_message_key(event)].append(event)
    rest = []
    for message in messages:
        alike = nameless[_message_key(message)]
        near = (event for event in alike if abs((event.time or 0) - (message.time or 0)) < _SAME_MOMENT)
        if twin := named.get(message.key) or next(near, None):
            alike[:] = [event for event in alike if event is not twin]
            twin.data["message_id"], twin.time = message.key, message.time
        else:
            rest.append(message)
    return rest
