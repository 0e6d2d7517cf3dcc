"""Kimi Code's sessions: a folder with a log for each agent, and backups of the files that a turn edits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.changes import UNKNOWN, Change, Side, change_between
from session_browser.domain.messages import (
    Action,
    Effects,
    MessageKind,
)
from session_browser.domain.records import (
    QUALIFIER,
    Record,
    Relation,
    SessionRecord,
)
from session_browser.readers import documents
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    backup_side,
    exact_side,
    fragment,
    replayed,
)
from session_browser.readers.json_lines import Line, first_objects, json_lines, open_plain
from session_browser.readers.log import ThreadParser, read_log
from session_browser.readers.thread import Call, Thread, parts_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import (
    Json,
    as_milliseconds,
    as_object,
    as_text,
    digest,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "Read ReadMediaFile",
        Action.SEARCH: "Grep Glob",
        Action.EDIT: "Edit Write",
        Action.RUN: "Bash",
        Action.WEB: "FetchURL WebSearch",
        Action.AGENT: "Agent AgentSwarm",
        Action.PLAN: "TodoList EnterPlanMode ExitPlanMode",
        Action.OTHER: "AskUserQuestion Skill NotifyUser TaskList TaskOutput TaskStop",
    }
)
LOG, MAIN = "wire.jsonl", "main"
# The log has the conversation twice more, and much bookkeeping.
_SILENT = re.compile(
    r"metadata|context\.append_message|file_history\..*|(?:agent|runtime|permission|plugin|llm|token_counting|prompt"
    r"|tools|subagent|config|plan_mode|full_compaction|task|mcp|hook|interaction)\..*"
)
_COUNTS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
_MOST_KEPT_BYTES = 2**20  # they are saved in every cursor


class _State(Thread):
    main: str = ""  # the id of the session as a whole
    files: dict[str, Side] = {}  # as they are now, since their backups in this turn  # noqa: RUF012
    since: int = 0  # when the turn began, or a command last ran
    responses: int = 0


class _Parser(ThreadParser[_State]):
    state_type = _State

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state, time = self.state, as_milliseconds(record.get("time"))
        if not state.session:
            yield self._header()
        match record:
            case {"type": "turn.prompt" | "turn.steer"}:
                yield from self._prompt(record, time)
            case {"type": "context.append_loop_event", "event": dict(event)}:
                yield from self._event(event, time)
            case {"type": "usage.record"}:
                state.responses += 1
                yield from state.usage(
                    f"{time}:{state.responses}",
                    tuple(map(as_object(record.get("usage")).get, _COUNTS)),
                    record.get("model"),
                    time,
                )
            case {"type": "profile.bind"}:
                state.workspace = state.workspace or as_text(
                    as_object(record.get("environmentDisclosure")).get("cwd")
                )
                yield SessionRecord(
                    state.session, workspace=state.workspace, model=as_text(record.get("modelAlias"))
                )
            case {"type": "file_history.tracked"}:
                self._track(record)
            case {"type": "subagent.spawned"} if call := state.calls.get(str(record.get("parentToolCallId"))):
                call.child = f"{record.get('subagentId')}{QUALIFIER}{state.main}"
            case {"type": "turn.ended", "reason": reason}:
                why = first_text(as_object(record.get("error")), "message") or reason
                said = (
                    None
                    if reason == "completed"
                    else "Interrupted"
                    if reason == "cancelled"
                    else f"Error: {why}"
                )
                yield from state.say(f"{state.turn}:end", MessageKind.NOTICE, said, time)
            case {"type": "context.apply_compaction"}:
                yield from state.say(f"summary:{time}", MessageKind.SUMMARY, record.get("summary"), time)
            case _ if not _SILENT.fullmatch(str(record.get("type"))):
                yield from self.keep_raw(line)

    def _header(self) -> SessionRecord:
        state, name, about = self.state, self.path.parent.name, _about(self.path)
        is_main = name == MAIN or not about
        state.main = as_text(about.get("id")) or digest(str(self.path)).hex()
        state.session, state.workspace = (
            state.main if is_main else f"{name}{QUALIFIER}{state.main}",
            as_text(about.get("cwd")),
        )
        if is_main:
            original = as_text(about.get("forkedFrom"))
            return SessionRecord(
                state.session,
                title=as_text(about.get("title")),
                workspace=state.workspace,
                parent=original,
                relation=Relation.FORK if original else None,
            )
        caller = as_object(as_object(about.get("agents")).get(name)).get("parentAgentId") or MAIN
        parent = state.main if caller == MAIN else f"{caller}{QUALIFIER}{state.main}"
        return SessionRecord(
            state.session, workspace=state.workspace, parent=parent, relation=Relation.SUBAGENT
        )

    def _prompt(self, record: Json, time: int | None) -> Iterator[Record]:
        state, origin = self.state, as_object(record.get("origin"))
        key, parts = as_text(record.get("promptId")) or f"prompt:{time}", parts_of(record.get("input"))
        is_typed = origin.get("kind") in ("user", "skill_activation") or origin.get("name") == "subagent"
        if record["type"] == "turn.prompt":
            state.files, state.since = {}, time or 0
        if is_typed and record["type"] == "turn.prompt":
            yield from state.prompt(key, parts, time)
            yield self._header()  # its title comes later than its first line
        else:
            yield state.message(key, MessageKind.PROMPT if is_typed else MessageKind.NOTICE, parts, time)

    def _event(self, event: Json, time: int | None) -> Iterator[Record]:
        state, key = self.state, as_text(event.get("uuid")) or digest(event).hex()
        match event:
            case {"type": "content.part", "part": {"think": text}}:
                yield from state.say(key, MessageKind.THINKING, text, time)
            case {"type": "content.part", "part": {"text": text}}:
                yield from state.say(key, MessageKind.TEXT, text, time)
            case {"type": "tool.call"}:
                yield state.call(
                    key, TOOLS, (event.get("toolCallId"), event.get("name"), event.get("args")), time
                )
            case {"type": "tool.result", "result": dict(result)} if call := state.calls.get(
                str(event.get("toolCallId"))
            ):
                failed, is_edit = result.get("isError") is True, call.tool.action is Action.EDIT
                if not is_edit and (
                    call.tool.effects is not Effects.NONE or call.tool.action is Action.AGENT
                ):
                    state.files, state.since = {}, time or 0
                yield from state.finish(
                    call,
                    result.get("output"),
                    time,
                    failed=failed,
                    change=self._change(call, time) if is_edit and not failed else None,
                )

    def _track(self, record: Json) -> None:
        path = paths.relative(str(record.get("path")), self.state.workspace)
        self.state.files[path] = backup_side(
            self.path.parent.with_name(MAIN), as_object(record.get("entry")).get("key", "")
        )

    def _track_from_parent(self, path: str, until: int) -> None:
        """A subagent's backups are in the main log."""
        with suppress(OSError), open_plain(self.path.parent.with_name(MAIN) / LOG) as file:
            for record in (line.value for line in json_lines(file) if line.value):
                is_due = self.state.since <= (as_milliseconds(record.get("time")) or 0) <= until
                if record.get("type") == "file_history.tracked" and record.get("path") == path and is_due:
                    self._track(record)

    def _change(self, call: Call, time: int | None) -> Change:
        state, given, path = self.state, call.given, paths.relative(call.path, self.state.workspace)
        if path not in state.files and state.session != state.main:
            self._track_from_parent(path, time or 0)
        before, old, new = state.files.get(path, UNKNOWN), given.get("old_string"), given.get("new_string")
        if call.tool.name == "Edit":
            after = replayed(before, [(old, new, given.get("replace_all") is True)])
        elif given.get("mode") == "append" and not before.absent:
            added = exact_side(given.get("content"))
            after = (
                Side(before.content, before.data + added.data) if before.whole and added.whole else UNKNOWN
            )
        else:
            after = exact_side(given.get("content"))
        kept = sum(len(side.data) for name, side in state.files.items() if name != path)
        state.files[path] = after if kept + len(after.data) <= _MOST_KEPT_BYTES else UNKNOWN
        if call.tool.name == "Edit" and not (after.known or given.get("replace_all")):
            return fragment(path, old, new, normalised=True)
        return change_between(path, before, after)


def _about(log: Path) -> Json:
    return documents.peek(log.parent.parent.parent / "state.json")


class KimiReader(Reader):
    agent, label, version, tools = "kimi", "Kimi Code", 1, TOOLS

    def roots(self, home: Home) -> list[Path]:
        return [home.folder("KIMI_CODE_HOME", ".kimi-code") / "sessions"]

    def enters(self, root: Path, folder: Path) -> bool:
        return len(folder.relative_to(root).parts) <= 4

    def wants(self, path: Path) -> bool:
        return path.name == LOG and path.parent.parent.name == "agents"

    def recognises(self, path: Path) -> bool:
        return any(
            each.get("type") == "metadata" and {"protocol_version", "created_at"} <= each.keys()
            for each in first_objects(path, 1)
        )

    def is_log(self, path: Path) -> bool:
        return True

    def companions(self, path: Path) -> list[Path]:
        return (
            [each for each in sorted(path.parent.parent.glob(f"*/{LOG}")) if each != path]
            if self.wants(path)
            else []
        )

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return read_log(path, cursor, _Parser)

    def resume_command(self, session: str) -> list[str]:
        return ["kimi", "--session", session]
