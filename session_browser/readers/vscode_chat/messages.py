"""Turns a chat into a session, and each request with its response into a turn."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, tidy_todos, todo_status
from session_browser.domain.messages import Attachment, MessageKind, Part, Reasoning, Text, Tokens, json_text
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.values import (
    SHAPE_ERRORS,
    Json,
    as_count,
    as_list,
    as_milliseconds,
    as_object,
    as_text,
    digest,
)
from session_browser.readers.vscode import path_of
from session_browser.readers.vscode_chat import calls, edits, layout
from session_browser.readers.vscode_chat.editing import Editing

# The view wraps each edit in a code fence, which is no part of what the model said.
_FENCE = re.compile(r"\n`{3,}\n")
_CANCELLED = 2
HEADER = ("sessionId", "customTitle", "computedTitle", "creationDate", "lastMessageDate", "workingDirectory")
OUTLINE = ("requestId", "confirmation", "isSystemInitiated")  # all that later requests need of an earlier one


def is_typed(request: Json) -> bool:
    return not (request.get("confirmation") or request.get("isSystemInitiated"))


def model_of(request: object) -> str | None:
    return (as_text(as_object(request).get("modelId")) or "").removeprefix("copilot/") or None


class Request:
    def __init__(self, session: str, turn: str, key: str, request: Json) -> None:
        self._session, self._turn, self._key, self._request = session, turn, key, request
        self._time = as_milliseconds(request.get("timestamp"))
        self._result = as_object(request.get("result"))
        self._metadata = as_object(self._result.get("metadata"))

    def records(self, editing: Editing) -> Iterator[Record]:
        if self._key == self._turn:
            # Restoring a checkpoint marks the requests after it, which go when the next one is sent.
            removal = self._request.get("shouldBeRemovedOnSend")
            undone = self._request.get("isHidden") or (
                removal and not as_object(removal).get("afterUndoStop")
            )
            # A fork gives its copies new ids and times, but keeps the result with its timings.
            kept = [
                as_object(self._result.get("timings")).get("totalElapsed"),
                self._metadata.get("responseId"),
            ]
            identity = (
                digest([as_object(self._request.get("message")).get("text"), kept]).hex()
                if any(kept)
                else None
            )
            yield TurnRecord(self._session, self._turn, self._time, abandoned=bool(undone), identity=identity)
        yield from self._prompt()
        response = calls.response_parts(self._request)
        made = calls.joined_calls(response, self._metadata)
        changes = list(edits.request_changes(self._key, response, made, editing))
        yield from self._response(response, made)
        for place, change in changes:
            yield EditRecord(self._session, self._turn, f"{self._key}:{place}", change, self._time)
        yield from self._ending()
        yield from self._summary()
        yield from self._usage()

    def kept_raw(self, request: object) -> Iterator[Record]:
        yield TurnRecord(self._session, self._turn)
        yield self._message("raw", "system", MessageKind.UNRECOGNISED, Text(json_text(request)))

    def _message(self, name: object, role: str, kind: MessageKind, *content: Part) -> MessageRecord:
        key = f"{self._key}:{name}"
        return MessageRecord(self._session, key, self._turn, role, kind, [*content], self._time)

    def _prompt(self) -> Iterator[Record]:
        if (message := self._request.get("message")) is None:
            return
        text = message if isinstance(message, str) else json_text(message["text"])
        if not is_typed(self._request):
            label = as_text(self._request.get("confirmation")) or text
            yield self._message("button", "system", MessageKind.NOTICE, Text(label))
            return
        variables = map(as_object, as_list(as_object(self._request.get("variableData")).get("variables")))
        attached = [
            Attachment(as_text(each.get("name")), as_text(each.get("mimeType")))
            for each in variables
            if each.get("kind") in ("file", "image", "directory", "paste")
        ]
        yield self._message("prompt", "user", MessageKind.PROMPT, Text(text), *attached)

    def _response(self, response: list[Json], made: dict[str, calls.Call]) -> Iterator[Record]:
        start, said = 0, list[str]()
        for index, part in enumerate([*response, {"kind": "undoStop"}]):
            if (words := _words(part)) is not None:
                if not (_FENCE.fullmatch(words) and calls.is_beside_edit(response, index)):
                    start = start if said else index
                    said.append(words)
                continue
            if text := "".join(said).strip():
                yield self._message(f"text:{start}", "assistant", MessageKind.TEXT, Text(text))
            said = []
            if call := made.get(place := calls.part_place(part, index)):
                yield from self._call(place, call)
            else:
                yield from self._aside(index, part)
        for place, call in made.items():
            if not call.shown:
                yield from self._call(place, call)

    def _call(self, place: str, call: calls.Call) -> Iterator[Record]:
        tool = call.tool(f"{self._key}:{place}")
        yield self._message(place, "assistant", MessageKind.TOOL, tool)
        written = as_object(call.shown.get("toolSpecificData")).get("todoList", call.given.get("todoList"))
        if isinstance(written, list) and not tool.failed and call.given.get("operation") != "read":
            todos = tidy_todos(map(_todo, written), numbered=True)
            yield FactRecord(self._session, Fact.TODOS, to_builtins(todos) or None)

    def _aside(self, index: int, part: Json) -> Iterator[Record]:
        kind = as_text(part.get("kind"))
        if kind == "thinking":
            value = part.get("value")
            if text := "".join(map(json_text, value if isinstance(value, list) else [value])).strip():
                yield self._message(f"thought:{index}", "assistant", MessageKind.THINKING, Reasoning(text))
        elif kind in ("warning", "info", "confirmation", "elicitation", "elicitationSerialized"):
            texts = (calls.part_markdown(part.get(name)) for name in ("title", "message", "content"))
            notice = Text("\n".join(filter(None, texts)))
            yield self._message(f"notice:{index}", "system", MessageKind.NOTICE, notice)
        elif kind not in calls.SILENT:
            yield self._message(f"raw:{index}", "system", MessageKind.UNRECOGNISED, Text(json_text(part)))

    def _ending(self) -> Iterator[Record]:
        state = as_object(self._request.get("modelState"))
        error = as_text(as_object(self._result.get("errorDetails")).get("message"))
        if error or self._request.get("isCanceled") or state.get("value") == _CANCELLED:
            yield self._message("end", "system", MessageKind.NOTICE, Text(error or "Cancelled"))
        if completed := as_milliseconds(state.get("completedAt")):
            yield SessionRecord(self._session, updated=completed)

    def _summary(self) -> Iterator[Record]:
        rounds = map(as_object, as_list(self._metadata.get("toolCallRounds")))
        summaries = [*as_list(self._metadata.get("summaries")), self._metadata.get("summary")]
        texts = [
            *(each.get("summary") for each in rounds),
            *(as_object(each).get("text") for each in summaries),
        ]
        if text := next(filter(None, map(as_text, reversed(texts))), None):
            yield self._message("summary", "system", MessageKind.SUMMARY, Text(text))
            yield FactRecord(
                self._session, Fact.SUMMARY, {"text": text, "time": self._time, "boundary": None}
            )

    def _usage(self) -> Iterator[Record]:
        for usage in (as_object(self._result.get("usage")), self._request, self._metadata):
            output = usage.get("completionTokens", usage.get("outputTokens"))
            if (tokens := Tokens(as_count(usage.get("promptTokens")), as_count(output))) != Tokens():
                yield UsageRecord(
                    self._session, self._key, self._turn, tokens, model_of(self._request), self._time
                )
                return


def _words(part: Json) -> str | None:
    """What a part adds to the running text, if it is of that sort."""
    match part.get("kind"):
        case None:
            return as_text(part.get("value"))
        case "markdownContent" | "markdownVuln":
            return calls.part_markdown(part.get("content"))
        case "inlineReference":
            target = part.get("inlineReference")
            name = as_text(part.get("name")) or as_text(as_object(target).get("name"))
            path = path_of(as_object(target).get("uri", target))
            return f"`{name or paths.project_name(path) or 'link'}`"
        case "codeblockUri" if not part.get("isEdit"):
            return ""  # it stands inside a code block, which must stay in one piece
        case _:
            return None


def _todo(item: object) -> Json:
    todo = as_object(item)
    status = as_text(todo.get("status")) or ""
    return {
        "id": json_text(todo.get("id")),
        "content": todo.get("title"),
        "status": todo_status(status),
    }


class Chat:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.editing = Editing(layout.editing_state(path))

    def records(self, saved: Json, first: int, folder: str | None) -> Iterator[Record]:
        """The session, and its requests from number `first` on."""
        session, requests = self.place(saved)[0], as_list(saved.get("requests"))
        if session is None:
            return
        yield SessionRecord(
            session,
            title=_title(saved),
            workspace=layout.workspace(self._path) or path_of(saved.get("workingDirectory")) or folder,
            model=next(filter(None, map(model_of, reversed(requests[first:]))), None),
            created=as_milliseconds(saved.get("creationDate")),
            updated=as_milliseconds(saved.get("lastMessageDate")),
        )
        for number, (key, turn) in enumerate(_keys(requests)[first:], start=first):
            try:
                if not isinstance(requests[number], dict):
                    raise TypeError("it is not an object")
                yield from Request(session, turn, key, requests[number]).records(self.editing)
            except SHAPE_ERRORS as error:
                message = f"request {number + 1} has an unexpected shape ({type(error).__name__}: {error})"
                yield Problem(str(self._path), None, message)
                yield from Request(session, turn, key, {}).kept_raw(requests[number])
        yield from self.editing.take_problems()

    def withdrawn(self, saved: Json, first: int) -> Iterator[TurnRecord]:
        """The turns that go when the person edits or retries request number `first`."""
        if session := self.place(saved)[0]:
            for key, turn in _keys(as_list(saved.get("requests")))[first:]:
                if key == turn:
                    yield TurnRecord(session, turn, abandoned=True)

    def place(self, saved: Json) -> tuple[str | None, str | None]:
        """The session and its last turn. A chat that was only opened is no session."""
        keys = _keys(as_list(saved.get("requests")))
        if not keys and not _title(saved):
            return None, None
        session = as_text(saved.get("sessionId"))
        if not session and keys and keys[0][0][0] != "#" and not layout.is_chat(self._path):
            session = keys[0][0].removeprefix("request_")  # an export has no id, and may be made again
        return session or os.fsencode(self._path.stem).decode(errors="replace"), keys[-1][1] if keys else None


def folder_named_in(request: object) -> str | None:
    """The folder against which a reply's links resolve, which is the window's first."""
    parts = map(as_object, as_list(as_object(request).get("response")))
    bases = (path_of(part["baseUri"]) for part in parts if "baseUri" in part)
    metadata = as_object(as_object(as_object(request).get("result")).get("metadata"))
    cached = as_text(metadata.get("cacheKey")) or ""
    folder = next(filter(None, bases), None) or (path_of(cached) if cached.count("://") == 1 else None)
    return folder and (folder.rstrip("/\\") or folder)


def _title(saved: Json) -> str | None:
    return as_text(saved.get("customTitle")) or as_text(saved.get("computedTitle")) or None


def _keys(requests: list[Any]) -> list[tuple[str, str]]:
    """Each request's key and its turn's. One sent by a button goes on with the turn before it."""
    keys: dict[str, str] = {}
    turn = None
    for number, request in enumerate(map(as_object, requests)):
        key = as_text(request.get("requestId"))
        if not key or key in keys:
            key = f"#{number}"
        keys[key] = turn = key if turn is None or is_typed(request) else turn
    return list(keys.items())
