"""What a session has shown of the project's files so far, through its edits and its shell commands."""

import re
import shlex
from typing import NamedTuple

from msgspec import Struct

_EXPANDED = re.compile(r"[$`*?\[{~<>|&;()\\\n]")
_RANGE = re.compile(r"(\d{1,9}),(\d{1,9})p")
_MOST_PATHS = 1000
_MOST_CHARACTERS = 300_000
_UNFAITHFUL = re.compile(
    r"\ufffd|\d+ (?:tokens|chars|bytes) truncated|\[\.\.\. .*(?:omitted|truncated)"
    r"|\A(?:Total output lines:|Warning: truncated output)"
)


class Read(NamedTuple):
    path: str
    first: int = 1
    last: int | None = None


def _literal_words(command: str) -> list[str]:
    """The words of a command in which the shell has nothing to expand or redirect, else none."""
    if len(command) > 2000 or _EXPANDED.search(command.strip()):
        return []
    try:
        return shlex.split(command)
    except ValueError:
        return []


def plain_read(command: str) -> Read | None:
    """The file and lines, if the command does nothing but print them."""
    match _literal_words(command) if command.startswith(("cat ", "sed ")) else []:
        case ["cat", path] if not path.startswith("-"):
            return Read(path)
        case ["sed", "-n", script, path] if (lines := _RANGE.fullmatch(script)) and not path.startswith("-"):
            return Read(path, int(lines[1]), int(lines[2]))
    return None


def removed_paths(command: str) -> list[str]:
    """The files that a command certainly removed, given that it succeeded."""
    match _literal_words(command) if command.startswith(("rm ", "git rm ")) else []:
        case ["rm", *words] | ["git", "rm", *words]:
            harmless = all(word in ("-f", "-r", "-rf", "--") for word in words if word.startswith("-"))
            return [word for word in words if not word.startswith("-")] if harmless else []
    return []


def _is_tidy(text: str) -> bool:
    return "\r" not in text and text.endswith("\n") and not text.endswith("\n\n")


class ShownContent(Struct, array_like=True):
    text: str
    whole: bool  # otherwise just the first lines


class KnownFiles(Struct, omit_defaults=True):
    """Keyed by absolute path, oldest first. Forgetting is always safe: it only leaves more in doubt."""

    exists: dict[str, bool] = {}
    texts: dict[str, ShownContent] = {}
    exact_edits: bool = False  # this client records real diffs, so no text need be kept

    def note(self, path: str, exists: bool | None, shown: ShownContent | None = None) -> None:
        self.exists.pop(path, None)
        self.texts.pop(path, None)
        if exists is not None:
            self.exists[path] = exists
        if len(self.exists) > _MOST_PATHS:
            del self.exists[next(iter(self.exists))]
        if shown and not self.exact_edits and len(shown.text) <= _MOST_CHARACTERS:
            self.texts[path] = shown
            while sum(len(name) + len(kept.text) for name, kept in self.texts.items()) > _MOST_CHARACTERS:
                del self.texts[next(iter(self.texts))]

    def note_read(self, path: str, read: Read, output: str, faithful: bool) -> None:
        if not faithful or read.first != 1 or _UNFAITHFUL.search(output):
            self.note(path, True, self.texts.get(path))
        else:
            self.note(path, True, ShownContent(output, read.last is None or output.count("\n") < read.last))

    def _doubt_absences(self) -> None:
        """Someone may have created files. That one existed is kept, as it only makes a revert warier."""
        self.exists = {path: True for path, exists in self.exists.items() if exists}

    def next_turn(self) -> None:
        """The person may have edited since.

        Stale context only makes a revert conflict, but stale line ends would be written back, so
        a text goes if the patch tool would change it unasked.
        """
        self._doubt_absences()
        self.texts = {path: shown for path, shown in self.texts.items() if _is_tidy(shown.text)}

    def doubt_contents(self) -> None:
        self._doubt_absences()
        self.texts = {}
