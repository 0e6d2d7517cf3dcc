"""What a session has shown of the project's files so far."""

import re

from msgspec import Struct

from session_browser.readers.codex.shell import Read

_MOST_PATHS = 1000
_MOST_CHARACTERS = 300_000
_UNFAITHFUL = re.compile(
    r"\ufffd|\d+ (?:tokens|chars|bytes) truncated|\[\.\.\. .*(?:omitted|truncated)"
    r"|\A(?:Total output lines:|Warning: truncated output)"
)


def _is_tidy(text: str) -> bool:
    return "\r" not in text and text.endswith("\n") and not text.endswith("\n\n")


class Shown(Struct, array_like=True):
    text: str
    whole: bool  # otherwise just the first lines


class KnownFiles(Struct, omit_defaults=True):
    """Keyed by absolute path, oldest first. Forgetting is always safe: it only leaves more in doubt."""

    exists: dict[str, bool] = {}
    texts: dict[str, Shown] = {}
    exact_edits: bool = False  # this client records real diffs, so no text need be kept

    def note(self, path: str, exists: bool | None, shown: Shown | None = None) -> None:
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
            self.note(path, True, Shown(output, read.last is None or output.count("\n") < read.last))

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
