"""Builds changes from file tools that record only their arguments: a whole text, or a replacement.

A replaced piece may begin or end inside a line, whereas a revert matches whole lines. Treating it as whole
lines could reverse an identical line elsewhere, so without the lines around it the change stays unknown.
"""

from typing import NamedTuple

from session_browser.diff import lines
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Hunk, Kind, Side
from session_browser.readers.values import as_true_text

_MOST_BYTES = 2**24


class _Seen(NamedTuple):
    data: bytes
    whole: bool  # otherwise some of the file's lines, from anywhere in it


def _true_bytes(text: object) -> bytes | None:
    return None if (true := as_true_text(text)) is None else true.encode()


def _hunks(before: bytes, after: bytes, placed: bool) -> tuple[Hunk, ...]:
    return tuple(hunk if placed else Hunk(None, None, hunk.lines) for hunk in lines.diff(before, after))


def _inner_hunks(old: bytes, new: bytes) -> tuple[Hunk, ...] | None:
    """Only what lies between a piece's first and last line end is certain to be whole lines."""

    def cut(piece: bytes) -> tuple[tuple[bytes, bytes], bytes]:
        start, end = piece.find(b"\n") + 1, piece.rfind(b"\n") + 1
        return (piece[:start], piece[end:]), piece[start:end]

    (old_edges, before), (new_edges, after) = cut(old), cut(new)
    return _hunks(before, after, placed=False) if old_edges == new_edges else None


class FileTools:
    """Follows one session.

    Someone may have changed a file since the session saw it. So what was seen gives only hunks, which a
    revert checks against the disk, and never a file's earlier content.
    """

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}

    def show(self, path: str, text: str) -> None:
        """Note lines that a tool read from a file."""
        data, seen = _true_bytes(text), self._seen.get(path)
        if data and not (seen and data in seen.data):
            self._keep(path, data, whole=False)

    def next_turn(self) -> None:
        """An empty text gives a hunk no context by which to notice that the file has been filled since."""
        self._seen = {path: seen for path, seen in self._seen.items() if seen.data}

    def create(self, path: str, text: object, *, certain: bool = True) -> Change:
        after = self.overwrite(path, text).after
        return Change(path, Kind.CREATE, ABSENT, after, doubts=() if certain else (Doubt.OVERWRITE,))

    def overwrite(self, path: str, text: object) -> Change:
        data = _true_bytes(text)
        self._keep(path, data, whole=True)
        return Change(path, Kind.EDIT, UNKNOWN, UNKNOWN if data is None else Side.of(data))

    def append(self, path: str, text: object) -> Change:
        """Unless the file was seen whole, its last line may have been open, or there may have been none."""
        seen, data = self._seen.pop(path, None), _true_bytes(text)
        if seen is None or not seen.whole or data is None:
            return Change(path, Kind.EDIT)
        self._keep(path, seen.data + data, whole=True)
        return Change(path, Kind.EDIT, hunks=_hunks(seen.data, seen.data + data, placed=True))

    def replace(
        self, path: str, old: object, new: object, *, matches: int | None = None, normalised: bool = False
    ) -> Change:
        """`matches` says that the file had that many and all were replaced; otherwise the first was."""
        seen, was, now = self._seen.pop(path, None), _true_bytes(old), _true_bytes(new)
        if not was or now is None:
            return Change(path, Kind.EDIT)
        before = seen.data if seen else b""
        if normalised:
            before, was, now = map(lines.normalise, (before, was, now))
        hunks = None
        if seen and was in before and matches in (None, before.count(was)):
            after = before.replace(was, now, matches or 1)
            hunks = _hunks(before, after, seen.whole)
            self._keep(path, after, seen.whole and not normalised)
        elif matches in (None, 1):
            hunks = _inner_hunks(was, now)
        return Change(path, Kind.EDIT, hunks=hunks, normalised=normalised)

    def move(self, path: str, target: str) -> Change:
        data, whole = self._seen.pop(path, (None, False))
        self._keep(target, data, whole)
        return Change(target, Kind.RENAME, hunks=(), original_path=path)

    def delete(self, path: str) -> Change:
        self._seen.pop(path, None)
        return Change(path, Kind.DELETE, UNKNOWN, ABSENT)

    def _keep(self, path: str, data: bytes | None, whole: bool) -> None:
        self._seen.pop(path, None)
        if data is not None:
            self._seen[path] = _Seen(data, whole)
        while sum(len(seen.data) for seen in self._seen.values()) > _MOST_BYTES:
            del self._seen[next(iter(self._seen))]
