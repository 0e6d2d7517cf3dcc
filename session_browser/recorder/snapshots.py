"""Takes snapshots of a folder, reading only the files that changed since the last one.

A snapshot is a tree of folder listings, stored as objects, so that unchanged folders are shared.
"""

import hashlib
import json
import marshal
import os
import stat
import time
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from session_browser import files
from session_browser.recorder import ignore

FILE = "file"
FOLDER = "folder"
LINK = "link"
SKIPPED = "skipped"  # a file that was not copied: too big, unreadable, or over a limit
IGNORED = "ignored"  # a file
CLOSED = "closed"  # a folder that was not entered, so that nothing is known of what it holds
_MAX_DEPTH = 100
_JUNCTION = 0xA0000003  # Windows' tag for a link to a folder
_FINE_CLOCK, _COARSE_CLOCK = 50 * 10**6, 2 * 10**9  # how far a file's times may lag, in nanoseconds
_OPEN_FLAGS = sum(getattr(os, name, 0) for name in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_STATUS_FIELDS = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino", "st_mode")
_HAS_MODES = os.name != "nt"  # Windows makes them up


class Objects:
    """Compressed copies, each stored once under the hash of its content."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        name = _name(data)
        if not self.has(name):
            files.write_private(self._path(name), zlib.compress(data, 1))
        return name

    def has(self, name: str) -> bool:
        try:
            return os.stat(self._path(name)).st_size > 0  # a power cut can leave it empty
        except OSError:
            return False

    def get(self, name: str) -> bytes | None:
        """None if the copy is lost or damaged."""
        try:
            data = zlib.decompress(files.read(self._path(name)))
        except (FileNotFoundError, zlib.error):
            return None
        return data if _name(data) == name else None

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name[:2], name[2:])


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Entry(NamedTuple):
    kind: str
    content: str = ""  # the object that holds a file's bytes or a folder's listing; a link's target
    mode: int | None = None
    stamp: str = ""  # differs after any write, even one that keeps the size and puts the mtime back

    @property
    def modified(self) -> int:
        """In milliseconds."""
        return int(self.stamp.split(":")[1]) // 10**6


Listing = dict[str, Entry]


def store(objects: Objects, listing: Listing) -> str:
    return objects.put(json.dumps(listing, sort_keys=True, separators=(",", ":")).encode())


def load(objects: Objects, name: str) -> Listing | None:
    """None if it is lost or damaged."""
    data = objects.get(name)
    return None if data is None else {key: Entry(*row) for key, row in json.loads(data).items()}


class Limits(NamedTuple):
    file_bytes: int = 8 * 2**20
    total_bytes: int = 512 * 2**20
    files: int = 50_000
    seconds: float = 8.0  # for copying; listing may take half as long again


class Snapshot(NamedTuple):
    tree: str
    complete: bool  # every folder that is not ignored was listed


class Snapshots:
    def __init__(self, folder: str, limits: Limits | None = None) -> None:
        self.objects = Objects(os.path.join(folder, "objects"))
        self.indexes = os.path.join(folder, "indexes")
        self.limits = limits or Limits()
        self._folder = folder

    def take(self, root: str, leave_out: Collection[str] = ()) -> Snapshot:
        """`leave_out` names files and folders to treat as ignored. Raises `OSError` if nothing was stored."""
        root = _resolved(root)
        if ".git" in root.split("/"):
            raise PermissionError(f"{root} belongs to git")
        path = os.path.join(self.indexes, hashlib.sha256(os.fsencode(root)).hexdigest()[:24])
        former = self.index(path)
        walk = _Walk(self, former, {_resolved(each) for each in (self._folder, *leave_out)})
        tree = walk.folder(root, ignore.inherited(root), 0)
        if tree is None:
            raise FileNotFoundError(f"{root} cannot be listed")
        if walk.changed or former.get("tree") != tree:
            files.write_private(path, json.dumps({"tree": tree, "folders": walk.index}).encode())
        else:
            os.utime(path)  # pruning goes by when it was last used
        return Snapshot(tree, walk.complete)

    def index(self, path: str) -> dict[str, Any]:
        """What the latest snapshot of a project saw. Only a cache, so it is empty if in any doubt."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            index: dict[str, Any] = json.loads(files.read(path))
            if self.objects.has(index["tree"]):
                return index
        return {}


def _resolved(path: str) -> str:
    return os.path.realpath(path).replace(os.sep, "/")


class _CachedFolder(NamedTuple):
    """A folder in the index. While its files' statuses stay the same, its listing need not even be read."""

    rules: str = ""
    tree: str = ""
    statuses: str = ""  # a digest; empty if some file has to be looked at again whatever its status
    files: int = 0
    size: int = 0
    folders: Sequence[Sequence[str]] = ()  # the name, kind and content of each
    recent: Sequence[str] = ()


class _Walk:
    def __init__(self, snapshots: Snapshots, former: dict[str, Any], leave_out: set[str]) -> None:
        self.index: dict[str, _CachedFolder] = {}
        self.changed, self.complete = False, True
        self._objects, self._limits, self._leave_out = snapshots.objects, snapshots.limits, leave_out
        self._former = former.get("folders", {})
        self._files = self._bytes = 0
        self._began, self._clock = time.monotonic(), time.time_ns()

    def folder(self, path: str, rules: ignore.Rules, depth: int) -> str | None:
        """Stores a folder's listing. None if it could not be had."""
        found = self._list(path, depth)
        if found is None:
            self.complete = False
            return None
        rules = rules.within(path, gitignore=".gitignore" in found, repository=".git" in found)
        is_checkout = found.pop(".git", False) is not False
        statuses = {name: status for name, status in found.items() if status is not None}
        seen = old = _CachedFolder(*self._former.get(path, ()))
        listing = None
        if (old.rules, old.statuses) == (rules.key, _digest(statuses)) and self._has_room(old):
            self._files, self._bytes = self._files + old.files, self._bytes + old.size
        else:
            listing, seen = self._own_files(path, statuses, rules, old)
        known_folders = (
            {row[0]: Entry(row[1], row[2]) for row in old.folders} if old.rules == rules.key else {}
        )
        names = [name for name in found if name not in statuses]
        inner = {
            name: self._subfolder(f"{path}/{name}", known_folders.get(name), rules, depth) for name in names
        }
        if is_checkout and depth:
            inner[".git"] = Entry(CLOSED, IGNORED)
        if listing is not None or inner != known_folders:
            if listing is None and (stored := load(self._objects, old.tree)) is not None:
                listing = {name: stored[name] for name in statuses}
            elif listing is None:
                listing, seen = self._own_files(path, statuses, rules, old)
            folders = [(name, entry.kind, entry.content) for name, entry in inner.items()]
            seen = seen._replace(tree=store(self._objects, listing | inner), folders=folders)
            self.changed = True
        self.index[path] = seen
        return seen.tree

    def _has_room(self, seen: _CachedFolder) -> bool:
        limits = self._limits
        return self._files + seen.files <= limits.files and self._bytes + seen.size <= limits.total_bytes

    def _own_files(
        self, path: str, statuses: dict[str, os.stat_result], rules: ignore.Rules, old: _CachedFolder
    ) -> tuple[Listing, _CachedFolder]:
        stored = (load(self._objects, old.tree) if old.tree else None) or {}
        former = {name: entry for name, entry in stored.items() if entry.kind not in (FOLDER, CLOSED)}
        doubted, count, size = set(old.recent), self._files, self._bytes
        listing, recent, cacheable = {}, [], True
        for name, status in statuses.items():
            inner, before = f"{path}/{name}", former.get(name)
            if before is not None and old.rules == rules.key:
                ignored = before.kind == IGNORED
            else:
                ignored = rules.ignores(inner, is_folder=False)
            trusted = None if name in doubted else before
            entry = listing[name] = self._file(inner, status, trusted, ignored or inner in self._leave_out)
            cacheable &= entry.kind != SKIPPED or status.st_size > self._limits.file_bytes
            if entry.kind == FILE and entry is not trusted and self._is_recent(status):
                recent.append(name)
        digest = _digest(statuses) if cacheable and not recent else ""
        return listing, _CachedFolder(
            rules.key, "", digest, self._files - count, self._bytes - size, (), recent
        )

    def _list(self, path: str, depth: int) -> dict[str, os.stat_result | None] | None:
        """Each entry's status, with None for a folder."""
        if depth > _MAX_DEPTH or self._files >= self._limits.files or self._is_late(1.5):
            return None
        found: dict[str, os.stat_result | None] = {}
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    try:
                        is_folder = entry.is_dir(follow_symlinks=False) and not _is_junction(entry)
                        found[entry.name] = None if is_folder else entry.stat(follow_symlinks=False)
                    except FileNotFoundError:  # removed just now
                        continue
        except OSError:
            return None
        return dict(sorted(found.items()))

    def _subfolder(self, path: str, old: Entry | None, rules: ignore.Rules, depth: int) -> Entry:
        entered_before = old is not None and old.kind == FOLDER
        if old is not None and old.content == IGNORED:
            return old
        if path in self._leave_out or (not entered_before and rules.ignores(path, is_folder=True)):
            return Entry(CLOSED, IGNORED)
        tree = self.folder(path, rules, depth + 1)
        return Entry(CLOSED) if tree is None else Entry(FOLDER, tree)

    def _file(self, path: str, status: os.stat_result, old: Entry | None, ignored: bool) -> Entry:
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
        mode = status.st_mode & 0o777 if _HAS_MODES else None
        if ignored:
            return Entry(IGNORED, "", mode, stamp)
        if not stat.S_ISREG(status.st_mode):
            try:
                return Entry(LINK, os.readlink(path), None, stamp)
            except (OSError, ValueError):  # a pipe, a socket or a device
                return Entry(IGNORED, "", mode, stamp)
        limits, size = self._limits, status.st_size
        self._files += 1
        if size <= limits.file_bytes and self._bytes + size <= limits.total_bytes:
            self._bytes += size
            if old is not None and old.kind == FILE and (old.stamp, old.mode) == (stamp, mode):
                return old
            if (
                self._files <= limits.files
                and not self._is_late(1)
                and (data := self._read(path)) is not None
            ):
                return Entry(FILE, self._objects.put(data), mode, stamp)
        return Entry(SKIPPED, "", mode, stamp)

    def _read(self, path: str) -> bytes | None:
        try:
            with open(os.open(path, _OPEN_FLAGS), "rb") as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or status.st_size > self._limits.file_bytes:
                    return None
                data = file.read(status.st_size + 1)
        except OSError:
            return None
        return data if len(data) == status.st_size else None

    def _is_late(self, share: float) -> bool:
        return time.monotonic() - self._began > share * self._limits.seconds

    def _is_recent(self, status: os.stat_result) -> bool:
        """Whether a further write could fall in the same tick of the clock, and so leave the same stamp."""
        lag = _FINE_CLOCK if status.st_ctime_ns % 10**7 else _COARSE_CLOCK
        return max(status.st_mtime_ns, status.st_ctime_ns) > self._clock - lag


def _digest(statuses: dict[str, os.stat_result]) -> str:
    facts = (list(statuses), list(map(_STATUS_FIELDS, statuses.values())))
    return hashlib.sha256(marshal.dumps(facts, 0)).hexdigest()[:24]


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return os.name == "nt" and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION
