"""Commits, trees and files in git's object format, wherever the objects are kept."""

import hashlib
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Side

if TYPE_CHECKING:
    from pygit2 import Odb

MAX_OBJECT_BYTES = 2**26
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_OBJECT_NAME = re.compile(r"[0-9a-f]{7,64}")
_CACHED_TREES = 2048
_MAX_DEPTH = 200


class Commit(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    commit_time: int  # in milliseconds, though git keeps only whole seconds
    subject: str


class Entry(NamedTuple):
    mode: int
    id: str

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


NO_ENTRY = Entry(0, "")


class Difference(NamedTuple):
    files: dict[str, tuple[bool, bool]]  # whether each is in the first tree, and in the second
    special: list[str]  # links and nested repositories, which no edit can describe
    unread: list[str]  # folders whose trees are missing; the top one is ""


class Conversion(IntEnum):
    """How far a blob may differ from the file that it was made of."""

    NONE = 0
    LINE_ENDS = 1
    FILTER = 2

    @classmethod
    def of(cls, attributes: dict[str, str], autocrlf: bool = False) -> "Conversion":
        """Takes values as `git check-attr` prints them, without the unspecified ones."""
        active = {name for name, value in attributes.items() if value != "unset"}
        if active & {"filter", "ident", "working-tree-encoding"}:
            return cls.FILTER
        if attributes.get("text") == "unset" or "binary" in active:
            return cls.NONE
        return cls.LINE_ENDS if autocrlf or active & {"text", "eol"} else cls.NONE


class Objects(ABC):
    """Any object may be missing, as in a shallow clone or after pruning. What it held is then unknown."""

    def __init__(self) -> None:
        self._trees: dict[str, dict[str, Entry] | None] = {}
        self._attribute_files: dict[str, list[tuple[re.Pattern[str], dict[str, str]]]] = {}

    @abstractmethod
    def _read(self, name: str) -> tuple[str, str, bytes] | None:
        """An object's full id, type and content."""

    def commit(self, name: object) -> Commit | None:
        """`name` may come from a transcript. Only an id is accepted, whole or abbreviated."""
        found = self._read(name) if isinstance(name, str) and _OBJECT_NAME.fullmatch(name) else None
        return _parse_commit(found[0], found[2]) if found and found[1] == "commit" else None

    def entry(self, tree: str, path: str) -> Entry | None:
        """`NO_ENTRY` if the tree has no such path, and None if that is not known."""
        entry = Entry(stat.S_IFDIR, tree)
        for name in path.split("/"):
            if not entry.is_folder:
                # Git does not know what lies behind a link or in a submodule.
                return NO_ENTRY if entry.is_file else None
            entries = self._tree(entry.id)
            if entries is None:
                return None
            if name not in entries:
                return NO_ENTRY
            entry = entries[name]
        return entry

    def file(self, tree: str | None, path: str) -> Side:
        """The file as it was on disk, as far as that can be known without running a filter."""
        entry = self.entry(tree, path) if tree else None
        if tree is None or entry is None:
            return UNKNOWN
        if entry == NO_ENTRY or entry.is_folder:
            return ABSENT
        data = self.blob(entry.id) if entry.is_file else None
        conversion = self.conversion(tree, path)
        if data is None or conversion is Conversion.FILTER or data.startswith(LFS_POINTER):
            return UNKNOWN
        # Git leaves binary files alone, and a blob with CRLF in it was stored as it was.
        converted = conversion is Conversion.LINE_ENDS and b"\n" in data and b"\r\n" not in data
        content = Content.TEXT if converted and b"\0" not in data else Content.BYTES
        return Side(content, data, 0o755 if entry.mode & stat.S_IXUSR else 0o644)

    def blob(self, object_id: str) -> bytes | None:
        return self._typed(object_id, "blob")

    def conversion(self, tree: str, path: str) -> Conversion:
        """By the `.gitattributes` files in that tree."""
        attributes: dict[str, str] = {}
        names = path.split("/")
        for depth in range(len(names)):
            entry = self.entry(tree, "/".join([*names[:depth], ".gitattributes"]))
            if entry is None or not entry.is_file:
                continue
            if entry.id not in self._attribute_files:
                self._attribute_files[entry.id] = _parse_attributes(self.blob(entry.id) or b"")
            for pattern, values in self._attribute_files[entry.id]:
                if pattern.search("/".join(names[depth:])):
                    attributes |= values
        return Conversion.of(attributes)

    def difference(self, before: str | None, after: str | None) -> Difference:
        """Between two trees. None stands for an empty one."""
        found = Difference({}, [], [])
        self._compare(before, after, "", found)
        return found

    def _compare(self, before: str | None, after: str | None, folder: str, found: Difference) -> None:
        if before == after:
            return
        old = self._tree(before) if before else {}
        new = self._tree(after) if after else {}
        if old is None or new is None or folder.count("/") > _MAX_DEPTH:
            found.unread.append(folder)
            return
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            path, first, second = folder + name, old.get(name, NO_ENTRY), new.get(name, NO_ENTRY)
            self._compare(
                first.id if first.is_folder else None,
                second.id if second.is_folder else None,
                f"{path}/",
                found,
            )
            leaves = [entry for entry in (first, second) if entry != NO_ENTRY and not entry.is_folder]
            if not leaves:
                continue
            if all(entry.is_file for entry in leaves) and "\ufffd" not in path:
                found.files[path] = first.is_file, second.is_file
            else:
                found.special.append(path)

    def _tree(self, object_id: str) -> dict[str, Entry] | None:
        if object_id not in self._trees:
            if len(self._trees) >= _CACHED_TREES:
                self._trees.clear()
            data = self._typed(object_id, "tree")
            self._trees[object_id] = None if data is None else _parse_tree(data, len(object_id) // 2)
        return self._trees[object_id]

    def _typed(self, object_id: str, kind: str) -> bytes | None:
        found = self._read(object_id) if _OBJECT_NAME.fullmatch(object_id) else None
        return found[2] if found and found[1] == kind else None


class SnapshotStore(Objects):
    """An agent's private `objects` folders.

    Git would refuse those whose work tree or other files are gone, so libgit2 reads the objects alone.
    """

    _KINDS = ("", "commit", "tree", "blob", "tag")

    def __init__(self, folders: Iterable[Path]) -> None:
        super().__init__()
        self._folders = list(folders)
        self._databases: list[Odb] | None = None
        self._offered: dict[str, bytes] = {}

    def offer(self, contents: Iterable[bytes]) -> None:
        """Contents known from elsewhere. One that has the id of a missing blob is that blob."""
        self._offered = {
            hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest(): data
            for data in contents
        }

    def _read(self, name: str) -> tuple[str, str, bytes] | None:
        if name in self._offered:
            return name, "blob", self._offered[name]
        for database in self._open():
            from pygit2 import GitError

            try:
                kind, data = database.read(name)
            except (KeyError, ValueError, OSError, GitError):
                continue
            return (name, self._KINDS[kind], bytes(data)) if len(data) <= MAX_OBJECT_BYTES else None
        return None

    def _open(self) -> "list[Odb]":
        if self._databases is None:
            self._databases = []
            for folder in filter(os.path.isdir, self._folders):
                from pygit2 import GitError, Odb  # late: it costs about 100 ms

                try:
                    self._databases.append(Odb(str(folder)))
                except (ValueError, OSError, GitError):
                    continue
        return self._databases


def _parse_commit(object_id: str, data: bytes) -> Commit | None:
    head, _, message = data.decode(errors="replace").partition("\n\n")
    tree = re.match(r"tree (\w+)", head)
    time = re.search(r"^committer .* (-?\d{1,12}) \S+$", head, re.MULTILINE)
    if tree is None or time is None:
        return None
    parents = tuple(re.findall(r"^parent (\w+)$", head, re.MULTILINE))
    subject = message.strip().partition("\n")[0].strip()
    return Commit(object_id, tree[1], parents, int(time[1]) * 1000, subject)


def _parse_tree(data: bytes, id_bytes: int) -> dict[str, Entry]:
    entries = re.findall(rb"([0-7]{5,6}) ([^\0]+)\0(.{%d})" % id_bytes, data, re.DOTALL)
    return {
        name.decode(errors="replace"): Entry(int(mode, 8) & 0o177777, raw.hex())
        for mode, name, raw in entries
    }


def _parse_attributes(data: bytes) -> list[tuple[re.Pattern[str], dict[str, str]]]:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    rules = []
    for line in data.decode(errors="replace").splitlines():
        words = line.split()
        if len(words) < 2 or words[0].startswith(("#", "!", "[attr]")):
            continue
        values = {}
        for word in words[1:]:
            name, _, value = word.lstrip("-!").partition("=")
            values[name] = "unset" if word[0] in "-!" else value or "set"
        with suppress(ValueError, re.error):  # git skips a malformed pattern too
            if regex := GitIgnoreSpecPattern.pattern_to_regex(words[0])[0]:
                rules.append((re.compile(regex), values))
    return rules
