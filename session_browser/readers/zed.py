"""Zed's threads, from its source: one database, with each thread as compressed JSON.

Messages have no times.
"""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import zstandard

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, change_between
from session_browser.domain.messages import (
    Action,
    Attachment,
    MessageKind,
    Part,
    Text,
)
from session_browser.domain.records import (
    Record,
    Relation,
    SessionRecord,
)
from session_browser.readers import documents, sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    text_side,
)
from session_browser.readers.json_lines import decode_json
from session_browser.readers.thread import Call, Thread
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import (
    Json,
    as_list,
    as_object,
    as_text,
    as_time,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "read_file",
        Action.SEARCH: "grep find_path list_directory diagnostics",
        Action.EDIT: "edit_file streaming_edit_file write_file delete_path move_path copy_path",
        Action.RUN: "terminal",
        Action.WEB: "fetch web_search search_web",
        Action.AGENT: "spawn_agent subagent",
        Action.PLAN: "thinking update_plan",
        Action.OTHER: "now create_directory",
    }
)
_THREADS = "SELECT id, updated_at, summary, length(data) FROM threads ORDER BY updated_at DESC"
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _document(row: Json) -> Json:
    data = row["data"] if isinstance(row["data"], bytes) else str(row["data"]).encode()
    try:
        if row["data_type"] == "zstd":
            data = zstandard.ZstdDecompressor().stream_reader(data).read(documents.MAX_DOCUMENT_BYTES // 4)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    document = as_object(decode_json(data)[0])
    if document.get("version") in (None, "0.1.0", "0.2.0"):
        raise ValueError("it has an older layout, which Zed converts once the thread goes on")
    return document


def _thread(connection: sqlite3.Connection, listed: sqlite3.Row) -> Iterator[Record]:
    row = dict(connection.execute("SELECT * FROM threads WHERE id = ?", (listed[0],)).fetchone())
    document, updated = _document(row), as_time(row["updated_at"])
    snapshots = as_list(as_object(document.get("initial_project_snapshot")).get("worktree_snapshots"))
    folders = (as_text(row.get("folder_paths")) or "").splitlines() or [
        str(each["worktree_path"]) for each in snapshots
    ]
    thread = Thread(str(row["id"]), next(iter(folders), None))
    model, parent = as_text(as_object(document.get("model")).get("model")), as_text(row.get("parent_id"))
    yield SessionRecord(
        thread.session,
        title=as_text(row["summary"]) or None,
        workspace=thread.workspace,
        model=model,
        parent=parent,
        relation=Relation.SUBAGENT if parent else None,
        created=as_time(row.get("created_at")),
        updated=updated,
    )
    yield from thread.usage(
        "total", tuple(map(as_object(document.get("cumulative_token_usage")).get, _COUNTS)), model, updated
    )
    for at, message in enumerate(as_list(document.get("messages"))):
        match message:
            case {"User": dict(user)}:
                yield from thread.prompt(
                    as_text(user.get("id")) or str(at), list(map(_part, as_list(user.get("content")))), None
                )
            case {"Agent": dict(reply)}:
                yield from _reply(thread, f"{thread.turn}:{at}", reply, folders)
            case other if other != "Resume":
                yield documents.kept_raw(thread.session, f"{thread.turn}:{at}", thread.turn, other)


def _part(content: object) -> Part:
    match content:
        case {"Text": str(text)}:
            return Text(text)
        case {"Image": {"source": str(data)}}:
            return Attachment(None, "image/png", data)
    return Attachment("Mention", None, content)


def _reply(thread: Thread, key: str, reply: Json, folders: list[str]) -> Iterator[Record]:
    for at, content in enumerate(as_list(reply.get("content"))):
        match content:
            case {"Text": text}:
                yield from thread.say(f"{key}:{at}", MessageKind.TEXT, text, None)
            case {"Thinking": {"text": text}}:
                yield from thread.say(f"{key}:{at}", MessageKind.THINKING, text, None)
            case {"ToolUse": dict(use)}:
                given = as_object(decoded_arguments(use.get("raw_input"))) or use.get("input")
                yield thread.call(f"{key}:{at}", TOOLS, (use.get("id"), use.get("name"), given), None)
    for name, result in as_object(reply.get("tool_results")).items():
        if call := thread.calls.get(name):
            content, output = result.get("content"), as_object(result.get("output"))
            parts = map(_part, content if isinstance(content, list) else [content])
            text = "\n".join(part.text for part in parts if isinstance(part, Text))
            call.child = as_text(output.get("session_id")) if call.tool.action is Action.AGENT else None
            yield from thread.finish(
                call,
                text,
                None,
                failed=result.get("is_error") is True or "error" in output,
                change=_change(call, output, folders),
            )


def _change(call: Call, output: Json, folders: list[str]) -> Change | None:
    """Only a result with both texts is an edit. Any other call stays one that may have written."""
    name = first_text(output, "input_path", "original_path")
    if not name or (path := _placed(name, folders)) is None or "new_text" not in output:
        return None
    before, after = text_side(output.get("old_text")), text_side(output["new_text"])
    if (
        before.whole and not before.data and call.given.get("mode") != "edit"
    ):  # a new file looks like an empty one
        before = ABSENT if call.given.get("mode") == "create" else UNKNOWN
    return change_between(path, before, after)


def _placed(name: str, folders: list[str]) -> str | None:
    """A path starts with the name of one of the project's folders."""
    first, _, rest = name.replace("\\", "/").partition("/")
    matching = [folder for folder in folders if paths.project_name(folder) == first]
    return (
        name if paths.is_absolute(name) else paths.absolute(rest, matching[0]) if len(matching) == 1 else None
    )


class ZedReader(Reader):
    agent, label, version, tools, tables = "zed", "Zed", 1, TOOLS, "threads"

    def roots(self, home: Home) -> list[Path]:
        others = (
            home.path / "Library/Application Support/Zed",
            home.folder("LOCALAPPDATA", "AppData/Local") / "Zed",
        )
        own = home.folder("XDG_DATA_HOME", ".local/share") / "zed"
        return [folder / "threads" for folder in (own, *filter(os.path.isdir, others))]

    def wants(self, path: Path) -> bool:
        return path.name == "threads.db"

    def recognises(self, path: Path) -> bool:
        return {"summary", "data_type", "data"} <= sqlite.schema(path).get("threads", set())

    def is_expected_empty(self, path: Path) -> bool:
        return self.recognises(path)

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return sqlite.changed_sessions(path, cursor, _THREADS, _thread)
