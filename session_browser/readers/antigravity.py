"""Antigravity's transcripts, from a public description of them. Calls and results pair by order alone."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, change_between
from session_browser.domain.messages import (
    Action,
    Mark,
    MessageKind,
    Text,
)
from session_browser.domain.records import (
    Record,
    SessionRecord,
)
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    exact_side,
    patched,
)
from session_browser.readers.json_lines import Line, first_objects, json_lines, open_plain
from session_browser.readers.log import ThreadParser, read_log
from session_browser.readers.thread import Call, Thread
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import (
    Json,
    as_count,
    as_list,
    as_object,
    as_text,
    as_time,
    digest,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "view_file",
        Action.SEARCH: "grep_search list_dir find_by_name",
        Action.EDIT: "write_to_file replace_file_content multi_replace_file_content",
        Action.RUN: "run_command",
        Action.WEB: "search_web read_url_content",
        Action.OTHER: "ask_question ask_permission list_permissions define_subagent send_message",
    }
)
FULL, SHORT = "transcript_full.jsonl", "transcript.jsonl"
_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)
_MODEL = re.compile(r"`Model Selection` from .*? to (.+?)\.(?:\s|$)")
_DIFF = re.compile(r"\[diff_block_start\]\n(.*)\[diff_block_end\]", re.DOTALL)


class _Parser(ThreadParser[Thread]):
    state_type = Thread

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state, time, text = (
            self.state,
            as_time(record.get("created_at")),
            as_text(record.get("content")) or "",
        )
        key = f"{as_count(record.get('step_index'))}:{time}"
        if not state.session:
            in_place = self.path.parent.parent.name == ".system_generated"
            state.session = self.path.parents[2].name if in_place else digest(record).hex()
            yield SessionRecord(state.session)
        match record.get("type"):
            case "USER_INPUT":
                state.calls, state.workspace, model = (
                    {},
                    state.workspace or self._workspace(),
                    _MODEL.search(text),
                )
                yield SessionRecord(
                    state.session, workspace=state.workspace, model=model[1] if model else None
                )
                yield from state.prompt(
                    key, [Text(asked[1].strip() if (asked := _REQUEST.search(text)) else text)], time
                )
            case "PLANNER_RESPONSE":
                yield from self._response(key, record, time)
            case "CHECKPOINT":
                yield from state.say(key, MessageKind.SUMMARY, text, time)
            case "SYSTEM_MESSAGE" | "CONVERSATION_HISTORY" | "ERROR_MESSAGE":
                yield from state.say(key, MessageKind.NOTICE, text, time)
            case _ if call := next(iter(state.calls.values()), None):
                failed = record.get("status") == "ERROR" or "The command failed with exit code" in text[:300]
                is_edit = call.tool.action is Action.EDIT and record.get("type") == "CODE_ACTION"
                yield from state.finish(
                    call, text, time, failed=failed, change=_change(call, record) if is_edit else None
                )
            case _:
                yield from self.keep_raw(line)

    def _response(self, key: str, record: Json, time: int | None) -> Iterator[Record]:
        state, calls = self.state, as_list(record.get("tool_calls"))
        state.calls = {}  # a result comes at once or never
        yield from state.say(f"{key}:thinking", MessageKind.THINKING, record.get("thinking"), time)
        yield from state.say(
            key, MessageKind.TEXT, record.get("content"), time, Mark.GOES_ON if calls else Mark.NONE
        )
        for at, call in enumerate(map(as_object, calls)):
            given = as_object(call.get("args"))
            if (first_text(given, "toolSummary", "toolAction", "TargetFile", "Cwd") or "").startswith('"'):
                given = {
                    name: decoded_arguments(value) for name, value in given.items()
                }  # each was encoded twice
            if "tool_calls" in as_list(record.get("truncated_fields")):
                given.pop("CodeContent", None)
            if (
                state.workspace is None
                and (folder := as_text(given.get("Cwd")))
                and paths.is_absolute(folder)
            ):
                state.workspace = folder
                yield SessionRecord(state.session, workspace=folder)
            yield state.call(f"{key}:{at}", TOOLS, (None, call.get("name"), given), time)

    def _workspace(self) -> str | None:
        """Only the log of interactive prompts names it."""
        with suppress(OSError, IndexError), open_plain(self.path.parents[4] / "history.jsonl") as file:
            for line in json_lines(file):
                if line.value and line.value.get("conversationId") == self.state.session:
                    return as_text(line.value.get("workspace"))
        return None


def _change(call: Call, result: Json) -> Change:
    """Whatever the record does not prove stays unknown, so that a revert is refused."""
    if call.tool.name == "write_to_file":
        before = ABSENT if call.given.get("Overwrite") is False else UNKNOWN
        return change_between(call.path, before, exact_side(call.given.get("CodeContent")))
    block = None if result.get("truncated_fields") else _DIFF.search(str(result.get("content")))
    return patched(call.path, block[1] if block else None)


class AntigravityReader(Reader):
    agent, label, version, tools = "antigravity", "Antigravity", 1, TOOLS

    def roots(self, home: Home) -> list[Path]:
        own, *others = (
            home.path / ".gemini" / name / "brain"
            for name in ("antigravity-cli", "antigravity", "antigravity-ide")
        )
        return [own, *filter(os.path.isdir, others)]

    def enters(self, root: Path, folder: Path) -> bool:
        return folder.parent == root or folder.name in (".system_generated", "logs")

    def wants(self, path: Path) -> bool:
        return path.name == FULL or (
            path.name == SHORT and path.parent.name == "logs" and not path.with_name(FULL).exists()
        )

    def passes_over(self, path: Path) -> bool:
        return True

    def recognises(self, path: Path) -> bool:
        is_copy = path.name == SHORT and path.with_name(FULL).exists()
        return not is_copy and any(
            {"step_index", "source", "type"} <= each.keys() for each in first_objects(path, 3)
        )

    def is_log(self, path: Path) -> bool:
        return True

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return read_log(path, cursor, _Parser)

    def resume_command(self, session: str) -> list[str]:
        return ["agy", "--conversation", session]
