"""A project's repository, read through the user's own git.

A folder named by a transcript is not trusted. Only a repository opened with `trusted` runs a program that
it configures (a smudge filter), which is for when the person plans a revert there.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Side, change_between
from session_browser.git import command
from session_browser.git.objects import LFS_POINTER, MAX_OBJECT_BYTES, Commit, Conversion, Objects

_ATTRIBUTES = ("filter", "ident", "working-tree-encoding", "text", "eol")
_LFS_ID = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)


class Repository(Objects):
    def __init__(self, root: Path, common_folder: Path, *, trusted: bool = False) -> None:
        super().__init__()
        self.root = root  # of the work tree, with links resolved
        self._common_folder, self._trusted = common_folder, trusted
        self._cat_file = command.CatFile(root, MAX_OBJECT_BYTES)
        self._conversions: dict[str, Conversion] = {}
        self._autocrlf: bool | None = None

    @classmethod
    def find(cls, folder: str | Path, *, trusted: bool = False) -> "Repository | None":
        """The repository whose work tree holds this folder. None also where git is not installed."""
        if not (os.path.isabs(folder) and os.path.isdir(folder)):
            return None
        real = Path(os.path.realpath(folder))
        if not any(os.path.lexists(each / ".git") for each in (real, *real.parents)):
            return None  # saves starting a process
        answer = command.run(real, "rev-parse", "--show-toplevel", "--git-common-dir")
        lines = os.fsdecode(answer or b"").splitlines()
        if len(lines) != 2:
            return None
        return cls(Path(os.path.realpath(lines[0])), real / lines[1], trusted=trusted)

    def close(self) -> None:
        self._cat_file.close()

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        return command.run(self.root, *arguments, stdin=stdin)

    def head(self) -> Commit | None:
        found = self._read("HEAD")
        return self.commit(found[0]) if found else None

    def load_attributes(self, paths: Iterable[str]) -> None:
        """One process for many files is much quicker than one for each."""
        due = [path for path in paths if path not in self._conversions]
        if not due:
            return
        if self._autocrlf is None:
            setting = self.run("config", "core.autocrlf") or b"false"
            self._autocrlf = setting.strip().lower() not in (b"false", b"no", b"off", b"0")
        names = b"".join(os.fsencode(path) + b"\0" for path in due)
        fields = os.fsdecode(self.run("check-attr", "-z", "--stdin", *_ATTRIBUTES, stdin=names) or b"").split(
            "\0"
        )
        attributes: dict[str, dict[str, str]] = {path: {} for path in due}
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            if value != "unspecified" and path in attributes:
                attributes[path][name] = value
        self._conversions |= {path: Conversion.of(each, self._autocrlf) for path, each in attributes.items()}

    def conversion(self, tree: str, path: str) -> Conversion:
        """The tree's own attributes count, and so do the user's settings and the work tree's attributes."""
        self.load_attributes([path])
        return max(self._conversions[path], super().conversion(tree, path))

    def blob_side(self, object_id: str) -> Side:
        """As stored, whatever a checkout would make of its line ends."""
        if not object_id.strip("0"):
            return ABSENT
        data = self.blob(object_id)
        return UNKNOWN if data is None else Side(Content.TEXT, data)

    def run_unfiltered(self, *arguments: str) -> bytes | None:
        """For a command that looks at the work tree, and would otherwise run the repository's filters."""
        keys = os.fsdecode(
            self.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.") or b""
        ).split("\0")
        filters = {key.rpartition(".")[0] for key in keys if key}
        if any("=" in name for name in filters):  # -c could not name it
            return None
        off = [
            word
            for name in filters
            for key in ("clean", "process", "required")
            for word in ("-c", f"{name}.{key}=")
        ]
        return self.run(*off, *arguments)

    def changed_files(self) -> list[str]:
        """Those that may differ from HEAD, untracked ones included."""
        status = self.run_unfiltered(
            "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all"
        )
        return [
            os.fsdecode(row[3:]) for row in (status or b"").split(b"\0") if row and not row.endswith(b"/")
        ]

    def is_ignored(self, path: str) -> bool:
        # It refuses the setting that makes paths literal.
        return self.run("--no-literal-pathspecs", "check-ignore", "-q", "--", f"./{path}") is not None

    def branch(self) -> str | None:
        return os.fsdecode(self.run("symbolic-ref", "--short", "-q", "HEAD") or b"").strip() or None

    def checkout(self, tree: str, path: str) -> Side:
        """The file as a checkout would write it. Without trust, one that needs a filter stays unknown."""
        side, entry = self.file(tree, path), self.entry(tree, path)
        if entry is None or not entry.is_file:
            return side
        conversion = self.conversion(tree, path)
        if conversion is Conversion.NONE or not self._trusted:
            return side
        blob = self.blob(entry.id)
        if blob is not None and blob.startswith(LFS_POINTER):
            data = self._large_file(blob)
        else:
            data = self.run("cat-file", "--filters", f"--path={path}", entry.id)
        if data is None or (data == blob and self._lacks_driver(path)):
            return UNKNOWN
        return Side.of(data, entry.mode & 0o777)

    def _lacks_driver(self, path: str) -> bool:
        """Git writes the blob as it is if its filter is not set up, as in a locked git-crypt repository."""
        name = os.fsdecode(self.run("check-attr", "-z", "filter", "--", path) or b"\0\0unset").split("\0")[2]
        if name in ("unspecified", "unset", "set"):
            return False
        return not any(self.run("config", f"filter.{name}.{key}") for key in ("smudge", "process"))

    def _large_file(self, pointer: bytes) -> bytes | None:
        """From Git LFS's local store. Its own filter would download what is missing."""
        found = _LFS_ID.search(pointer)
        if found is None:
            return None
        name = found[1].decode()
        file = self._common_folder / "lfs" / "objects" / name[:2] / name[2:4] / name
        try:
            data = file.read_bytes() if file.stat().st_size <= MAX_OBJECT_BYTES else b""
        except OSError:
            return None
        return data if hashlib.sha256(data).hexdigest() == name else None

    def _read(self, name: str) -> tuple[str, str, bytes] | None:
        return self._cat_file.read(name)

    def changes_of(self, commit: Commit) -> list[Change]:
        """Against its first parent. None of them if that is not there, as in a shallow clone."""
        if (parent := self.commit(commit.parents[0]) if commit.parents else None) is None:
            return []
        names = self.difference(parent.tree, commit.tree).files
        return [
            change_between(name, self.file(parent.tree, name), self.file(commit.tree, name)) for name in names
        ]
