"""Mistral Vibe's sessions: the chunks of the generation that `CURRENT` names, and the journal since."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain.changes import ABSENT, Change, Kind, change_between
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import (
    Action,
    Mark,
    MessageKind,
    json_text,
)
from session_browser.domain.records import (
    Checkpoint,
    Record,
    Relation,
    SessionRecord,
)
from session_browser.readers import documents
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    exact_side,
    fragment,
    replayed,
    text_side,
)
from session_browser.readers.json_lines import json_lines, open_plain
from session_browser.readers.thread import Call, Thread, parts_of, text_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import (
    Json,
    as_list,
    as_milliseconds,
    as_object,
    as_text,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.READ: "file_system.read_file",
        Action.SEARCH: "file_system.grep",
        Action.EDIT: "file_system.search_replace file_system.write_file",
        Action.RUN: "file_system.bash file_system.git_bash",
        Action.WEB: "vibe.web_fetch vibe.web_search",
        Action.PLAN: "vibe.todo",
        Action.OTHER: "vibe.ask_user_question",
    }
)
CURRENT, _FORMAT = "CURRENT", b"mistral.vibe.unified-session-store/"


def _load(folder: Path, *names: object) -> object:
    """The names come from the session's files, and so must not lead elsewhere."""
    if not all(isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise SourceError("names a file that is not of this session")
    try:
        return documents.read_json(folder.joinpath(*map(str, names)))[0]
    except FileNotFoundError as error:
        raise SourceError(f"needs {error.filename}, which is missing") from None


def _projection(folder: Path, generation: object) -> tuple[Json, dict[str, Json]]:
    """The session's state, and its entries by id."""
    manifest = as_object(_load(folder, "generations", generation, "manifest.json"))
    state = as_object(
        as_object(_load(folder, "generations", generation, "projection-state.json")).get("snapshot")
    )
    chunks = as_list(as_object(manifest.get("projection_state")).get("chunks"))
    listed = as_list(as_object(state.get("history")).get("entries")) + [
        each for name in chunks for each in as_list(_load(folder, "chunks", f"{name}.json"))
    ]
    entries = {str(each.get("id")): each for each in map(as_object, listed)}
    journal = (
        folder / "journal" / Path(str(as_object(manifest.get("recovery_journal_segment")).get("path"))).name
    )
    with suppress(FileNotFoundError), open_plain(journal) as file:
        deltas = (
            line.value
            for line in json_lines(file)
            if line.value and line.value.get("type") == "projection_delta"
        )
        for step in (
            as_object(each)
            for delta in deltas
            for each in as_list(as_object(delta.get("payload")).get("delta"))
        ):
            state = as_object(step.get("state")) or state
            if entry := as_object(step.get("entry")):
                entries[str(entry.get("id"))] = entry
    return as_object(state.get("session")), entries


def _records(thread: Thread, key: str, entry: Json) -> Iterator[Record]:
    time = as_milliseconds(entry.get("createdAt"))
    match entry:
        case {"type": "message", "role": "user", "source": "turn_start"}:
            yield from thread.prompt(key, parts_of(entry.get("content")), time)
        case {"type": "message", "role": role}:
            steers = role == "user" and "steer" in str(entry.get("source"))
            kind = (
                MessageKind.TEXT
                if role == "assistant"
                else MessageKind.PROMPT
                if steers
                else MessageKind.NOTICE
            )
            yield from thread.say(key, kind, text_of(entry.get("content")), time)
        case {"type": "reasoning"}:
            yield from thread.say(key, MessageKind.THINKING, entry.get("text"), time)
        case {"type": "effect", "detail": dict(detail), "state": dict(state)}:
            yield thread.call(
                key, TOOLS, (key, detail.get("toolName") or entry.get("title"), detail.get("input")), time
            )
            yield from _outcome(thread, thread.calls[key], state, as_milliseconds(entry.get("updatedAt")))
        case {"type": "notice" | "checkpoint", "message": str(text)}:
            yield from thread.say(
                key,
                MessageKind.NOTICE,
                text,
                time,
                Mark.ERROR if entry.get("level") == "error" else Mark.NONE,
            )
        case _:
            yield documents.kept_raw(thread.session, key, thread.turn, entry)


def _outcome(thread: Thread, call: Call, state: Json, time: int | None) -> Iterator[Record]:
    output = as_object(state.get("output"))
    result = as_object(output.get("structured_content"))
    if state.get("status") in ("failed", "cancelled", "skipped"):
        yield from thread.finish(
            call,
            first_text(as_object(state.get("error")), "message") or str(state["status"]),
            time,
            failed=True,
        )
    elif state.get("status") == "completed":
        printed = "".join(as_text(result.get(name)) or "" for name in ("stdout", "stderr"))
        text = (
            printed
            if "stdout" in result
            else first_text(result, "content") or as_text(state.get("outputText")) or json_text(result)
        )
        change = (
            _change(call, result, as_object(output.get("_meta"))) if call.tool.action is Action.EDIT else None
        )
        yield from thread.finish(call, text, time, failed=bool(result.get("returncode")), change=change)


def _change(call: Call, result: Json, meta: Json) -> Change:
    path, tool = first_text(result, "file", "path") or call.path, call.tool.name.rpartition(".")[2]
    before = exact_side(as_object(meta.get(f"mistralai.vibe.sdk.{tool}")).get("previous_content"))
    if tool == "write_file":
        written = call.given.get("content")
        after = text_side(written) if b"\r" in before.data else exact_side(written)
        return change_between(path, ABSENT if result.get("file_existed") is False else before, after)
    blocks = [
        (each.get("old_str"), each.get("new_str"), each.get("replace_all") is True)
        for each in map(as_object, as_list(call.given.get("content")))
    ]
    if not before.known and len(blocks) == 1 and not blocks[0][2]:  # the file is not UTF-8
        return fragment(path, *blocks[0][:2], normalised=True)
    return Change(path, Kind.EDIT, before, replayed(before, blocks))


class MistralVibeReader(Reader):
    agent, label, version, tools = "mistral-vibe", "Mistral Vibe", 1, TOOLS

    def roots(self, home: Home) -> list[Path]:
        return [home.folder("VIBE_HOME", ".vibe") / "logs/session"]

    def enters(self, root: Path, folder: Path) -> bool:
        return len(folder.relative_to(root).parts) <= 2

    def wants(self, path: Path) -> bool:
        return path.name == CURRENT

    def passes_over(self, path: Path) -> bool:
        return path.name != "messages.jsonl"  # of the layout before version 3

    def recognises(self, path: Path) -> bool:
        head = documents.head(path, 4096)
        return _FORMAT in head and b'"manifest_sha256"' in head

    def affected_by(self, path: Path) -> list[Path]:
        if path.parent.name == "journal":
            return [path.parent.with_name(CURRENT)]
        return [path.with_name(CURRENT)] if path.name in (CURRENT, "meta.json") else []

    def fingerprint(self, path: Path) -> str:
        return documents.fingerprint(
            path, path.with_name("meta.json"), *sorted(path.parent.glob("journal/*.jsonl"))[-1:]
        )

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if (document := documents.load(path, None)) is not None:
            current, meta = as_object(document.value), {}
            session, entries = _projection(path.parent, current.get("generation"))
            with suppress(SourceError):
                meta = as_object(_load(path.parent, "meta.json"))
            yield from _session(
                as_text(current.get("session_id")) or path.parent.name, meta, session, entries
            )
        yield Checkpoint(documents.READ)

    def resume_command(self, session: str) -> list[str]:
        return ["vibe", "--resume", session]


def _session(name: str, meta: Json, session: Json, entries: dict[str, Json]) -> Iterator[Record]:
    thread = Thread(name, as_text(as_object(meta.get("environment")).get("working_directory")))
    model, parent = (
        as_text(as_object(meta.get("config")).get("model_name")),
        as_text(session.get("parentSessionId")),
    )
    is_subagent = session.get("rootSessionId") not in (name, None)
    yield SessionRecord(
        name,
        title=as_text(meta.get("title")) or as_text(session.get("title")),
        workspace=thread.workspace,
        model=model,
        branch=as_text(meta.get("git_branch")),
        commit=as_text(meta.get("git_commit")),
        parent=parent,
        relation=None if parent is None else Relation.SUBAGENT if is_subagent else Relation.FORK,
        archived=meta.get("archived_at") is not None,
    )
    counts = tuple(
        map(as_object(session.get("tokenUsage")).get, ("inputTokens", "outputTokens", "cachedInputTokens"))
    )
    yield from thread.usage("total", counts, model, as_milliseconds(session.get("updatedAt")), overlap=True)
    for key, entry in entries.items():
        yield from _records(thread, key, entry)
