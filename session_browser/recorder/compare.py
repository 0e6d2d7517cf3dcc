"""What changed between two snapshots. A file that was skipped is unknown, never absent."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Kind, Side, kind_between
from session_browser.recorder.snapshots import (
    CLOSED,
    FILE,
    FOLDER,
    IGNORED,
    LINK,
    Entry,
    Listing,
    Objects,
    load,
)

Version = Entry | Side  # of a file; an entry's bytes are read only when they are needed


class Delta(NamedTuple):
    path: str
    before: Version
    after: Version
    original_path: str | None = None


class Comparer:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._listings: dict[str, Listing | None] = {}

    def changes(self, before: str, after: str) -> list[Change]:
        """The changes between two snapshots' trees, with paths relative to the project."""
        return [self.change(delta) for delta in with_renames(self.deltas(before, after))]

    def deltas(self, before: str, after: str) -> list[Delta]:
        return list(self._compare("", Entry(FOLDER, before), Entry(FOLDER, after)))

    def find(self, tree: str, path: str) -> Version:
        entry = Entry(FOLDER, tree)
        for name in path.split("/"):
            if name in ("", "..", ".git") or entry.kind == LINK or (listing := self._inside(entry)) is None:
                return UNKNOWN
            if name not in listing:
                return ABSENT
            entry = listing[name]
        return entry if entry.kind == FILE else UNKNOWN

    def side(self, version: Version) -> Side:
        if isinstance(version, Side):
            return version
        data = self._objects.get(version.content)
        return UNKNOWN if data is None else Side.of(data, version.mode)

    def change(self, delta: Delta, doubts: tuple[Doubt, ...] = ()) -> Change:
        before, after = self.side(delta.before), self.side(delta.after)
        kind = kind_between(before, after)
        kind = Kind.RENAME if delta.original_path else kind
        return Change(delta.path, kind, before, after, original_path=delta.original_path, doubts=doubts)

    def _inside(self, entry: Entry | None) -> Listing | None:
        """What lies under an entry, or None if that is not known."""
        if entry is None or entry.kind != FOLDER:
            return None if entry and entry.kind == CLOSED else {}
        if entry.content not in self._listings:
            self._listings[entry.content] = load(self._objects, entry.content)
        return self._listings[entry.content]

    def _compare(self, path: str, old: Entry | None, new: Entry | None) -> Iterator[Delta]:
        if old == new:
            return
        if delta := _file_delta(path, old, new):
            yield delta
        before, after = self._inside(old), self._inside(new)
        if before is None or after is None:
            return
        if (old is None or new is None) and ".git" in before.keys() | after.keys():
            return  # a whole checkout came or went, which is git's work
        linked = any(entry is not None and entry.kind == LINK for entry in (old, new))
        for name in sorted(before.keys() | after.keys()):
            for inner in self._compare(posixpath.join(path, name), before.get(name), after.get(name)):
                # The same path may still lead to a file, through the link.
                yield Delta(inner.path, UNKNOWN, UNKNOWN) if linked else inner


def _file_delta(path: str, *entries: Entry | None) -> Delta | None:
    old, new = (None if entry is None or entry.kind in (FOLDER, CLOSED) else entry for entry in entries)
    kinds = {entry.kind for entry in (old, new) if entry}
    if kinds <= {IGNORED}:
        return None
    if old and new:
        comparable = kinds in ({FILE}, {LINK})
        if (old.content, old.mode) == (new.content, new.mode) if comparable else old.stamp == new.stamp:
            return None
    before, after = (ABSENT if e is None else e if e.kind == FILE else UNKNOWN for e in (old, new))
    # The archive holds only valid Unicode, and a name that was mended is another file's.
    spelled = path.encode(errors="surrogatepass").decode(errors="replace")
    if spelled != path or (old and new and LINK in kinds):
        return Delta(spelled, UNKNOWN, UNKNOWN)
    return Delta(path, before, after)


def with_renames(deltas: list[Delta]) -> list[Delta]:
    """Joins each creation with a deletion of the same bytes, if possible one of the same name."""
    gone: dict[tuple[str, str], list[Delta]] = defaultdict(list)
    for delta in reversed(deltas):
        if isinstance(delta.before, Entry) and delta.after == ABSENT:
            for name in (posixpath.basename(delta.path), ""):
                gone[delta.before.content, name].append(delta)
    result = {delta.path: delta for delta in deltas}
    for by_name in (True, False):
        for delta in list(result.values()):
            if delta.before == ABSENT and isinstance(delta.after, Entry):
                sources = gone[delta.after.content, posixpath.basename(delta.path) if by_name else ""]
                while sources and sources[-1].path not in result:
                    sources.pop()
                if sources:
                    source = result.pop(sources.pop().path)
                    result[delta.path] = Delta(delta.path, source.before, delta.after, source.path)
    return list(result.values())
