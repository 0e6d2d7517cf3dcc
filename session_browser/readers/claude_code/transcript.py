"""Routes each line of a transcript to the session that it belongs to."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.records import Record, Relation, SessionRecord
from session_browser.readers.claude_code import layout, subagents
from session_browser.readers.claude_code.conversation import Conversation
from session_browser.readers.claude_code.entry import Entry
from session_browser.readers.claude_code.state import State, Thread
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_object, as_text, as_time

_CONVERSATION = frozenset({"user", "assistant", "attachment", "system", "progress"})
_BOOKKEEPING = frozenset(
    {
        *("agent-color", "agent-name", "agent-setting", "atis-latch", "attribution-snapshot"),
        *("api-request", "api-request-blob", "api-request-route", "api-request-shape"),
        *("bridge-session", "call-started", "cost-state", "frame-link", "last-prompt", "mode"),
        *("permission-mode", "pr-link", "queue-operation", "relocated", "result", "started"),
        *("tag", "tools-used", "worktree-state"),
    }
)
_SUMMARY, _GENERATED, _CHOSEN = range(3)  # where a title came from, weakest first


class TranscriptParser(LogParser[State]):
    state_type = State

    def __init__(self, path: Path, state: State | None) -> None:
        super().__init__(path, state)
        if state is None and layout.continues_another(path):
            self.state.session, self.state.renamed = path.stem, True
        self._conversation = Conversation(path, self.state)

    def place(self) -> tuple[str | None, str | None]:
        thread = self.state.main or next(iter(self.state.subagents.values()), None)
        return (thread.session, thread.turn) if thread else (None, None)

    def feed(self, record: Json, line: Line) -> Iterable[Record]:
        state, kind = self.state, record.get("type")
        if state.session is None:
            state.session = as_text(record.get("sessionId")) or None
        if kind in _CONVERSATION:
            return self._sidechain(record, line) if record.get("isSidechain") else self._main(record, line)
        workspace = state.workspace
        match kind:
            case "file-history-snapshot":
                state.copies.note_snapshot(record, workspace)
            case "file-history-delta":
                state.copies.note_backup(paths.absolute(record["trackingPath"], workspace), record["backup"])
            case "custom-title":
                return self._entitle(_CHOSEN, as_text(record.get("customTitle")))
            case "ai-title":
                return self._entitle(_GENERATED, as_text(record.get("aiTitle")))
            case "summary":
                return self._summary(as_text(record.get("leafUuid")), as_text(record.get("summary")))
            case _ if kind not in _BOOKKEEPING:
                return self._unknown(record, line)
        return ()

    def _unknown(self, record: Json, line: Line) -> Iterator[Record]:
        if self.place()[0] is None and self.state.session and not record.get("agentId"):
            yield from self._begin()
        yield from self.keep_raw(line)

    def _entitle(self, rank: int, title: str | None) -> list[Record]:
        state = self.state
        if not title or (state.title and (state.title[0] > rank or state.title == (rank, title))):
            return []
        state.title = (rank, title)
        return [SessionRecord(state.main.session, title=title)] if state.main else []

    def _summary(self, leaf: str | None, title: str | None) -> list[Record]:
        state = self.state
        if not leaf or not title:
            return []
        if leaf == state.last_record or (state.main and leaf in state.main.live.values()):
            return self._entitle(_SUMMARY, title)
        state.summaries[leaf] = title
        return []

    def _begin(self) -> Iterator[Record]:
        state = self.state
        state.session = state.session or self.path.stem
        state.main = Thread(state.session)
        yield SessionRecord(state.session, title=state.title[1] if state.title else None)

    def _main(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        if state.main is None:
            yield from self._begin()
        assert state.main is not None
        origin = None if state.diverged else self._origin(record)
        if origin is not None and origin != state.parent:
            state.parent = origin
            yield SessionRecord(state.main.session, parent=origin, relation=Relation.FORK)
        elif origin is None and record["type"] == "assistant":
            state.diverged |= as_object(record.get("message")).get("model") != "<synthetic>"
        state.last_record = _key(record, line)
        if state.summaries:
            yield from self._entitle(_SUMMARY, state.summaries.pop(state.last_record, None))
        yield from self._converse(state.main, record, line, copied=origin is not None)

    def _origin(self, record: Json) -> str | None:
        """The session that a record was copied from. Each version marks that in its own way."""
        marks = (
            as_object(record.get("forkedFrom")).get("sessionId"),
            record.get("sessionId") if self.state.renamed else None,
            record.get("requestSessionId"),
            record.get("session_id"),
        )
        return next((mark for mark in marks if as_text(mark) and mark != self.state.session), None)

    def _sidechain(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        agent = subagents.identify(state, record, _key(record, line))
        if agent not in state.subagents:
            if agent in state.warm_ups or record["type"] not in ("user", "assistant"):
                return
            if subagents.is_warm_up(record):
                state.warm_ups.append(agent)
                return
            first = state.held[0][1] if state.held else record
            if state.main is None and subagents.may_be_warm_up(record, first):
                state.held.append((line.number, record))
                return
            yield from subagents.begin(state, self.path, agent, first)
            held, state.held = state.held, []
            for number, earlier in held:
                yield from self._converse(state.subagents[agent], earlier, Line(number, 0, b""), copied=False)
        copied = state.parent is not None and not state.diverged
        yield from self._converse(state.subagents[agent], record, line, copied=copied)

    def _converse(self, thread: Thread, record: Json, line: Line, *, copied: bool) -> Iterator[Record]:
        workspace = thread.workspace or as_text(record.get("cwd")) or None
        branch = as_text(record.get("gitBranch")) or thread.branch
        if workspace != thread.workspace or branch != thread.branch:
            thread.workspace, thread.branch = workspace, branch
            yield SessionRecord(thread.session, workspace=workspace, branch=branch)
        time = as_time(record.get("timestamp"))
        if time is not None:
            if time <= thread.repeated_until:
                return
            thread.latest = max(thread.latest, time)
        entry = Entry(record, _key(record, line), time, copied, line.repaired)
        match record["type"]:
            case "assistant":
                yield from self._conversation.assistant(thread, entry)
            case "user":
                yield from self._conversation.user(thread, entry)
            case "attachment":
                yield from self._conversation.attachment(thread, entry)
            case "system":
                yield from self._conversation.system(thread, entry) or self.keep_raw(line)


def _key(record: Json, line: Line) -> str:
    return as_text(record.get("uuid")) or f"line:{line.number}"
