"""Files as they are, or are to be, on disk."""

from msgspec import Struct

from session_browser.domain.changes import ABSENT, Change, Kind, Side


class FileState(Struct, frozen=True):
    data: bytes
    mode: int | None = None  # None: whatever a new file gets


class Replacement(Struct, frozen=True):
    """One write of an operation. None stands for no file."""

    path: str
    before: FileState | None
    after: FileState | None

    def as_change(self) -> Change:
        before, after = (Side.of(s.data, s.mode) if s else ABSENT for s in (self.before, self.after))
        kind = Kind.CREATE if before.absent else Kind.DELETE if after.absent else Kind.EDIT
        return Change(self.path, kind, before, after)
