"""Replays the log of changes to a chat.

Nearly every change is to the last request, so the cursor keeps only that one whole. A change to an earlier
one makes us read the file from its start.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser, read_log
from session_browser.readers.values import Json, as_list, as_object
from session_browser.readers.vscode_chat.messages import HEADER, OUTLINE, Chat, folder_named_in

_WHOLE, _SET, _PUSH, _DELETE = range(4)


class _State(Struct):
    saved: Json | None = None
    folder: str | None = None


class _NotKeptError(Exception):
    """The change is to a request of which the cursor has only the outline."""


class _Replay(LogParser[_State]):
    state_type = _State

    def __init__(self, path: Path, state: _State | None) -> None:
        super().__init__(path, state)
        self._chat = Chat(path)
        self._saved = self.state.saved
        self._outlined = max(len(self._requests) - 1, 0)  # how many requests are not here whole
        self._changed: int | None = None  # the first request that has yet to be yielded as it now is

    @property
    def _requests(self) -> list[Any]:
        return as_list(as_object(self._saved).get("requests"))

    def place(self) -> tuple[str | None, str | None]:
        return self._chat.place(self._saved or {})

    def keep_raw(self, line: Line) -> list[Record]:
        return [*self.flush(), *super().keep_raw(line)]

    def flush(self) -> Iterator[Record]:
        """A request changes on line after line, so it is turned into records once for them all."""
        first, self._changed = self._changed, None
        if first is not None and self._saved is not None:
            yield from self._chat.records(self._saved, first, self.state.folder)

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        kind, keys = record.get("kind"), as_list(record.get("k"))
        if kind not in (_WHOLE, _SET, _PUSH, _DELETE):
            yield from self.keep_raw(line)
            return
        if kind == _WHOLE:
            whole = record["v"]
            if not isinstance(whole["requests"], list):
                raise TypeError("the requests are not a list")
            yield from self.flush()
            self._saved = {name: whole[name] for name in (*HEADER, "requests") if name in whole}
            self._outlined = first = 0
        elif self._saved is None:
            raise ValueError("a change comes before the chat itself")
        elif keys[0] in HEADER:
            first = len(self._requests)
            _apply(self._saved, keys, record)
        elif keys[0] != "requests":
            return  # the unsent draft, and other state of the view
        elif len(keys) > 1:
            first = self._reach(keys[1])
            _apply(self._saved, keys, record)
        else:
            first = _length(record, len(self._requests)) if kind == _PUSH else 0
            if first < len(self._requests):
                if self._outlined:
                    raise _NotKeptError
                yield from self.flush()
                yield from self._chat.withdrawn(self._saved, first)
            _apply(self._saved, keys, record)
        self._note(first)

    def _reach(self, index: object) -> int:
        requests = self._requests
        if type(index) is not int or not 0 <= index <= len(requests):
            raise IndexError("there is no such request")
        if index < self._outlined:
            raise _NotKeptError
        if index == len(requests):  # the line that added it was lost, and later ones must keep their places
            requests.append({})
        return index

    def _note(self, first: int) -> None:
        requests = self._requests
        self._changed = first if self._changed is None else min(first, self._changed)
        named = filter(None, map(folder_named_in, requests[first:]))
        outlines = [
            {name: each[name] for name in OUTLINE if name in each} for each in map(as_object, requests[:-1])
        ]
        kept = as_object(self._saved) | {"requests": outlines + requests[-1:]}
        self.state = _State(kept, self.state.folder or next(named, None))


def _length(record: Json, present: int) -> int:
    """How much of a list stays before a push."""
    length = record.get("i", present)
    if type(length) is not int or length < 0:
        raise ValueError("a list's length is not a count")
    return min(length, present)


def _apply(saved: Json, keys: list[Any], record: Json) -> None:
    *above, last = keys
    parent: Any = saved
    for key in above:
        parent = parent[key]
    if not isinstance(last, str if isinstance(parent, dict) else int):
        raise TypeError("a key does not fit its place")
    if record["kind"] == _PUSH:
        items = as_list(parent.get(last) if isinstance(parent, dict) else parent[last])
        parent[last] = items[: _length(record, len(items))] + (record.get("v") or [])
    else:
        parent[last] = record.get("v") if record["kind"] == _SET else None


def read_change_log(path: Path, cursor: bytes | None) -> Iterator[Record]:
    try:
        yield from _read(path, cursor)
    except _NotKeptError:
        yield Restart()
        yield from _read(path, None)


def _read(path: Path, cursor: bytes | None) -> Iterator[Record]:
    replays: list[_Replay] = []

    class Followed(_Replay):
        def __init__(self, path: Path, state: _State | None) -> None:
            super().__init__(path, state)
            replays.append(self)

    for record in read_log(path, cursor, Followed):
        if isinstance(record, Checkpoint):
            yield from replays[0].flush()
        yield record
