"""What `chatEditingSessions` knows of files' contents. The editor saves it late, and may delete it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.readers.contract import recently_written
from session_browser.readers.documents import read_json
from session_browser.readers.values import SHAPE_ERRORS, Json, as_list, as_object, as_text
from session_browser.readers.vscode import editor_text, path_of
from session_browser.readers.vscode_chat import calls

_WIDE = "utf-16-le"  # columns count these units


def apply_text_edits(text: str, edits: list[Any]) -> str:
    """All ranges are of `text` as given. Raises ValueError if they overlap or split a character."""
    text = _with_line_feeds(text)
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def offset(line: int, column: int) -> int:
        if not 1 <= line <= len(lines):
            return 0 if line < 1 else len(text)
        before = lines[line - 1].encode(_WIDE)[: 2 * max(column - 1, 0)].decode(_WIDE)
        return starts[line - 1] + len(before)

    spans = []
    for edit in edits:
        where = edit["range"]
        ends = (offset(where[f"{end}LineNumber"], where[f"{end}Column"]) for end in ("start", "end"))
        start, stop = sorted(ends)
        spans.append((start, stop, _with_line_feeds(edit["text"] or "")))
    pieces, at = [], 0
    for start, stop, new in sorted(spans, key=lambda span: span[:2]):
        if start < at:
            raise ValueError("two edits overlap")
        pieces += [text[at:start], new]
        at = stop
    return "".join(pieces) + text[at:]


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass
class History:
    """One file in one request."""

    baseline: str | None = None  # its text just before the request's first edit
    operations: list[Json] = field(default_factory=list)


class Editing:
    def __init__(self, state: Path | None) -> None:
        self._path = state
        self._problems: list[Problem] = []

    def take_problems(self) -> list[Problem]:
        problems, self._problems = self._problems, []
        return problems

    def history(self, request: str, path: str) -> History:
        return self._histories.get((request, path), History())

    def has_seen(self, path: str, text: str) -> bool:
        """Whether the editor later found the file with just this text, which confirms a replay."""
        later = (each.baseline for (_, name), each in self._histories.items() if name == path)
        wanted = editor_text(text)
        return any(seen is not None and editor_text(seen) == wanted for seen in (self._latest(path), *later))

    def replay_without_timeline(self, requests: list[Any]) -> None:
        """Older states have only a file's first and last text. Edits that join the two give the rest."""
        if self._path is None or self._state.get("timeline"):
            return
        self._replay_stops(requests)
        for pair in map(as_list, as_list(self._state.get("initialFileContents"))):
            # An empty text may as well stand for no file.
            if len(pair) != 2 or not (path := path_of(pair[0])) or not (text := self._content(pair[1])):
                continue
            if (replayed := _replayed(requests, path, text)) and self.has_seen(path, replayed[1]):
                self._histories.update(replayed[0] | self._histories)

    def _replay_stops(self, requests: list[Any]) -> None:
        """Some states have a file's text at each undo stop of a request: before its edits, and after them."""
        by_id = {as_object(request).get("requestId"): request for request in requests}
        for entry in map(as_object, as_list(self._state.get("linearHistory"))):
            texts: dict[str, list[str | None]] = defaultdict(list)
            for stop in map(as_object, as_list(entry.get("stops"))):
                for file in map(as_object, as_list(stop.get("entries"))):
                    texts[path_of(file.get("resource")) or ""].append(self._content(file.get("currentHash")))
            for file in map(
                as_object, as_list(as_object(entry.get("postEdit")).get("entries") or entry.get("postEdit"))
            ):
                texts[path_of(file.get("resource")) or ""].append(self._content(file.get("currentHash")))
            for path, (first, *later) in texts.items():
                replayed = (
                    _replayed([by_id.get(as_text(entry.get("requestId")))], path, first) if first else None
                )
                if replayed and editor_text(replayed[1]) in [
                    editor_text(text) for text in later if text is not None
                ]:
                    self._histories.update(replayed[0])

    @cached_property
    def _state(self) -> Json:
        if self._path is None:
            return {}
        try:
            return as_object(read_json(self._path)[0])
        except (OSError, SourceError) as error:
            if self._path.exists() and not recently_written(self._path):
                self._problems.append(Problem(str(self._path), None, f"gives no earlier contents: {error}"))
            return {}

    @cached_property
    def _histories(self) -> dict[tuple[str, str], History]:
        timeline = as_object(self._state.get("timeline"))
        histories: dict[tuple[str, str], History] = defaultdict(History)
        for pair in map(as_list, as_list(timeline.get("fileBaselines"))):
            baseline = as_object(pair[-1] if pair else None)
            if not baseline.get("notebookViewType"):  # a notebook's is the editor's model, not its file
                histories[_subject(baseline)].baseline = as_text(baseline.get("content"))
        for operation in map(as_object, as_list(timeline.get("operations"))):
            histories[_subject(operation)].operations.append(operation)
        return dict(histories)

    def _latest(self, path: str) -> str | None:
        entries = map(as_object, as_list(as_object(self._state.get("recentSnapshot")).get("entries")))
        return next(
            (self._content(e.get("currentHash")) for e in entries if path_of(e.get("resource")) == path), None
        )

    def _content(self, name: object) -> str | None:
        """Each is named by the start of its SHA-1, which shows a damaged one."""
        if self._path is None or not (isinstance(name, str) and name.isalnum()):
            return None
        try:
            data = (self._path.parent / "contents" / name).read_bytes()
        except OSError:
            return None
        intact = hashlib.sha1(data, usedforsecurity=False).hexdigest().startswith(name)
        return data.decode(errors="replace") if intact else None


def _subject(entry: Json) -> tuple[str, str]:
    return as_text(entry.get("requestId")) or "", path_of(entry.get("uri")) or ""


def _replayed(requests: list[Any], path: str, text: str) -> tuple[dict[tuple[str, str], History], str] | None:
    """What each request did to a file that began with this text, and the text that is left."""
    found: dict[tuple[str, str], History] = {}
    try:
        for request, batch in _batches(requests, path):
            history = found.setdefault((request, path), History(text))
            history.operations.append({"type": "textEdit", "edits": batch})
            text = apply_text_edits(text, batch)
    except SHAPE_ERRORS:
        return None
    return found, text


def _batches(requests: list[Any], path: str) -> Iterator[tuple[str, list[Any]]]:
    for request in map(as_object, requests):
        for part in calls.response_parts(request):
            if part.get("kind") == "textEditGroup" and path_of(part.get("uri")) == path:
                yield from ((str(request["requestId"]), batch) for batch in part["edits"] if batch)
