"""`store.db`, in which the command-line agent keeps one conversation.

Its `meta` row names a root blob, which lists the messages in order as Protocol Buffers. Each is a blob of
JSON.
"""

import hashlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from session_browser.domain.changes import Change
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Action, MessageKind, ToolCall, json_text
from session_browser.domain.records import Problem, Record, Relation, Restart, SessionRecord, TurnRecord
from session_browser.readers.cursor import tools
from session_browser.readers.cursor.thread import Thread, user_records
from session_browser.readers.cursor.tools import file_of, tool_call, without_keys
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text
from session_browser.readers.vscode import path_of

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MESSAGES, _WORKSPACES, _SUMMARISED = 1, 9, 13  # fields of the root; an archive of the last has the first too
_WORKSPACE = re.compile(
    r"(?:^Workspace Path:|path of the user's workspace is) (.+?)(?:\.? *$|\. The user|\.?</)", re.M
)
_UNTITLED = "New Agent"


def protobuf_fields(data: bytes) -> dict[int, list[bytes]]:
    """The values that have a length, by field number. Raises ValueError."""
    found: dict[int, list[bytes]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, kind = divmod(tag, 8)
        if kind == _VARINT:
            at = _varint(data, at)[1]
        elif kind == _SIZED:
            size, at = _varint(data, at)
            found[number].append(data[at : at + size])
            at += size
        elif kind in _FIXED_SIZES:
            at += _FIXED_SIZES[kind]
        else:
            raise ValueError("a field is of no known type")
    if at > len(data):
        raise ValueError("a field is cut short")
    return found


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number is cut short")


def has_tables(tables: dict[str, set[str]]) -> bool:
    return tables.get("meta") == {"key", "value"} and tables.get("blobs") == {"id", "data"}


class Store:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._execute = path, connection.execute
        self._problems: list[Problem] = []
        row = self._execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'").fetchone()
        text = (row and row[0]) or "{}"
        try:
            self._meta = as_object(decode_json(text.encode() if text[0] == "{" else bytes.fromhex(text))[0])
        except ValueError:
            raise SourceError("has a `meta` row that cannot be read") from None
        self._session = as_text(self._meta.get("agentId"))

    def changed(self, cursor: bytes | None) -> Generator[Record, None, bytes | None]:
        """Returns the next cursor. Blobs are named by their content, so the `meta` row shows every change."""
        stamp = hashlib.sha256(ascii(without_keys(self._meta)).encode()).digest()
        if stamp != cursor:
            if cursor:
                yield Restart()
            yield from self._records()
        return None if self._problems else stamp

    def conversation(self, session: str) -> list[Record]:
        records = list(self._records()) if session == self._session else []
        return records if any(isinstance(record, TurnRecord) for record in records) else []

    def _records(self) -> Iterator[Record]:
        if not self._session:
            if self._meta:
                raise SourceError("does not name its conversation")
            return
        names, workspace = self._outline()
        title = as_text(self._meta.get("name"))
        title = None if title == _UNTITLED else title
        if names or title:
            parent = as_text(as_object(self._meta.get("subagentInfo")).get("parentAgentId"))
            yield SessionRecord(
                self._session,
                title=title,
                workspace=workspace,
                model=as_text(self._meta.get("lastUsedModel")),
                created=as_milliseconds(self._meta.get("createdAt")),
                parent=parent,
                relation=Relation.SUBAGENT if parent else None,
            )
            thread, messages = Thread(self._session), [*filter(None, map(self._message, names))]
            for index in range(len(messages)):
                yield from _message_records(thread, messages, index, find_workspace=workspace is None)
        yield from self._problems

    def _outline(self) -> tuple[list[bytes], str | None]:
        name = as_text(self._meta.get("latestRootBlobId"))
        if not name or not self._execute("SELECT 1 FROM blobs LIMIT 1").fetchone():
            return [], None
        root = self._fields(name)
        present = set(root.get(_MESSAGES, []))
        archives = (self._fields(each.hex()) for each in root.get(_SUMMARISED, []))
        earlier = [each for archive in archives for each in archive.get(_MESSAGES, []) if each not in present]
        folders = (path_of(each.decode(errors="replace")) for each in root.get(_WORKSPACES, []))
        return earlier + root.get(_MESSAGES, []), next(filter(None, folders), None)

    def _fields(self, name: str) -> dict[int, list[bytes]]:
        try:
            return protobuf_fields(self._blob(name))
        except ValueError as error:
            self._report(name, error)
            return {}

    def _message(self, name: bytes) -> Json | None:
        try:
            message = decode_json(self._blob(name.hex()))[0]
            if not isinstance(as_object(message).get("content"), str | list):
                raise ValueError("it is not a message")
        except ValueError as error:
            self._report(name.hex(), error)
            return None
        return as_object(message)

    def _blob(self, name: str) -> bytes:
        row = self._execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (name,)).fetchone()
        if not row or row[0] is None:
            raise ValueError("it is missing")
        return bytes(row[0])

    def _report(self, name: str, error: ValueError) -> None:
        self._problems.append(Problem(str(self._path), None, f"blob {name[:12]} cannot be read: {error}"))


def _blocks(message: Json) -> list[Json]:
    return [*map(as_object, as_list(message["content"]))] or [{"type": "text", "text": message["content"]}]


def _options(message: Json) -> Json:
    return as_object(as_object(message.get("providerOptions")).get("cursor"))


def _message_records(
    thread: Thread, messages: list[Json], index: int, find_workspace: bool
) -> Iterator[Record]:
    message = messages[index]
    blocks = _blocks(message)
    text = "\n".join(filter(None, (as_text(block.get("text")) for block in blocks)))
    if _options(message).get("isSummary"):
        yield from thread.summarise(text)
    elif message.get("role") == "user":
        if find_workspace and text.lstrip().startswith("<user_info>") and (named := _WORKSPACE.search(text)):
            yield SessionRecord(thread.session, workspace=path_of(named[1].strip()))
        yield from user_records(thread, text)
    elif message.get("role") == "assistant":
        for block in blocks:
            match block.get("type"):
                case "text":
                    yield from thread.say(as_text(block.get("text")))
                case "reasoning" | "redacted-reasoning":
                    yield from thread.think(as_text(block.get("text")))
                case "tool-call":
                    yield from thread.call(*_call(block, *_answer(messages, index, block.get("toolCallId"))))
                case _:
                    yield from thread.note(json_text(without_keys(block)), MessageKind.UNRECOGNISED)


def _answer(messages: list[Json], index: int, call: object) -> tuple[Json | None, Json]:
    """A call's result as the model saw it, and Cursor's own account of it."""
    for later in range(index + 1, len(messages)):
        if (message := messages[later]).get("role") == "assistant" and messages[later - 1].get(
            "role"
        ) == "tool":
            break
        for block in _blocks(message):
            if block.get("type") == "tool-result" and block.get("toolCallId") == call:
                return block, as_object(_options(message).get("highLevelToolCallResult"))
    return None, {}


def _call(block: Json, answer: Json | None, account: Json) -> tuple[ToolCall, list[Change]]:
    name, arguments = block.get("toolName"), block.get("args", block.get("input"))
    if answer is None:
        return tool_call(name, arguments), []
    output, result = as_object(account.get("output")), answer.get("result", answer.get("output")) or ""
    if account.get("isError") or answer.get("isError") or (output and "success" not in output):
        return tool_call(
            name, arguments, error=json_text(result) or "Failed", refused="rejected" in output
        ), []
    call, success = tool_call(name, arguments, result), as_object(output.get("success"))
    path = file_of(success) or file_of(arguments)
    if call.action is Action.EDIT and path:
        if call.name == "Delete":
            return call, [tools.deletion_of(path, as_text(success.get("prevContent")))]
        if (after := as_text(success.get("afterFullFileContent"))) is not None:
            created = (as_text(success.get("diffString")) or "").startswith("--- /dev/null")
            before = as_text(success.get("beforeFullFileContent"))
            return call, [tools.change_between(path, before, after, created=created)]
    changes = tools.requested_changes(call)
    # An edit of no known file must leave its warning.
    return replace(call, result=None) if call.action is Action.EDIT and not changes else call, changes
