"""Routes each line of a transcript to the session or subagent that it belongs to."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec import Struct

from session_browser.domain import paths
from session_browser.domain.annotations import Check
from session_browser.domain.records import FactRecord, Record, Relation, SessionRecord
from session_browser.readers.claude_code import layout
from session_browser.readers.claude_code.content import result_content, usage_records
from session_browser.readers.claude_code.messages import SYNTHETIC_MODEL, Conversation
from session_browser.readers.claude_code.state import Entry, PendingRecord, State, Thread, Title
from session_browser.readers.claude_code.tools import SUBAGENT_TOOLS, call_message
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, as_time

_CONVERSATION_TYPES = frozenset({"user", "assistant", "attachment", "system", "progress"})
_IGNORED_TYPES = frozenset(
    {
        *("agent-color", "agent-name", "agent-setting", "atis-latch", "attribution-snapshot"),
        *("api-request", "api-request-blob", "api-request-route", "api-request-shape"),
        *("bridge-session", "call-started", "frame-link", "last-prompt", "mode"),
        *("permission-mode", "pr-link", "relocated", "result", "started"),
        *("tag", "tools-used", "worktree-state"),
    }
)
_CLEAR = b"<command-name>/clear"
# The ranks of a title, by where it came from.
_SUMMARY_TITLE, _AI_TITLE, _CUSTOM_TITLE = range(3)


class TranscriptParser(LogParser[State]):
    """A subagent's records ("sidechain" to the client) are inline, or in a file of their own."""

    state_type = State

    def __init__(self, path: Path, state: State | None) -> None:
        super().__init__(path, state)
        if state is None and layout.continues_another(path):
            self.state.session, self.state.renamed = path.stem, True
        self._conversation = Conversation(path, self.state)
        self._record_ids = cache(partial(layout.record_ids, path))

    def place(self) -> tuple[str | None, str | None]:
        thread = self.state.main or next(iter(self.state.subagents.values()), None)
        return (thread.session, thread.turn) if thread else (None, None)

    def feed(self, record: Json, line: Line) -> Iterable[Record]:
        state, kind = self.state, record.get("type")
        if state.session is None:
            state.session = as_text(record.get("sessionId")) or None
        if kind in _CONVERSATION_TYPES:
            return (
                self._subagent_record(record, line)
                if record.get("isSidechain")
                else self._main_record(record, line)
            )
        workspace = state.workspace
        match kind:
            case "file-history-snapshot":
                state.files.note_snapshot(record, workspace)
            case "file-history-delta":
                state.files.note_backup(paths.absolute(record["trackingPath"], workspace), record["backup"])
            case "custom-title":
                return self._set_title(_CUSTOM_TITLE, as_text(record.get("customTitle")))
            case "ai-title":
                return self._set_title(_AI_TITLE, as_text(record.get("aiTitle")))
            case "summary":
                return self._summary(as_text(record.get("leafUuid")), as_text(record.get("summary")))
            case "queue-operation":
                return self._conversation.queue(state.main, record, as_time(record.get("timestamp")))
            case "cost-state":
                return self._own_total(record)
            case _ if kind not in _IGNORED_TYPES:
                return self._unknown_record(record, line)
        return ()

    def _own_total(self, record: Json) -> list[Record]:
        """After `/clear` or a fork, it may also count the session before."""
        main = self.state.main
        if main is None or self.state.parent or self.state.names_another:
            return []
        models = map(as_object, as_object(record.get("modelUsage")).values())
        return [
            FactRecord(main.session, Check.TOKENS, sum(as_count(each.get("outputTokens")) for each in models))
        ]

    def _unknown_record(self, record: Json, line: Line) -> Iterator[Record]:
        session, _ = self.place()
        if session is None and self.state.session and not record.get("agentId"):
            yield from self._start_session()
        yield from self.keep_raw(line)

    def _set_title(self, rank: int, title: str | None) -> list[Record]:
        state = self.state
        if not title:
            return []
        if state.title and (state.title.rank > rank or state.title == Title(rank, title)):
            return []
        state.title = Title(rank, title)
        return [SessionRecord(state.main.session, title=title)] if state.main else []

    def _summary(self, leaf: str | None, title: str | None) -> list[Record]:
        """A summary is this session's title only if the record that it ends at is in this session."""
        state = self.state
        if not leaf or not title:
            return []
        if leaf == state.last_record or (state.main and leaf in state.main.active_turns.values()):
            return self._set_title(_SUMMARY_TITLE, title)
        state.summaries[leaf] = title
        return []

    def _start_session(self) -> Iterator[Record]:
        state = self.state
        state.session = state.session or self.path.stem
        state.main = Thread(state.session)
        yield SessionRecord(state.session, title=state.title.text if state.title else None)

    def _main_record(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        if state.main is None:
            yield from self._start_session()
        assert state.main is not None
        state.names_another |= record.get("session_id") not in (None, state.session)
        if state.main.turn is None and not state.renamed and not record.get("forkedFrom"):
            state.marks_copies |= _CLEAR in line.raw  # nothing is copied into a cleared session
            state.opens_compacted |= record.get("subtype") == "compact_boundary"
        origin = None if state.diverged else self._copied_from(record)
        if origin is not None and origin != state.parent:
            state.parent = origin
            yield SessionRecord(state.main.session, parent=origin, relation=Relation.FORK)
        elif origin is None and record["type"] == "assistant":
            state.diverged |= as_object(record.get("message")).get("model") != SYNTHETIC_MODEL
        if origin is None and (version := as_text(record.get("version"))) and version != state.version:
            state.version = version
            yield FactRecord(state.main.session, Check.VERSION, version)
        state.last_record = _record_key(record, line)
        if state.summaries:
            yield from self._set_title(_SUMMARY_TITLE, state.summaries.pop(state.last_record, None))
        yield from self._dispatch(state.main, record, line, copied=origin is not None)

    def _copied_from(self, record: Json) -> str | None:
        """The session that a record was copied from. Each version marks that in its own way."""
        marks = (
            as_object(record.get("forkedFrom")).get("sessionId"),
            record.get("sessionId") if self.state.renamed else None,
        )
        if origin := next((mark for mark in marks if as_text(mark) and mark != self.state.session), None):
            self.state.marks_copies = True
            return str(origin)
        origin = as_text(record.get("requestSessionId")) or as_text(record.get("session_id"))
        if not origin or origin == self.state.session or self.state.marks_copies:
            return None
        # After `/clear`, new records go on naming the session that the client began with.
        theirs = None if self.state.opens_compacted else self._record_ids(origin)
        return origin if theirs is None or as_text(record.get("uuid")) in theirs else None

    def _subagent_record(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        agent = _subagent_id(state, record, _record_key(record, line))
        if agent not in state.subagents:
            if agent in state.warm_ups or record["type"] not in ("user", "assistant"):
                return
            if _is_warm_up(record):
                state.warm_ups.append(agent)
                return
            first = state.pending[0].record if state.pending else record
            if state.main is None and _may_be_warm_up(record, first):
                state.pending.append(PendingRecord(line.number, record))
                return
            yield from _start_subagent(state, self.path, agent, first)
            pending, state.pending = state.pending, []
            for number, earlier in pending:
                yield from self._dispatch(state.subagents[agent], earlier, Line(number, 0, b""), copied=False)
        copied = state.parent is not None and not state.diverged
        yield from self._dispatch(state.subagents[agent], record, line, copied=copied)

    def _dispatch(self, thread: Thread, record: Json, line: Line, *, copied: bool) -> Iterator[Record]:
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
        entry = Entry(record, _record_key(record, line), time, copied, line.repaired)
        match record["type"]:
            case "assistant":
                yield from self._conversation.assistant(thread, entry)
            case "user":
                yield from self._conversation.user(thread, entry)
            case "attachment":
                yield from self._conversation.attachment(thread, entry)
            case "system":
                yield from self._conversation.system(thread, entry) or self.keep_raw(line)


class _ModelCallsState(Struct):
    session: str | None = None
    model: str | None = None


class ModelCallsParser(LogParser[_ModelCallsState]):
    """Reads the tokens spent on side requests, such as compaction, which have a file of their own."""

    state_type = _ModelCallsState

    def place(self) -> tuple[None, None]:
        return None, None

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        call = as_object(record.get("attachment"))
        self.state.model = as_text(as_object(call.get("sent")).get("model")) or self.state.model
        usage = as_object(as_object(call.get("came")).get("usage"))
        session = as_text(record.get("sessionId"))
        if not usage or not session:
            return
        if session != self.state.session:
            self.state.session = session
            yield SessionRecord(session)
        key = f"side:{as_text(record.get('uuid')) or line.number}"
        yield from usage_records(
            session, key, None, usage, self.state.model, as_time(record.get("timestamp"))
        )


def _record_key(record: Json, line: Line) -> str:
    return as_text(record.get("uuid")) or f"line:{line.number}"


def _subagent_id(state: State, record: Json, key: str) -> str:
    """The id of the subagent that a sidechain record belongs to."""
    if agent := as_text(record.get("agentId")):
        return agent
    # Parallel subagents interleave, so only the chain of parents tells them apart.
    parent = as_text(record.get("parentUuid")) or as_text(record.get("logicalParentUuid"))
    if parent is not None and state.sidechains:
        agent = state.sidechains.get(parent) or next(reversed(state.sidechains.values()))
    agent = agent or f"{state.session}-{key}"
    state.sidechains[key] = agent
    return agent


def _is_warm_up(record: Json) -> bool:
    return record.get("type") == "user" and _subagent_prompt(record) == "Warmup"


def _may_be_warm_up(record: Json, first: Json) -> bool:
    """Some versions record no prompt, and then a warm-up is one reply that uses no tool."""
    message = as_object(record.get("message"))
    if record.get("type") != "assistant" or message.get("id") != as_object(first.get("message")).get("id"):
        return False
    return all(as_object(block).get("type") != "tool_use" for block in as_list(message.get("content")))


def _start_subagent(state: State, path: Path, agent: str, record: Json) -> Iterator[Record]:
    thread = Thread(agent, subagent=True)
    state.subagents[agent] = thread
    title = None
    link: list[Record] = []
    if state.main is None:
        details = layout.subagent_metadata(path)
        title = as_text(details.get("description"))
        thread.started_by = as_text(details.get("toolUseId"))
    elif (key := _starting_call(state.main, _subagent_prompt(record))) is not None:
        call = state.main.calls[key]
        title = call.tool.summary
        thread.started_by = key
        call.child = agent
        link.append(call_message(state.main, key, call))
    parent = state.session if state.session != agent else None
    yield SessionRecord(agent, title=title or None, parent=parent, relation=Relation.SUBAGENT)
    yield from link


def _subagent_prompt(record: Json) -> str:
    text, _ = result_content(as_object(record.get("message")).get("content"))
    return text


def _starting_call(main: Thread, subagent_prompt: str) -> str | None:
    """The key of the open call that has this prompt, or else of the only one that can start a subagent."""
    waiting = {
        key: as_object(call.tool.arguments).get("prompt")
        for key, call in main.calls.items()
        if call.tool.name in SUBAGENT_TOOLS and call.child is None and call.turn == main.turn
    }
    only = next(iter(waiting)) if len(waiting) == 1 else None
    return next((key for key, prompt in waiting.items() if prompt == subagent_prompt), only)
