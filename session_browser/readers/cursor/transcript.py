"""An agent transcript: prompts, replies and calls, with no results, ids or usage.

The older one, in plain text, does not quote arguments faithfully, so it gives no edits.
"""

import hashlib
import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from msgspec import Struct

from session_browser.domain import paths
from session_browser.domain.messages import Action, MessageKind, ToolCall, json_text
from session_browser.domain.records import Checkpoint, MessageRecord, Record, Relation, SessionRecord
from session_browser.readers.contract import recently_written
from session_browser.readers.cursor import layout, tools
from session_browser.readers.cursor.thread import Thread, typed_text, user_records
from session_browser.readers.cursor.tools import file_of, tool_call
from session_browser.readers.documents import head, read_bytes
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser, read_log
from session_browser.readers.values import Json, as_list, as_object, as_text

_LINE = re.compile(rb'^[ \t]*\{ *"role" *: *"(?:user|assistant)" *, *"message" *: *\{ *"content"', re.M)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OPENING = re.compile(rb"\s*user:[ \t]*\r?\n\s*<")
_SPEAKER = re.compile(r"^(user|assistant):[ \t]*$", re.M)
# A marker's body is the rest of its line and the indented lines below it.
_MARKED = re.compile(r"^\[(Thinking|Tool call|Tool result)\](.*(?:\n(?:[ \t].*)?$)*)", re.M)
_ARGUMENT = re.compile(r"^(\w+)(?:: |=)(.*(?:\n(?!\w+(?:: |=)).*)*)", re.M)


def is_json_transcript(path: Path) -> bool:
    return _LINE.search(head(path)) is not None


def session_id(path: Path, opening: str) -> str:
    """Only the file's name has it. Two renamed copies must not become one session for sharing a name."""
    name = os.fsencode(path.stem).decode(errors="replace")
    if layout.is_transcript(path) or _UUID.fullmatch(name):
        return name
    return f"{name}-{hashlib.sha256(opening.encode()).hexdigest()[:8]}"


def workspace_from(transcript: Path, call: ToolCall) -> str | None:
    given = as_object(call.arguments)
    named = file_of(given) or as_text(given.get("target_directory") or given.get("working_directory"))
    if not named or not paths.is_absolute(named):
        return None
    above = accumulate(paths.absolute(named, None).split("/"), lambda folder, name: f"{folder}/{name}")
    return next((folder for folder in above if folder and layout.is_project(transcript, folder)), None)


class _State(Struct):
    thread: Thread | None = None
    workspace: str | None = None


class Parser(LogParser[_State]):
    state_type = _State

    def place(self) -> tuple[str | None, str | None]:
        thread = self.state.thread
        return (thread.session, thread.turn) if thread else (None, None)

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        role, thread = record.get("role"), self.state.thread
        if role not in ("user", "assistant"):
            if record.get("type") != "turn_ended":
                yield from self.keep_raw(line)
            elif thread and record.get("error"):
                yield from thread.note(json_text(record["error"]))
            return
        content = record["message"]["content"]
        if not isinstance(content, str | list):
            raise TypeError("the content is neither text nor a list")
        blocks = [*map(as_object, as_list(content))] or [{"type": "text", "text": content or ""}]
        text = "\n".join(filter(None, (as_text(block.get("text")) for block in blocks)))
        parent = layout.parent_of(self.path)
        if thread is None:
            thread = self.state.thread = Thread(session_id(self.path, text))
            relation = Relation.SUBAGENT if parent else None
            yield SessionRecord(thread.session, parent=parent.stem if parent else None, relation=relation)
        if role == "user":
            yield from user_records(thread, text, _subagent_prompt(parent, text) if parent else None)
        else:
            for block in blocks:
                yield from self._block(thread, block)

    def _block(self, thread: Thread, block: Json) -> Iterator[Record]:
        match block.get("type"):
            case "text":
                yield from thread.say(as_text(block.get("text")))
            case "thinking":
                yield from thread.think(as_text(block.get("thinking")))
            case "tool_use":
                call = tool_call(block.get("name"), block.get("input"))
                if self.state.workspace is None and (workspace := workspace_from(self.path, call)):
                    self.state.workspace = workspace
                    yield SessionRecord(thread.session, workspace=workspace)
                yield from thread.call(call, tools.requested_changes(call))
            case _:
                yield from thread.note(json_text(block), MessageKind.UNRECOGNISED)


def _subagent_prompt(parent: Path, text: str) -> str | None:
    """The parent's turn that gave a subagent this brief, since nothing else links the two."""
    brief = typed_text(text)
    with suppress(OSError):
        for record in read_log(parent, None, Parser):
            match record:
                case MessageRecord(parts=[ToolCall(action=Action.AGENT, arguments={"prompt": str(given)})]):
                    if given.strip() == brief:
                        return record.turn
    return None


def is_plain_transcript(path: Path) -> bool:
    start = head(path)
    return _OPENING.match(start) is not None and b"<user_query>" in start


def read_plain_transcript(path: Path) -> Iterator[Record]:
    _, *pieces = _SPEAKER.split(read_bytes(path).decode(errors="replace").replace("\r\n", "\n"))
    speeches = list(zip(pieces[::2], pieces[1::2], strict=True))
    if (
        speeches
        and speeches[-1][0] == "user"
        and "</user_query>" not in speeches[-1][1]
        and recently_written(path)
    ):
        speeches.pop()
    if speeches:
        thread = Thread(session_id(path, speeches[0][1].strip()))
        yield SessionRecord(thread.session)
        for speaker, text in speeches:
            yield from user_records(thread, text) if speaker == "user" else _reply(path, thread, text)
    yield Checkpoint()


def _reply(path: Path, thread: Thread, text: str) -> Iterator[Record]:
    first, *pieces = _MARKED.split(text)
    yield from thread.say(first)
    for marker, body, after in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        name, _, below = body.partition("\n")
        below = textwrap.dedent(below).strip()
        if marker == "Thinking":
            yield from thread.think(body)
        elif marker == "Tool call":
            call = tool_call(name.strip(), dict(_ARGUMENT.findall(below)) or below)
            yield SessionRecord(thread.session, workspace=workspace_from(path, call))
            yield from thread.call(call)
        elif below:
            yield from thread.note(body)
        yield from thread.say(after)
