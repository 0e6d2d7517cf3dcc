"""Writes changes as `git diff --binary` does, so that `git apply` takes them, and says what falls short."""

import base64
import hashlib
import string
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import BinaryIO

from msgspec import structs

from session_browser.diff.lines import BOM
from session_browser.diff.net import NetChange, hunks_of, is_binary, net_changes
from session_browser.domain import paths
from session_browser.domain.changes import Change, Content, Doubt, Hunk, Kind, Side
from session_browser.domain.errors import Refused
from session_browser.domain.text import listing, visible
from session_browser.export.job import Job
from session_browser.history.shown import shown_changes

_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # of a binary line, from 1 to 52
_OUTSIDE = "Left out, as a patch cannot reach outside the workspace or into .git"
_UNKNOWN = "Left out, as the content was not recorded"
_CUT_SHORT = "Later changes are left out, as the record of them is incomplete"
_OTHERS_LEFT_OUT = "Something else also made changes between the agent's edits, and those are left out"
_OTHERS_INCLUDED = (
    "Changes made by something else between the agent's edits could not be told apart, and are included"
)
_MAY_NOT_FIT = "The recorded edits do not follow on from each other, so the patch may not apply"
_UNPLACED = "No line numbers or no context were recorded, so `git apply` may need --unidiff-zero"
_LINE_ENDS = "Line ends were not recorded exactly; on CRLF files `git apply` may need --ignore-whitespace"
_TABS = "Tabs may have been recorded as spaces, so `git apply` may need --ignore-whitespace"
_OVERWRITE = "Recorded as new; if the agent replaced an existing file, `git apply` needs --exclude for it"
_ENCODING = "Bytes that are not UTF-8 may have been recorded wrongly"
_UNEXPLAINED = "Includes changes that no tool call accounts for"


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
    escaped = "".join(
        f"\\{_ESCAPES[byte]}" if byte in _ESCAPES else chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}"
        for byte in path.encode(errors="surrogateescape")
    )
    return path if escaped == path else f'"{escaped}"'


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


def write(job: Job, out: BinaryIO) -> list[str]:
    shown = shown_changes(
        job.session, None if job.whole else job.turn_ids, with_reverted=job.choices.with_reverted
    )
    pieces, warnings = _pieces(shown.changes)
    warnings += shown.notes
    if places := [place for piece in pieces for place in _secrets_in(piece, job)]:
        raise Refused(
            f"This patch holds a secret in {listing(list(dict.fromkeys(places)))}, and would "
            "not apply if that were masked. Nothing was written. "
            "To export it all the same, turn masking off (--no-redact)."
        )
    written = sum(out.write(file_patch(piece)) for piece in pieces)
    return warnings if written or warnings else ["The patch is empty: this session left no recorded change."]


def _secrets_in(change: Change, job: Job) -> Iterator[str]:
    job.progress.advance(0)
    name = visible(job.mask.without_findings().text(change.path))
    if is_binary(change) and any(job.mask.secret_lines(side.data) for side in (change.before, change.after)):
        yield name
    for hunk in hunks_of(change):
        for index in job.mask.secret_lines(
            b"".join(line[1:].removesuffix(b"\n") + b"\n" for line in hunk.lines)
        ):
            other, start = (b"+", hunk.old_start) if hunk.lines[index][:1] == b"-" else (b"-", hunk.new_start)
            above = sum(line[:1] != other for line in hunk.lines[:index])
            yield name if start is None else f"{name}:{start + above + 1}"


def patch_of(changes: Sequence[Change]) -> tuple[bytes, list[str]]:
    """The net effect of `changes`, and one warning for each kind of shortfall, naming its files."""
    pieces, warnings = _pieces(changes)
    return b"".join(map(file_patch, pieces)), warnings


def _pieces(changes: Sequence[Change]) -> tuple[list[Change], list[str]]:
    pieces: list[Change] = []
    shortfalls: dict[str, dict[str, None]] = defaultdict(dict)
    for run in _by_file(net_changes(changes)):
        kept, reasons = _patchable([net.change for net in run])
        if kept and any(net.gaps for net in run):
            reasons.append(_OTHERS_LEFT_OUT)
        reasons += [reason for change in kept for reason in _inexact_reason(change)]
        for reason in reasons:
            shortfalls[reason][visible(run[-1].change.path)] = None
        pieces += map(_with_line_ends, kept)
    # A file has to be gone before another takes its name.
    taken = {change.path for change in pieces if change.kind is Kind.RENAME}
    pieces.sort(key=lambda change: not (change.kind is Kind.DELETE and change.path in taken))
    warnings = [f"{reason}: {', '.join(names)}" for reason, names in shortfalls.items()]
    return pieces, warnings


def _by_file(nets: list[NetChange]) -> list[list[NetChange]]:
    runs: list[list[NetChange]] = []
    for net in nets:
        last = runs[-1][-1] if runs else None
        if last and last.change.path == net.change.old_path and last.members[-1] < net.members[0]:
            runs[-1].append(net)
        else:
            runs.append([net])
    return runs


def _patchable(run: list[Change]) -> tuple[list[Change], list[str]]:
    """One file's changes as git can take them. It is all or nothing there, so one misfit would spoil all."""
    first, last = run[0], run[-1]
    if not all(_is_inside(path) for change in run for path in (change.old_path, change.path)):
        return [], [_OUTSIDE]
    if len(run) > 1 and first.before.known and last.after.known:
        if first.before.absent and last.after.absent:
            return [], []
        later_doubts = (d for change in run[1:] for d in change.doubts if d is not Doubt.OVERWRITE)
        doubts = (*first.doubts, *later_doubts)
        ends = Change(first.path, Kind.EDIT, first.before, last.after, doubts=doubts)
        return [_moved(ends, first.old_path, last.path)], [_OTHERS_INCLUDED]
    if not _has_lines(first):
        return [], [_UNKNOWN]
    if first.kind is Kind.DELETE:
        return [first], [_CUT_SHORT] * (len(run) > 1)
    # Git deletes before it writes, so a deletion cannot follow another patch to the same file.
    later = list(takewhile(lambda c: _has_lines(c) and c.kind in (Kind.EDIT, Kind.RENAME), run[1:]))
    kept, name = [first, *later], (later or [first])[-1].path
    reasons = [_CUT_SHORT] * (len(kept) < len(run))
    reasons += [_MAY_NOT_FIT for one, other in pairwise(kept) if one.whole or other.whole]
    # Git renames the file as it is on disk, ignoring earlier patches, so the rename has to come first.
    return [_moved(first, first.old_path, name), *(_moved(change, name, name) for change in later)], reasons


def _moved(change: Change, old: str, new: str) -> Change:
    if change.kind is Kind.CREATE or change.before.absent:
        return structs.replace(change, kind=Kind.CREATE, path=new, original_path=None)
    if change.after.absent:
        return structs.replace(change, kind=Kind.DELETE, path=old, original_path=None)
    if old == new:
        return structs.replace(change, kind=Kind.EDIT, path=new, original_path=None)
    return structs.replace(change, kind=Kind.RENAME, path=new, original_path=old)


def _is_inside(path: str) -> bool:
    names = set(path.lower().split("/"))
    return not (paths.is_absolute(path) or "\0" in path or names & {"", ".", "..", ".git"})


def _has_lines(change: Change) -> bool:
    if change.whole or change.hunks is None:
        return change.whole
    # Added lines with neither a position nor context could go anywhere.
    return change.kind is Kind.CREATE or all(hunk.old or hunk.old_start is not None for hunk in change.hunks)


def _inexact_reason(change: Change) -> Iterator[str]:
    hunks = () if change.whole else change.hunks or ()
    if change.kind in (Kind.EDIT, Kind.RENAME) and any(map(_is_unplaced, hunks)):
        yield _UNPLACED
    as_text = change.whole and Content.TEXT in (change.before.content, change.after.content)
    if as_text or (hunks and change.normalised) or Doubt.LINE_ENDS in change.doubts:
        yield _LINE_ENDS
    if any(hunk.vague for hunk in hunks):
        yield _TABS
    if change.kind is Kind.CREATE and Doubt.OVERWRITE in change.doubts:
        yield _OVERWRITE
    if Doubt.ENCODING in change.doubts:
        yield _ENCODING
    if Doubt.UNEXPLAINED in change.doubts:
        yield _UNEXPLAINED


def _is_unplaced(hunk: Hunk) -> bool:
    return hunk.old_start is None or not any(line.startswith(b" ") for line in hunk.lines)


def _with_line_ends(change: Change) -> Change:
    """Where only one side was recorded exactly, give its BOM and CRLF to the other."""
    before, after = change.before, change.after
    if (before.content, after.content) == (Content.BYTES, Content.TEXT):
        return structs.replace(change, after=_in_form_of(before.data, after))
    if (before.content, after.content) == (Content.TEXT, Content.BYTES):
        return structs.replace(change, before=_in_form_of(after.data, before))
    return change


def _in_form_of(exact: bytes, side: Side) -> Side:
    crlf = exact.count(b"\r\n")
    if 0 < crlf < exact.count(b"\n"):  # mixed, so there is no telling which line had which
        return side
    data = side.data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if crlf else side.data
    return Side.of(BOM + data.removeprefix(BOM) if exact.startswith(BOM) else data, side.mode)
