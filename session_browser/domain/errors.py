"""Expected failures. Their text is for people: what happened, and what to try. Anything else is a bug."""

from collections.abc import Sequence


class SessionBrowserError(Exception):
    """The base of every expected failure."""


class NotFound(SessionBrowserError):
    """A named thing does not exist."""


class Invalid(SessionBrowserError):
    """An argument cannot be used."""


class Conflict(SessionBrowserError):
    """An id is already taken."""


class ReadOnly(SessionBrowserError):
    """The conversation of an imported session cannot be changed; a fork of it can."""


class Busy(SessionBrowserError):
    """Another writer held a lock for longer than we wait."""


class Closed(SessionBrowserError):
    """The store was used after `close`."""


class ArchiveError(SessionBrowserError):
    """The archive cannot be opened or written: read-only, full, damaged or too new."""


class SourceError(SessionBrowserError):
    """An agent's file cannot be read at all."""


class KeyNeeded(SourceError):
    """A store is encrypted, and no key or the wrong one was given."""


class Refused(SessionBrowserError):
    """A revert was not safe to make. No file was changed."""


class WorkspaceMissing(Refused):
    """The project is not where the session says; the caller has to name its folder."""

    def __init__(self, message: str, likely: Sequence[str] = (), machine: str | None = None) -> None:
        super().__init__(message)
        self.likely, self.machine = likely, machine


class WriteFailed(SessionBrowserError):
    """Writing a file failed; the message says what state things were left in."""
