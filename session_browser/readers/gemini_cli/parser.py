"""Follows the log. The client's history is what the model is to see; ours is all that happened."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from session_browser.domain.messages import Part, Text
from session_browser.domain.records import Problem, Record, Relation, SessionRecord
from session_browser.domain.text import valid
from session_browser.readers.gemini_cli import content, layout, messages, tools
from session_browser.readers.gemini_cli.state import Message, State
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time

_NOTICES = ("info", "warning", "error")
_CONTEXT = ("<session_context>", "This is the Gemini CLI. We are setting up the context")
_LISTED_FOLDER = re.compile(r"(?:^ *- |working in the directory: )((?:/|[A-Za-z]:\\).*)", re.MULTILINE)
_IMPORTED = "Imported session from "


class ChatParser(LogParser[State]):
    state_type = State

    def __init__(self, path: Path, state: State | None) -> None:
        super().__init__(path, state)
        self._looked_for_original = False

    def place(self) -> tuple[str | None, str | None]:
        return self.state.session if self.state.announced else None, self.state.turn

    @property
    def _session(self) -> str:
        """A file without its header goes by its name."""
        if self.state.session is None:
            self.state.session = valid(self.path.stem)
            self.state.workspace = layout.registered_workspace(self.path, None)
        return self.state.session

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        if "type" in record:
            yield from self._message(record, line)
        elif "sessionId" in record or "messages" in record:
            yield from self._header(record)
            yield from self._history(as_list(record.get("messages")), line)
        elif "$set" in record:
            values = as_object(record["$set"])
            yield from self._title(values)
            if "messages" in values:
                yield from self._history(list(filter(self._is_new, as_list(values["messages"]))), line)
                state.compacting = False
        elif "$patch" in record:  # it only reshapes what the model sees, and ends a compaction
            state.compacting = False
        elif target := as_text(record.get("$rewindTo")):
            state.compacting = False
            yield from messages.rewind_records(state, self._session, target)
        else:
            yield from self.keep_raw(line)
        yield from self._link_fork()

    def _header(self, record: Json) -> Iterator[Record]:
        state = self.state
        if state.session is None and (session := as_text(record.get("sessionId"))):
            state.session, state.digest = session, as_text(record.get("projectHash"))
            state.started = as_time(record.get("startTime"))
            state.replays, state.subagent = record.get("kind") is None, record.get("kind") == "subagent"
            state.workspace = layout.registered_workspace(self.path, state.digest)
            state.parent = layout.parent_of_subagent(self.path) if state.subagent else None
            if state.subagent and self.path.name.startswith("session-"):
                # Before subagents had a folder, they were filed beside their parent and under its id.
                state.session, state.parent = f"{session}-{state.started}", session
            yield from tools.find_workspace(state, self._session, as_list(record.get("directories")))
        yield from self._title(record)

    def _title(self, values: Json) -> Iterator[Record]:
        # A subagent's summary is its answer.
        if (title := as_text(values.get("summary"))) and not self.state.subagent:
            self.state.title = title
            if self.state.announced:
                yield SessionRecord(self._session, title=title)

    def _is_new(self, item: object) -> bool:
        """A history that is written out again has lost or reshaped what was said before."""
        key, time = as_text(as_object(item).get("id")), as_time(as_object(item).get("timestamp"))
        known = key in self.state.recent or key in self.state.live
        return not known and (time is None or time > self.state.latest or not self.state.announced)

    def _history(self, items: list[object], line: Line) -> Iterator[Record]:
        for item in items:
            own = Line(line.number, line.end, b"", repaired=line.repaired)
            if isinstance(item, dict):
                yield from self._message(item, own)
            else:
                yield from self._misshapen(item, own, "a message is not a JSON object")

    def _message(self, record: Json, line: Line) -> Iterator[Record]:
        state, kind, parts = self.state, record.get("type"), content.parts_of(record.get("content"))
        key = as_text(record.get("id")) or hashlib.sha256(msgspec.json.encode(record)).hexdigest()[:24]
        message = Message(self._session, key, as_time(record.get("timestamp")), parts, record, line.repaired)
        text = "".join(content.texts_of(parts))
        if kind == "user" and text.startswith(_CONTEXT):
            yield from tools.find_workspace(state, message.session, _LISTED_FOLDER.findall(text))
            # Later on it heads a copy of the whole history, as when a checkpoint is restored.
            state.compacting = state.turn is not None
            state.latest = max(state.latest, message.time or 0) if state.compacting else state.latest
            return
        if not state.announced:
            yield self._announce(kind, text)
        if kind not in ("user", "gemini", *_NOTICES):
            yield from self._raw(record, line)
        elif messages.is_copy(state, message):
            pass
        elif kind == "gemini":
            yield from messages.response_records(state, message)
        elif kind != "user":
            words: list[Part] = [Text(text)] if text else []
            yield from messages.notice_records(state, message, words + content.attachments_of(parts))
        elif parts or record.get("content") == []:
            yield from messages.user_records(state, message)
        else:
            yield from self._misshapen(record, line, "a prompt has no content that can be read")
        # A fork's first notice is newer than the copies that follow it.
        state.latest = state.latest if text.startswith(_IMPORTED) else max(state.latest, message.time or 0)

    def _announce(self, kind: object, text: str) -> SessionRecord:
        state = self.state
        state.announced = True
        if kind == "info" and text.startswith(_IMPORTED):
            state.forked, state.forked_from = True, text.removeprefix(_IMPORTED)
        relation = Relation.SUBAGENT if state.subagent else None
        return SessionRecord(
            self._session,
            title=state.title,
            workspace=state.workspace,
            parent=state.parent,
            relation=relation,
        )

    def _link_fork(self) -> Iterator[Record]:
        state = self.state
        if state.forked_from and not self._looked_for_original:
            self._looked_for_original = True
            if (parent := layout.original_of_fork(self.path, state.forked_from)) not in (None, state.session):
                state.forked_from = None
                yield SessionRecord(self._session, parent=parent, relation=Relation.FORK)

    def _misshapen(self, item: object, line: Line, fault: str) -> Iterator[Record]:
        yield Problem(str(self.path), line.number or None, fault)
        yield from self._raw(item, line)

    def _raw(self, item: object, line: Line) -> list[Record]:
        return self.keep_raw(Line(line.number, line.end, msgspec.json.encode(item)))
