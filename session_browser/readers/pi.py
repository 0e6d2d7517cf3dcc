"""Pi's sessions, whose layout Oh My Pi and OpenClaw share: one log each, whose records form a tree."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Kind
from session_browser.domain.messages import (
    Action,
    Mark,
    MessageKind,
)
from session_browser.domain.records import (
    Record,
    Relation,
    SessionRecord,
    TurnRecord,
)
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    exact_side,
    patched,
)
from session_browser.readers.json_lines import Line, first_objects, json_lines, open_plain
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
        Action.READ: "read",
        Action.SEARCH: "grep find ls glob",
        Action.EDIT: "edit write",
        Action.RUN: "bash exec",
        Action.WEB: "fetch web_fetch web_search",
        Action.PLAN: "todo_write",
    }
)
_SILENT = ("thinking_level_change", "label", "custom", "context_edit")
_FILE_NAME = re.compile(r"(?:.*_)?([\w-]+)\.jsonl")


class _State(Thread):
    forked_at: int | None = None  # what is older was copied from the original
    known: set[str] = set()  # files that the session has shown to exist  # noqa: RUF012
    last: str | None = None  # the id of the latest record
    turns: list[str] = []  # noqa: RUF012


class _Parser(ThreadParser[_State]):
    state_type = _State

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state, kind, time = self.state, record.get("type"), as_time(record.get("timestamp"))
        if kind == "session":
            yield self._header(record, time)
            return
        if not state.session:
            return
        key = as_text(record.get("id")) or digest(record).hex()
        if (parent := as_text(record.get("parentId"))) != state.last and state.last and "parentId" in record:
            yield from self._go_back(parent, line)
        state.last = key
        match record:
            case {"type": "message", "message": dict(message)}:
                yield from self._message(key, message, time, line)
            case {"type": "model_change"}:
                yield SessionRecord(state.session, model=first_text(record, "modelId", "model"))
            case {"type": "session_info"}:
                yield SessionRecord(state.session, title=as_text(record.get("name")))
            case {"type": "compaction" | "branch_summary" | "usage"}:
                yield from state.say(
                    key,
                    MessageKind.SUMMARY if kind == "compaction" else MessageKind.NOTICE,
                    record.get("summary"),
                    time,
                )
                yield from self._usage(key, record, time)
            case {"type": "custom_message"}:
                yield from state.say(
                    key, MessageKind.NOTICE, record.get("display") and text_of(record.get("content")), time
                )
            case _ if kind not in _SILENT:
                yield from self.keep_raw(line)

    def _header(self, record: Json, time: int | None) -> SessionRecord:
        state = self.state
        state.session, state.workspace = (
            as_text(record.get("id")) or self.path.stem,
            as_text(record.get("cwd")),
        )
        source = first_text(record, "parentSession", "branchedFrom") or ""
        original = _FILE_NAME.fullmatch(re.split(r"[/\\]", source)[-1])
        state.forked_at = time if original else None
        return SessionRecord(
            state.session,
            title=as_text(record.get("title")),
            workspace=state.workspace,
            parent=original[1] if original else None,
            relation=Relation.FORK if original else None,
        )

    def _go_back(self, parent: str | None, line: Line) -> Iterator[Record]:
        """The person took another branch. Finding it means reading the log again, which is rare."""
        state, links = self.state, dict[object, object]()
        with open_plain(self.path) as file:
            for earlier in (
                each.value for each in json_lines(file) if each.number < line.number and each.value
            ):
                links[as_text(earlier.get("id"))] = as_text(earlier.get("parentId"))
        if parent is not None and parent not in links:  # OpenClaw names a call as the parent of its result
            return
        chain: list[object] = []
        name: object = parent
        while name is not None and len(chain) <= len(links):
            chain.append(name)
            name = links.get(name)
        kept = set(chain)
        for turn in state.turns:
            yield TurnRecord(state.session, turn, abandoned=turn not in kept)

    def _message(self, key: str, message: Json, time: int | None, line: Line) -> Iterator[Record]:
        state = self.state
        match message.get("role"):
            case "user":
                state.turns.append(key)
                yield from state.prompt(
                    key, parts_of(message.get("content")), time, copied=self._is_copy(time) or None
                )
            case "assistant":
                yield from self._reply(key, message, time)
            case "toolResult" if call := state.calls.get(str(message.get("toolCallId"))):
                failed = message.get("isError") is True
                change = None if failed else self._change(call, as_object(message.get("details")))
                yield from state.finish(call, message.get("content"), time, failed=failed, change=change)
            case "bashExecution":  # typed by the person
                yield from state.say(
                    key,
                    MessageKind.NOTICE,
                    f"$ {message.get('command')}\n{message.get('output') or ''}",
                    time,
                )
            case role if role != "system":
                yield from self.keep_raw(line)

    def _reply(self, key: str, message: Json, time: int | None) -> Iterator[Record]:
        state, reason = self.state, message.get("stopReason")
        for at, block in enumerate(map(as_object, as_list(message.get("content")))):
            if block.get("type") == "toolCall":
                yield state.call(
                    f"{key}:{at}", TOOLS, (block.get("id"), block.get("name"), block.get("arguments")), time
                )
            elif block.get("type") == "thinking":
                yield from state.say(f"{key}:{at}", MessageKind.THINKING, block.get("thinking"), time)
            else:
                yield from state.say(
                    f"{key}:{at}",
                    MessageKind.TEXT,
                    block.get("text"),
                    time,
                    Mark.GOES_ON if reason == "toolUse" else Mark.NONE,
                )
        if reason in ("error", "aborted"):
            yield from state.say(
                key,
                MessageKind.NOTICE,
                "Interrupted" if reason == "aborted" else f"Error: {message.get('errorMessage')}",
                time,
            )
        yield SessionRecord(state.session, model=as_text(message.get("model")))
        yield from self._usage(key, message, time)

    def _usage(self, key: str, holder: Json, time: int | None) -> list[Record]:
        counts = tuple(
            map(as_object(holder.get("usage")).get, ("input", "output", "cacheRead", "cacheWrite"))
        )
        return [] if self._is_copy(time) else self.state.usage(key, counts, holder.get("model"), time)

    def _is_copy(self, time: int | None) -> bool:
        return (time or 0) < (self.state.forked_at or 0)

    def _change(self, call: Call, details: Json) -> Change | None:
        state, path = self.state, paths.relative(call.path.removeprefix("@"), self.state.workspace)
        existed = path in state.known
        if call.tool.action not in (Action.READ, Action.EDIT) or not call.path or path.startswith("~"):
            return None
        state.known.add(path)
        if call.tool.name == "write":
            after = exact_side(call.given.get("content"))
            return (
                Change(path, Kind.EDIT, UNKNOWN, after)
                if existed
                else Change(path, Kind.CREATE, ABSENT, after, doubts=(Doubt.OVERWRITE,))
            )
        if call.tool.name != "edit":
            return None
        # It reads every file as UTF-8, and writes back what it made of it.
        return patched(
            path, details.get("patch") or _unified(as_text(details.get("diff")) or ""), (Doubt.STRAY_BYTES,)
        )


def _unified(numbered: str) -> str:
    """Older versions have only a diff for display: a sign, a line's number and its text, with dots between
    hunks.
    """
    hunks, shift = [], 0
    for block in re.split(r"(?m)^ +\.\.\.$", numbered):
        if rows := re.findall(r"(?m)^([ +-]) *(\d{1,9}) (.*)$", block):
            old, new = (sum(sign != other for sign, *_ in rows) for other in "+-")
            start = int(rows[0][1]) - shift * (rows[0][0] == "+")
            hunks.append(
                f"@@ -{start - (not old)},{old} +{start + shift - (not new)},{new} @@\n"
                + "".join(f"{sign}{text}\n" for sign, _, text in rows)
            )
            shift += new - old
    return "".join(hunks)


class PiReader(Reader):
    agent, label, version, tools = "pi", "Pi", 1, TOOLS

    def roots(self, home: Home) -> list[Path]:
        own = home.folder("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"
        named = home.environment.get("PI_CODING_AGENT_SESSION_DIR")
        others = [
            home.path / ".omp/agent/sessions",
            *sorted(home.folder("OPENCLAW_STATE_DIR", ".openclaw").glob("agents/*/sessions")),
        ]
        return [own, *([Path(os.path.expanduser(named))] if named else ()), *filter(os.path.isdir, others)]

    def wants(self, path: Path) -> bool:
        return path.suffix == ".jsonl" and not path.name.endswith(".trajectory.jsonl")

    def passes_over(self, path: Path) -> bool:
        return True

    def recognises(self, path: Path) -> bool:
        return any(
            each.get("type") == "session" and {"id", "cwd", "timestamp"} <= each.keys()
            for each in first_objects(path, 2)
        )

    def is_log(self, path: Path) -> bool:
        return True

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return read_log(path, cursor, _Parser)

    def resume_command(self, session: str) -> list[str]:
        return ["pi", "--session", session]
