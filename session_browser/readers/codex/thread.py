"""The thread being read: makes records that belong to the current line and turn."""

from collections.abc import Iterator

from session_browser.domain.messages import MessageKind, Part, Text
from session_browser.domain.records import MessageRecord, Problem, Record, TurnRecord
from session_browser.readers.codex.state import State
from session_browser.readers.json_lines import Line

_MOST_TURNS = 200


class Thread:
    def __init__(self, state: State, source: str, line: Line, time: int | None) -> None:
        self.state = state
        self.source = source
        self.line = line
        self.time = time
        self.session = state.header.thread
        # Not the ordinal or the call id: a thread's files can share the one, and providers reuse the other.
        # Nor the line number, which would pass to another record when a line above is taken out.
        self.key = f"{state.origin}:{state.clock:x}:{state.tick}"

    def message(
        self, role: str, kind: MessageKind, parts: list[Part], key: str | None = None
    ) -> MessageRecord:
        return MessageRecord(self.session, key or self.key, self.state.turn, role, kind, parts, self.time)

    def notice(self, text: str) -> MessageRecord:
        return self.message("system", MessageKind.NOTICE, [Text(text)])

    def problem(self, text: str) -> Problem:
        return Problem(self.source, self.line.number, text)

    def open_turn(self) -> Iterator[Record]:
        state = self.state
        state.turn, state.task = state.task or self.key, None
        state.turns = [*state.turns[-_MOST_TURNS:], state.turn]
        state.unpaired = []
        state.calls = {name: call for name, call in state.calls.items() if call.running or not call.answered}
        state.files.next_turn()
        yield TurnRecord(self.session, state.turn, self.time, state.started_by, state.copy.active or None)

    def note_response(self) -> None:
        """The model has spoken, so whatever is typed from here on is a new prompt."""
        self.state.prompt, self.state.responded = None, True
