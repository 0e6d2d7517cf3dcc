"""Reads the tokens spent on side requests, such as compaction, which have a file of their own."""

from collections.abc import Iterator

from msgspec import Struct

from session_browser.domain.records import Record, SessionRecord, UsageRecord
from session_browser.readers.claude_code.content import tokens
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_object, as_text, as_time


class _State(Struct):
    session: str | None = None
    model: str | None = None


class ModelCallsParser(LogParser[_State]):
    state_type = _State

    def place(self) -> tuple[None, None]:
        return None, None

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        call = as_object(record.get("attachment"))
        self.state.model = as_text(as_object(call.get("sent")).get("model")) or self.state.model
        spent = tokens(as_object(call.get("came")).get("usage"))
        session = as_text(record.get("sessionId"))
        if spent is None or not session:
            return
        if session != self.state.session:
            self.state.session = session
            yield SessionRecord(session)
        key = f"side:{as_text(record.get('uuid')) or line.number}"
        yield UsageRecord(session, key, None, spent, self.state.model, as_time(record.get("timestamp")))
