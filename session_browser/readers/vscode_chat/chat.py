"""Turns a chat into a session, and its requests into turns."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from session_browser.domain.records import Problem, Record, SessionRecord, TurnRecord
from session_browser.readers.values import SHAPE_ERRORS, Json, as_list, as_milliseconds, as_object, as_text
from session_browser.readers.vscode import path_of
from session_browser.readers.vscode_chat import layout
from session_browser.readers.vscode_chat.editing import Editing
from session_browser.readers.vscode_chat.request import Request, is_typed, model_of

HEADER = ("sessionId", "customTitle", "computedTitle", "creationDate", "lastMessageDate", "workingDirectory")
OUTLINE = ("requestId", "confirmation", "isSystemInitiated")  # all that later requests need of an earlier one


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
