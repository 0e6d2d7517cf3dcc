"""Spells one change the way `git diff --binary` does."""

import base64
import hashlib
import string
import zlib
from collections.abc import Iterator

from session_browser.diff.net import hunks_of, is_binary
from session_browser.domain.changes import Change, Content, Hunk, Kind, Side

_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # of a binary line, from 1 to 52


def file_patch(change: Change) -> bytes:
    """Empty if git would see no difference."""
    old, new = _quoted(f"a/{change.old_path}"), _quoted(f"b/{change.path}")
    headers = list(_headers(change))
    if change.whole and is_binary(change) and change.before.data != change.after.data:
        headers += [f"index {_blob_id(change.before)}..{_blob_id(change.after)}", "GIT binary patch"]
        body = _literal(change.after.data) + _literal(change.before.data)
    elif body := b"".join(map(_hunk, hunks_of(change))):
        if {change.before.content, change.after.content} <= {Content.BYTES, Content.ABSENT}:
            headers.append(f"index {_blob_id(change.before)[:12]}..{_blob_id(change.after)[:12]}")
        headers.append("--- /dev/null" if change.kind is Kind.CREATE else f"--- {_ended(old)}")
        headers.append("+++ /dev/null" if change.kind is Kind.DELETE else f"+++ {_ended(new)}")
    if not headers:
        return b""
    return "".join(f"{line}\n" for line in (f"diff --git {old} {new}", *headers)).encode() + body


def hunk_header(hunk: Hunk, old_start: int, new_start: int) -> str:
    return f"@@ -{_range(old_start, len(hunk.old))} +{_range(new_start, len(hunk.new))} @@"


def _headers(change: Change) -> Iterator[str]:
    before, after = _mode(change.before), _mode(change.after)
    if change.kind is Kind.CREATE:
        yield f"new file mode {after}"
    elif change.kind is Kind.DELETE:
        yield f"deleted file mode {before}"
    elif before != after and None not in (change.before.mode, change.after.mode):
        yield from (f"old mode {before}", f"new mode {after}")
    if change.old_path != change.path:
        yield from (f"rename from {_quoted(change.old_path)}", f"rename to {_quoted(change.path)}")


def _mode(side: Side) -> str:
    return "100755" if (side.mode or 0) & 0o100 else "100644"


def _quoted(path: str) -> str:
    spelled = "".join(
        f"\\{_ESCAPES[byte]}" if byte in _ESCAPES else chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}"
        for byte in path.encode(errors="surrogateescape")
    )
    return path if spelled == path else f'"{spelled}"'


def _ended(name: str) -> str:
    """A tab tells `patch` where a name with spaces ends."""
    return f"{name}\t" if " " in name else name


def _blob_id(side: Side) -> str:
    if side.absent:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(side.data), side.data), usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> bytes:
    packed = zlib.compress(data)
    runs = (packed[at : at + len(_LENGTHS)] for at in range(0, len(packed), len(_LENGTHS)))
    lines = (b"%c%s\n" % (_LENGTHS[len(run) - 1], base64.b85encode(run, pad=True)) for run in runs)
    return b"literal %d\n%s\n" % (len(data), b"".join(lines))


def _hunk(hunk: Hunk) -> bytes:
    # Git pins a hunk that claims line 1 to the top of the file, but searches for one that claims line 2.
    guess = 1 if hunk.old else 0
    old_start, new_start = (guess if start is None else start for start in (hunk.old_start, hunk.new_start))
    lines = (
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunk.lines
    )
    return f"{hunk_header(hunk, old_start, new_start)}\n".encode() + b"".join(lines)


def _range(above: int, size: int) -> str:
    """An empty range is numbered by the line above it."""
    return str(above + 1) if size == 1 else f"{above + bool(size)},{size}"
