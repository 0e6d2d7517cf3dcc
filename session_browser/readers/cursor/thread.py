"""Builds one conversation's records, from whichever place it is read.

The three places share no message ids. So keys come from a prompt's words and a message's place after it, and
a conversation that is met twice is stored once.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from session_browser.domain.annotations import Fact, Todo, tidy_todos
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, MessageKind, Part, Reasoning, Text, ToolCall
from session_browser.domain.records import EditRecord, FactRecord, MessageRecord, Record, TurnRecord
from session_browser.readers.values import as_list, as_object, as_text, as_time

_OPENS, _CLOSES = "<user_query>", "</user_query>"
_CONTEXT = re.compile(r"\s*<[a-z]+(?:_[a-z]+)+[ >]|\s*<(?:rules|timestamp)>")
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d) ([AP])M \(UTC(?:([+-])(\d\d?)(:\d\d)?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


class Thread(Struct):
    session: str
    turn: str | None = None
    time: int | None = None  # of the message at hand
    prompts: dict[str, int] = {}  # how often each was typed
    counts: dict[str, int] = {}  # of this turn's messages, by sort
    todos: list[Todo] = []

    def prompt(
        self, text: str, *attached: Part, started_by: str | None = None, identity: str | None = None
    ) -> Iterator[Record]:
        words = hashlib.sha256("".join(text.split()).encode()).hexdigest()[:16]
        self.prompts[words] = self.prompts.get(words, 0) + 1
        self.turn, self.counts = f"{words}-{self.prompts[words]}", {}
        yield TurnRecord(self.session, self.turn, self.time, started_by, identity=identity)
        yield self._message("prompt", "user", MessageKind.PROMPT, Text(text.strip()), *attached)

    def say(self, text: str | None) -> Iterator[Record]:
        if text := _unredacted(text):
            yield self._message("text", "assistant", MessageKind.TEXT, Text(text))

    def think(self, text: str | None) -> Iterator[Record]:
        if text := _unredacted(text):
            yield self._message("thought", "assistant", MessageKind.THINKING, Reasoning(text))

    def note(self, text: str, kind: MessageKind = MessageKind.NOTICE) -> Iterator[Record]:
        if text := text.strip():
            yield self._message(kind.value, "system", kind, Text(text))

    def summarise(self, text: str | None) -> Iterator[Record]:
        yield from self.note(text or "The conversation was summarised", MessageKind.SUMMARY)
        yield FactRecord(
            self.session, Fact.SUMMARY, {"text": text or None, "time": self.time, "boundary": None}
        )

    def call(
        self, call: ToolCall, changes: Iterable[Change] = (), child: str | None = None
    ) -> Iterator[Record]:
        message = self._message(call.action.value, "assistant", MessageKind.TOOL)
        yield replace(message, parts=[replace(call, id=message.key)], child=child)
        if self.turn is not None:
            yield from (EditRecord(self.session, self.turn, message.key, each, self.time) for each in changes)
        given = as_object(call.arguments)
        if call.action is Action.PLAN and "todos" in given and not call.failed:
            yield from self.plan(given["todos"], merge=given.get("merge") is True)

    def plan(self, items: object, *, merge: bool = False) -> Iterator[Record]:
        known = {todo.id: to_builtins(todo) for todo in self.todos} if merge else {}
        for number, item in enumerate(map(as_object, as_list(items))):
            name = as_text(item.get("id")) or f"#{number}"
            known[name] = known.get(name, {}) | {field: value for field, value in item.items() if value}
        if (todos := tidy_todos(known.values(), numbered=True)) != self.todos:
            self.todos = todos
            yield FactRecord(self.session, Fact.TODOS, to_builtins(todos) or None)

    def _message(self, sort: str, role: str, kind: MessageKind, *parts: Part) -> MessageRecord:
        self.counts[sort] = self.counts.get(sort, 0) + 1
        key = f"{self.turn or 'start'}:{sort}:{self.counts[sort]}"
        return MessageRecord(self.session, key, self.turn, role, kind, [*parts], self.time)


def _unredacted(text: str | None) -> str:
    """Cursor leaves this mark where it withholds the model's reasoning."""
    return (text or "").strip().removesuffix("[REDACTED]").strip()


def typed_text(text: str) -> str | None:
    _, opened, rest = text.partition(_OPENS)
    if opened:
        return (rest.rpartition(_CLOSES)[0] or rest).strip()
    return None if _CONTEXT.match(text) else text.strip() or None


def user_records(thread: Thread, text: str, started_by: str | None = None) -> Iterator[Record]:
    if (prompt := typed_text(text)) is not None:
        thread.time = _time(text.partition(_OPENS)[0])
        yield from thread.prompt(prompt, started_by=started_by)
        thread.time = None  # only prompts have one
    elif thread.turn is not None:  # before the first prompt it is the set-up: rules, and the project's layout
        yield from thread.note(text)


def _time(text: str) -> int | None:
    if not (found := _TIME.search(text)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    clock = (
        f"{int(hour) % 12 + 12 * (half == 'P'):02}:{minute}{sign or '+'}{hours or 0:0>2}{minutes or ':00'}"
    )
    return as_time(f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}T{clock}")
