"""Builds changes from file tools that record only their arguments: a whole text, or a replacement.

A replaced piece may begin or end inside a line, whereas a revert matches whole lines. Treating it as whole
lines could reverse an identical line elsewhere, so without the lines around it the change stays unknown.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from session_browser.diff import lines
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Hunk, Kind, Side
from session_browser.readers.values import as_true_text

_MAX_REMEMBERED_BYTES = 2**24


class _Seen(NamedTuple):
    data: bytes
    whole: bool  # otherwise some of the file's lines, from anywhere in it


class FileTools:
    """Follows the file tools of one session.

    Someone may have changed a file since the session saw it. So what was seen gives only hunks, which a
    revert checks against the disk, and never a file's earlier content.
    """

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}

    def show(self, path: str, text: str) -> None:
        """Note lines that a tool read from a file."""
        data, seen = _true_bytes(text), self._seen.get(path)
        if data and not (seen and data in seen.data):
            self._remember(path, data, whole=False)

    def next_turn(self) -> None:
        """Forget empty files: a hunk on one has no context that would show it was filled since."""
        self._seen = {path: seen for path, seen in self._seen.items() if seen.data}

    def create(self, path: str, text: object, *, certain: bool = True) -> Change:
        after = self.overwrite(path, text).after
        return Change(path, Kind.CREATE, ABSENT, after, doubts=() if certain else (Doubt.OVERWRITE,))

    def overwrite(self, path: str, text: object) -> Change:
        data = _true_bytes(text)
        self._remember(path, data, whole=True)
        return Change(path, Kind.EDIT, UNKNOWN, UNKNOWN if data is None else Side.of(data))

    def append(self, path: str, text: object) -> Change:
        """Unless the file was seen whole, its last line may have had no end, or it may not have existed."""
        seen, data = self._seen.pop(path, None), _true_bytes(text)
        if seen is None or not seen.whole or data is None:
            return Change(path, Kind.EDIT)
        self._remember(path, seen.data + data, whole=True)
        return Change(path, Kind.EDIT, hunks=_hunks(seen.data, seen.data + data, numbered=True))

    def replace(
        self, path: str, old: object, new: object, *, matches: int | None = None, normalised: bool = False
    ) -> Change:
        """`matches` says that the file had that many and all were replaced; otherwise the first old_data."""
        seen = self._seen.pop(path, None)
        old_data, new_data = _true_bytes(old), _true_bytes(new)
        if not old_data or new_data is None:
            return Change(path, Kind.EDIT)
        before = seen.data if seen else b""
        if normalised:
            before, old_data, new_data = map(lines.normalise, (before, old_data, new_data))
        hunks = None
        if seen and old_data in before and matches in (None, before.count(old_data)):
            after = before.replace(old_data, new_data, matches or 1)
            hunks = _hunks(before, after, seen.whole)
            self._remember(path, after, seen.whole and not normalised)
        elif matches in (None, 1):
            hunks = _inner_hunks(old_data, new_data)
        return Change(path, Kind.EDIT, hunks=hunks, normalised=normalised)

    def move(self, path: str, target: str) -> Change:
        data, whole = self._seen.pop(path, (None, False))
        self._remember(target, data, whole)
        return Change(target, Kind.RENAME, hunks=(), original_path=path)

    def delete(self, path: str) -> Change:
        self._seen.pop(path, None)
        return Change(path, Kind.DELETE, UNKNOWN, ABSENT)

    def _remember(self, path: str, data: bytes | None, whole: bool) -> None:
        self._seen.pop(path, None)
        if data is not None:
            self._seen[path] = _Seen(data, whole)
        while sum(len(seen.data) for seen in self._seen.values()) > _MAX_REMEMBERED_BYTES:
            del self._seen[next(iter(self._seen))]


def fragment(path: str, old: object, new: object, *, normalised: bool = False) -> Change:
    """For a tool that replaces a text only if the file has it exactly once."""
    before, after = _true_bytes(old), _true_bytes(new)
    if not before or after is None or before == after:
        return Change(path, Kind.EDIT)
    if normalised:
        before, after = lines.normalise(before), lines.normalise(after)
    hunks = lines.diff(before + b"\n", after + b"\n", context=len(before))
    return Change(
        path,
        Kind.EDIT,
        hunks=tuple(Hunk(None, None, each.lines) for each in hunks),
        normalised=normalised,
        doubts=(Doubt.FRAGMENT,),
    )


def replayed(before: Side, replacements: Iterable[tuple[object, object, bool]]) -> Side:
    """The file after each old text, or with True every one, became the new. Tools differ over line ends."""
    text = lines.normalise(before.data)
    is_plain = before.content is Content.BYTES and text == before.data
    for given, wanted, every in replacements:
        old, new = _true_bytes(given), _true_bytes(wanted)
        if not (before.whole and old) or new is None:
            return UNKNOWN
        is_plain &= b"\r" not in new
        matches = text.count(old := lines.normalise(old))
        if not matches or (matches > 1 and not every):
            return UNKNOWN
        text = text.replace(old, lines.normalise(new))
    return Side(Content.BYTES if is_plain else Content.TEXT, text)


def text_side(text: object) -> Side:
    """A file as a tool decoded it: without its BOM or CRs."""
    data = _true_bytes(text)
    return UNKNOWN if data is None else Side(Content.TEXT, lines.normalise(data))


def exact_side(text: object) -> Side:
    return UNKNOWN if (data := _true_bytes(text)) is None else Side.of(data)


def backup_side(folder: Path, name: object) -> Side:
    """A copy that the agent made. Its name comes from a transcript, and so must not lead elsewhere."""
    if name is None:
        return ABSENT
    with suppress(OSError, ValueError):
        file = folder / str(name)
        if (
            file.resolve().is_relative_to(folder.resolve())
            and file.is_file()
            and file.stat().st_size <= _MAX_REMEMBERED_BYTES
        ):
            return Side.of(file.read_bytes())
    return UNKNOWN


def patched(path: str, patch: object, doubts: tuple[Doubt, ...] = ()) -> Change:
    """From a unified diff of the file without its BOM and CRs."""
    with suppress(ValueError):
        if isinstance(patch, str) and (hunks := lines.parse_hunks(patch.encode())):
            return Change(path, Kind.EDIT, hunks=hunks, normalised=True, doubts=doubts)
    return Change(path, Kind.EDIT)


def _true_bytes(value: object) -> bytes | None:
    text = as_true_text(value)
    return None if text is None else text.encode()


def _hunks(before: bytes, after: bytes, numbered: bool) -> tuple[Hunk, ...]:
    return tuple(hunk if numbered else Hunk(None, None, hunk.lines) for hunk in lines.diff(before, after))


def _inner_hunks(old: bytes, new: bytes) -> tuple[Hunk, ...] | None:
    """Only what lies between a piece's first and last line end is certain to be whole lines."""

    def split_edges(piece: bytes) -> tuple[tuple[bytes, bytes], bytes]:
        start, end = piece.find(b"\n") + 1, piece.rfind(b"\n") + 1
        return (piece[:start], piece[end:]), piece[start:end]

    old_edges, before = split_edges(old)
    new_edges, after = split_edges(new)
    return _hunks(before, after, numbered=False) if old_edges == new_edges else None
