"""What happened to a file, with exactly as much certainty as the record allows."""

from enum import StrEnum

from msgspec import Struct


class Content(StrEnum):
    BYTES = "bytes"
    TEXT = "text"  # whole, but CRLF became LF and a BOM may be gone; the disk shows the true form
    ABSENT = "absent"
    UNKNOWN = "unknown"


class Side(Struct, frozen=True, omit_defaults=True):
    """A file before or after a change. Absent, empty and unknown are three different things."""

    content: Content
    data: bytes = b""
    mode: int | None = None  # permission bits, where recorded

    @classmethod
    def of(cls, data: bytes | None, mode: int | None = None) -> "Side":
        return ABSENT if data is None else cls(Content.BYTES, data, mode)

    def without_mode(self) -> "Side":
        return Side(self.content, self.data)

    @property
    def known(self) -> bool:
        return self.content is not Content.UNKNOWN

    @property
    def absent(self) -> bool:
        return self.content is Content.ABSENT

    @property
    def whole(self) -> bool:
        """Whether `data` holds the file."""
        return self.content in (Content.BYTES, Content.TEXT)


ABSENT = Side(Content.ABSENT)
UNKNOWN = Side(Content.UNKNOWN)


class Hunk(Struct, frozen=True, omit_defaults=True):
    """A run of changed lines with its context.

    Each line is a marker (space, `-` or `+`), the text, and its line end; only a file's last line can
    lack one. Starts count the lines above the hunk, and are None where the record has no positions.
    """

    old_start: int | None
    new_start: int | None
    lines: tuple[bytes, ...]
    vague: tuple[int, ...] = ()  # indexes of lines whose leading pairs of spaces may have been tabs

    @property
    def old(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"+"]

    @property
    def new(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"-"]


class Kind(StrEnum):
    CREATE = "create"
    EDIT = "edit"
    DELETE = "delete"
    RENAME = "rename"


class Fidelity(StrEnum):
    EXACT = "exact"
    PATCH = "patch"
    UNKNOWN = "unknown"


class Doubt(StrEnum):
    """A way in which a record may be wrong that the disk cannot decide. Each is a warning on revert."""

    LINE_ENDS = "line_ends"  # the tool may have rewritten line ends or the final newline, unrecorded
    OVERWRITE = "overwrite"  # recorded as a creation, but the agent records an overwrite the same way
    MODE = "mode"  # the tool drops the executable bit and does not record it
    ENCODING = "encoding"  # bytes that were not UTF-8 may have been replaced
    INDENT = "indent"  # tabs were recorded as spaces
    UNEXPLAINED = "unexplained"  # seen during the turn, but no tool call accounts for it
    MOVED_IN = "moved_in"  # seen to appear, but older than that: it may have been moved here
    ERASED = "erased"  # its content was dropped, since it held a text that the person erased
    FRAGMENT = (
        "fragment"  # its one hunk is a piece of text with a line end added, and may start inside a line
    )
    MIXED_ENDS = "mixed_ends"  # if the file has CRLF now, its line ends may have been mixed
    STRAY_BYTES = "stray_bytes"  # if the file has U+FFFD now, those may have been bytes that were not UTF-8
    POSITION = "position"  # hunks without line numbers were placed by their text alone


class Change(Struct, frozen=True, omit_defaults=True):
    """One change to one file. `hunks` matter only while a side is unknown.

    For a rename, `path` is the new name. A rename with unknown sides and `hunks == ()` moved the file
    as it was, whereas `hunks is None` says that nothing is known about the content.
    """

    path: str
    kind: Kind
    before: Side = UNKNOWN
    after: Side = UNKNOWN
    hunks: tuple[Hunk, ...] | None = None
    normalised: bool = False  # the hunks show CRLF as LF and may lack a BOM
    original_path: str | None = None
    doubts: tuple[Doubt, ...] = ()

    @property
    def whole(self) -> bool:
        return self.before.known and self.after.known

    @property
    def fidelity(self) -> Fidelity:
        if self.whole:
            return Fidelity.PATCH if Doubt.LINE_ENDS in self.doubts else Fidelity.EXACT
        return Fidelity.UNKNOWN if self.hunks is None else Fidelity.PATCH

    @property
    def old_path(self) -> str:
        return self.original_path or self.path


class FileState(Struct, frozen=True):
    """A file as it is, or is to be, on disk."""

    data: bytes
    mode: int | None = None  # None: whatever a new file gets


class Replacement(Struct, frozen=True):
    """One write of an operation. None stands for no file."""

    path: str
    before: FileState | None
    after: FileState | None

    def as_change(self) -> Change:
        before, after = (Side.of(s.data, s.mode) if s else ABSENT for s in (self.before, self.after))
        return change_between(self.path, before, after)


def kind_between(before: Side, after: Side) -> Kind:
    return Kind.CREATE if before.absent else Kind.DELETE if after.absent else Kind.EDIT


def change_between(path: str, before: Side, after: Side) -> Change:
    return Change(path, kind_between(before, after), before, after)
