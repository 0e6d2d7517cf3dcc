"""Qwen Code's sessions: a log with Gemini's messages, and backups of the files that a turn edits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from session_browser.diff.apply import applied
from session_browser.diff.lines import normalise
from session_browser.domain import paths
from session_browser.domain.annotations import Check
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.domain.messages import (
    Action,
    Effects,
    MessageKind,
    json_text,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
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
    patched,
    text_side,
)
from session_browser.readers.json_lines import Line, first_objects
from session_browser.readers.log import ThreadParser, read_log
from session_browser.readers.thread import Call, Thread, parts_of, text_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import (
    Json,
    as_list,
    as_object,
    as_text,
    as_time,
    digest,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "read_file read_many_files",
        Action.SEARCH: "glob grep_search search_file_content list_directory tool_search lsp",
        Action.EDIT: "edit replace write_file notebook_edit",
        Action.RUN: "run_shell_command",
        Action.WEB: "web_fetch web_search",
        Action.AGENT: "agent task",
        Action.PLAN: "todo_write exit_plan_mode enter_plan_mode",
        Action.OTHER: "ask_user_question skill save_memory",
    }
)
_SILENT = ("attribution_snapshot", "ui_telemetry", "at_command")
_COUNTS = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
_MOST_WAITING = 50


class _State(Thread):
    backups: dict[str, str | None] = {}  # of this turn, by path  # noqa: RUF012
    edited: set[str] = set()  # in this turn  # noqa: RUF012
    waiting: dict[str, EditRecord] = {}  # first edits, whose backup may be logged after them  # noqa: RUF012
    ran: bool = False  # a command in this turn, which may have made a backup stale
    model: str | None = None


class _Parser(ThreadParser[_State]):
    state_type = _State

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state, time = self.state, as_time(record.get("timestamp"))
        if not state.session:
            yield from self._header(record)
        if not state.session:
            return
        key, parts = (
            as_text(record.get("uuid")) or digest(record).hex(),
            as_list(as_object(record.get("message")).get("parts")),
        )
        copied = "forkedFrom" in record
        match record.get("type"):
            case "user" if (
                record.get("subtype") is None and record.get("provenance", "real_user") == "real_user"
            ):
                state.backups, state.edited, state.waiting, state.ran = {}, set(), {}, False
                yield from state.prompt(key, parts_of(parts), time, copied=copied or None)
                yield FactRecord(state.session, Check.VERSION, as_text(record.get("version")))
            case "user":
                steers = record.get("subtype") == "mid_turn_user_message"
                yield from state.say(
                    key, MessageKind.PROMPT if steers else MessageKind.NOTICE, text_of(parts), time
                )
            case "assistant":
                yield from self._reply(key, parts, time)
                state.model = as_text(record.get("model")) or state.model
                yield SessionRecord(state.session, model=state.model)
                counts = tuple(map(as_object(record.get("usageMetadata")).get, _COUNTS))
                yield from () if copied else state.usage(key, counts, state.model, time, overlap=True)
            case "tool_result":
                yield from self._results(parts, as_object(record.get("toolCallResult")), time)
            case _:
                yield from self._system(key, record, time, line)

    def _header(self, record: Json) -> Iterator[Record]:
        state, main, own = self.state, as_text(record.get("sessionId")), as_text(record.get("agentId"))
        if not main:
            return
        state.session, state.workspace = own or main, as_text(record.get("cwd"))
        original = as_text(as_object(record.get("forkedFrom")).get("sessionId"))
        about = documents.peek(self.path.with_suffix(".meta.json")) if own else {}
        state.model = as_text(as_object(about.get("persistedCliFlags")).get("model"))
        yield SessionRecord(
            state.session,
            title=as_text(about.get("description")),
            workspace=state.workspace,
            branch=as_text(record.get("gitBranch")),
            parent=as_text(about.get("parentAgentId")) or main if own else original,
            relation=Relation.SUBAGENT if own else Relation.FORK if original else None,
        )

    def _reply(self, key: str, parts: list[Json], time: int | None) -> Iterator[Record]:
        for at, part in enumerate(map(as_object, parts)):
            if call := as_object(part.get("functionCall")):
                yield self.state.call(
                    f"{key}:{at}", TOOLS, (call.get("id"), call.get("name"), call.get("args")), time
                )
            else:
                yield from self.state.say(
                    f"{key}:{at}",
                    MessageKind.THINKING if part.get("thought") else MessageKind.TEXT,
                    part.get("text"),
                    time,
                )

    def _results(self, parts: list[Json], outcome: Json, time: int | None) -> Iterator[Record]:
        state = self.state
        for answer in (as_object(as_object(part).get("functionResponse")) for part in parts):
            if (call := state.calls.get(str(answer.get("id")))) is None:
                continue
            response, display = as_object(answer.get("response")), as_object(outcome.get("resultDisplay"))
            said, failed = json_text(response.get("error") or response.get("output")), "error" in response
            state.ran |= (
                call.tool.action is not Action.EDIT and call.tool.effects is not Effects.NONE
            ) or call.tool.action is Action.AGENT
            if call.tool.action is Action.AGENT and (name := as_text(display.get("subagentName"))):
                call.child = f"{name}-{call.tool.id}"
            change = (
                _change(call, display, said, state.workspace) if call.tool.action is Action.EDIT else None
            )
            for made in state.finish(call, said, time, failed=failed, change=change):
                yield self._first(made) if isinstance(made, EditRecord) else made

    def _first(self, edit: EditRecord) -> EditRecord:
        """A backup is the file before the turn's first edit of it."""
        state, path = self.state, edit.change.path
        if path in state.edited:
            return edit
        state.edited.add(path)
        if path not in state.backups and len(state.waiting) < _MOST_WAITING:
            state.waiting[path] = edit
        return self._with_backup(edit)

    def _with_backup(self, edit: EditRecord) -> EditRecord:
        state, folder = (
            self.state,
            self.path.parent.parent.parent.parent / "file-history" / self.state.session,
        )
        name = state.backups.get(edit.change.path)
        if (
            not name
            or not re.fullmatch(r"[\w-]+", state.session)
            or not (backup := backup_side(folder, name)).whole
        ):
            return edit
        return structs.replace(
            edit, change=_completed(edit.change, backup, is_fresh=not state.ran), lines=None
        )

    def _system(self, key: str, record: Json, time: int | None, line: Line) -> Iterator[Record]:
        state, payload = self.state, as_object(record.get("systemPayload"))
        match record.get("subtype"):
            case "file_history_snapshot":
                for snapshot in map(as_object, as_list(payload.get("snapshots"))[-1:]):
                    for name, backup in as_object(snapshot.get("trackedFileBackups")).items():
                        state.backups[path := paths.relative(name, state.workspace)] = as_text(
                            as_object(backup).get("backupFileName")
                        )
                        yield from map(self._with_backup, filter(None, [state.waiting.pop(path, None)]))
            case "chat_compression":
                history = as_list(payload.get("compressedHistory"))
                yield from state.say(
                    key, MessageKind.SUMMARY, history and text_of(as_object(history[0]).get("parts")), time
                )
            case "slash_command":
                yield from state.say(
                    key,
                    MessageKind.NOTICE,
                    payload.get("phase") == "invocation" and payload.get("rawCommand"),
                    time,
                )
            case "custom_title":
                yield SessionRecord(state.session, title=as_text(payload.get("customTitle")))
            case "ui_telemetry" if (event := as_object(payload.get("uiEvent"))).get(
                "event.name"
            ) == "qwen-code.api_error":
                yield from state.say(
                    key,
                    MessageKind.NOTICE,
                    f"API error: {first_text(event, 'error_message', 'error') or ''}",
                    time,
                )
            case other if other not in _SILENT:
                yield from self.keep_raw(line)


def _change(call: Call, display: Json, said: str, workspace: str | None) -> Change | None:
    """The texts on display have no BOM or CR, and a long one has lost its middle."""
    given, path = call.given, as_text(display.get("filePath")) or call.path
    if not path or call.tool.name == "notebook_edit":
        return None
    path, is_write = paths.relative(path, workspace), call.tool.name == "write_file"
    before, after = (
        UNKNOWN if display.get(f"{name}Truncated") else text_side(display.get(name))
        for name in ("originalContent", "newContent")
    )
    amended = "modified the `" in said[:1000]  # by the person, so the arguments are not what was written
    if re.match(r"Successfully created and wrote|Created new file", said):
        written = UNKNOWN if amended else exact_side(given.get("content" if is_write else "new_string"))
        return Change(
            path,
            Kind.CREATE,
            ABSENT,
            written if written.known and not paths.is_windows(workspace or "") else after,
        )
    if is_write and not (after.known or amended):
        after = text_side(given.get("content"))
    if before.known and after.known:
        return Change(path, Kind.EDIT, before, after, doubts=(Doubt.MIXED_ENDS,))
    if "fileDiff" in display and not display.get("fileDiffTruncated"):
        return patched(path, display["fileDiff"], (Doubt.MIXED_ENDS,))
    if is_write or amended or given.get("replace_all"):
        return Change(path, Kind.EDIT, UNKNOWN, after)
    change = fragment(path, given.get("old_string"), given.get("new_string"), normalised=True)
    return structs.replace(change, doubts=(*change.doubts, Doubt.MIXED_ENDS))


def _completed(change: Change, backup: Side, *, is_fresh: bool) -> Change:
    """With the backup's true bytes, where those fit what the record shows."""
    plain = normalise(backup.data)
    if change.before.whole and change.after.whole:
        if plain == change.before.data:
            return Change(change.path, Kind.EDIT, backup, change.after)
        with suppress(UnicodeError):
            if plain.decode("latin-1") == change.before.data.decode():
                return Change(
                    change.path,
                    Kind.EDIT,
                    backup,
                    Side(Content.TEXT, change.after.data.decode().encode("latin-1")),
                )
    elif is_fresh and change.hunks and (fit := applied(backup, change)):
        return Change(change.path, Kind.EDIT, backup, Side(Content.TEXT, normalise(fit[1].data)))
    elif is_fresh and change.kind is Kind.EDIT and change.hunks is None:
        return Change(change.path, Kind.EDIT, backup, change.after)
    return change


class QwenCodeReader(Reader):
    agent, label, version, tools, tried = "qwen-code", "Qwen Code", 1, TOOLS, "0.24.4"

    def roots(self, home: Home) -> list[Path]:
        own = home.folder("QWEN_HOME", ".qwen")
        return [
            (home.folder("QWEN_RUNTIME_DIR", "") if home.environment.get("QWEN_RUNTIME_DIR") else own)
            / "projects"
        ]

    def wants(self, path: Path) -> bool:
        return path.suffix == ".jsonl" and (
            path.parent.name == "chats" or path.parent.parent.name == "subagents"
        )

    def recognises(self, path: Path) -> bool:
        return any(
            {"uuid", "sessionId"} <= each.keys() and "parts" in as_object(each.get("message"))
            for each in first_objects(path, 10)
        )

    def is_log(self, path: Path) -> bool:
        return True

    def companions(self, path: Path) -> list[Path]:
        return sorted((path.parent.parent / "subagents" / path.stem).glob("*.jsonl"))

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return read_log(path, cursor, _Parser)

    def resume_command(self, session: str) -> list[str]:
        return ["qwen", "--resume", session]
