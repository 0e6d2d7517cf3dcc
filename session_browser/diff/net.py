"""Folds a run of edits into its net effect on each file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.apply import applied
from session_browser.diff.lines import CONTEXT, Span, group, spans
from session_browser.diff.merge import merged
from session_browser.domain.changes import UNKNOWN, Change, Content, Doubt, Hunk, Kind, Side

_MAX_LINES = 2_000_000  # positions come from untrusted text


class SparseFile:
    """A file known only through hunks, so that several of them can be folded into one diff."""

    def __init__(self) -> None:
        self._original: dict[int, bytes] = {}  # the lines that hunks have shown
        self._lines: list[int | bytes] = []  # now: an original line's index, or a new line
        self._reach = 0  # how many original lines `_lines` accounts for

    def apply(self, hunks: Sequence[Hunk]) -> bool:
        """Apply one edit's hunks. False, with nothing changed, if they contradict what is known."""
        learnt: dict[int, bytes] = {}
        placed: list[tuple[int, Hunk]] = []
        end = 0
        for hunk in hunks:
            if hunk.old_start is None or not end <= hunk.old_start <= _MAX_LINES:
                return False
            old = hunk.old
            end = hunk.old_start + len(old)
            self._extend(end)
            for entry, line in zip(self._lines[hunk.old_start : end], old, strict=True):
                if isinstance(entry, int):
                    learnt[entry] = line
                if (self._text(entry) or line) != line:
                    return False
            placed.append((hunk.old_start, hunk))
        self._original |= learnt
        for start, hunk in reversed(placed):
            self._replace(start, hunk)
        return True

    def hunks(self) -> list[Hunk]:
        """The difference between the original and now, with as much context as is known."""
        found = []
        for old_start, old, new_start, new in self._known_ranges():
            # An edge line is kept out of the comparison so that every hunk keeps context for `git apply`.
            head = int(old[:1] == new[:1] != [])
            tail = int(min(len(old), len(new)) > head and old[-1] == new[-1])
            inner = spans(b"".join(old[head : len(old) - tail]), b"".join(new[head : len(new) - tail]))
            changed = [Span(*(number + head for number in span)) for span in inner]
            for hunk in group(old, new, changed, CONTEXT):
                found.append(
                    Hunk(old_start + (hunk.old_start or 0), new_start + (hunk.new_start or 0), hunk.lines)
                )
        return found

    def _text(self, entry: int | bytes) -> bytes | None:
        return self._original.get(entry) if isinstance(entry, int) else entry

    def _extend(self, length: int) -> None:
        if (missing := length - len(self._lines)) > 0:
            self._lines += range(self._reach, self._reach + missing)
            self._reach += missing

    def _replace(self, start: int, hunk: Hunk) -> None:
        at = start
        entries: list[int | bytes] = []
        for line in hunk.lines:
            if line[:1] != b"-":
                entries.append(line[1:] if line[:1] == b"+" else self._lines[at])
            at += line[:1] != b"+"
        self._lines[start:at] = entries

    def _known_ranges(self) -> Iterator[tuple[int, list[bytes], int, list[bytes]]]:
        """The old and new lines between each pair of lines that no hunk has shown."""
        old_start = new_start = 0
        new: list[bytes] = []
        for index, entry in enumerate([*self._lines, self._reach]):
            if (text := self._text(entry)) is not None:
                new.append(text)
            elif isinstance(entry, int):
                if new or entry > old_start:
                    yield old_start, [self._original[n] for n in range(old_start, entry)], new_start, new
                old_start, new_start, new = entry + 1, index + 1, []


@dataclass
class NetChange:
    """One file's net change. Where records cannot be joined, a file has several, to be read in order."""

    change: Change
    members: list[int]  # indexes of the edits it came from
    gaps: bool = False  # someone else changed the file in between, and that is left out
    _sparse: SparseFile | None = field(default=None, repr=False)


def is_binary(change: Change) -> bool:
    return lines.is_binary(change.before.data) or lines.is_binary(change.after.data)


def comparable(one: Side, other: Side) -> tuple[bytes, bytes]:
    """Two sides' data, in normalised form if either has only that."""
    if Content.TEXT in (one.content, other.content):
        return lines.normalise(one.data), lines.normalise(other.data)
    return one.data, other.data


def same(one: Side, other: Side) -> bool:
    if not (one.whole and other.whole):
        return one.absent and other.absent
    first, second = comparable(one, other)
    return first == second


def hunks_of(change: Change) -> list[Hunk]:
    """The change as hunks; none if the content is binary or unknown."""
    if not change.whole:
        return list(change.hunks or ())
    return [] if is_binary(change) else lines.diff(*comparable(change.before, change.after))


def line_counts(change: Change) -> tuple[int, int] | tuple[None, None]:
    """Lines added and removed, or None where that cannot be known."""
    if not change.whole:
        return (None, None) if change.hunks is None else lines.count_lines(change.hunks)
    return (
        (None, None) if is_binary(change) else lines.count_changed(*comparable(change.before, change.after))
    )


def net_changes(edits: Sequence[Change]) -> list[NetChange]:
    """The net effect of `edits`, file by file in the order first touched, without files left as they were."""
    files: list[list[NetChange]] = []
    by_path: dict[str, list[NetChange]] = {}
    for index, edit in enumerate(edits):
        runs = by_path.pop(edit.old_path, None)
        if runs is None:
            files.append(runs := [])
        by_path[edit.path] = runs
        if runs and _join(runs[-1], edit):
            runs[-1].members.append(index)
        else:
            runs.append(NetChange(edit, [index]))
    found = [_finished(net) for runs in files for net in runs]
    return [net for net in found if not _is_empty(net.change)]


def _finished(net: NetChange) -> NetChange:
    if net._sparse is not None:
        vague = any(hunk.vague for hunk in net.change.hunks or ())
        hunks = net._sparse.hunks()
        if vague:  # which lines were vague is lost in the folding, so any indented one may be
            hunks = [structs.replace(hunk, vague=_indented(hunk)) for hunk in hunks]
        net.change, net._sparse = structs.replace(net.change, hunks=tuple(hunks)), None
    return net


def _indented(hunk: Hunk) -> tuple[int, ...]:
    return tuple(index for index, line in enumerate(hunk.lines) if line[1:3] == b"  ")


def _is_empty(change: Change) -> bool:
    if change.before.absent and change.after.absent:
        return True
    if change.kind is Kind.RENAME:
        return False
    modes = (change.before.mode, change.after.mode)
    if change.whole:
        return same(change.before, change.after) and (None in modes or modes[0] == modes[1])
    return change.hunks == ()


def _join(net: NetChange, edit: Change) -> bool:
    """Fold `edit` into `net`, if the records allow it."""
    first = net.change
    if first.whole:
        after, gap = _carried(first.after, edit)
        if after is not None:
            net.change, net.gaps = spanning(first, edit, first.before, after), net.gaps or gap
        return after is not None
    if edit.whole:
        before = _patched(edit.before, _inverse(_finished(net).change), first.normalised)
        if before is not None:
            net.change = spanning(first, edit, before, edit.after)
        return before is not None
    return _join_hunks(net, edit)


def _join_hunks(net: NetChange, edit: Change) -> bool:
    first = net.change
    if first.hunks is None or edit.hunks is None:
        return False
    sparse = net._sparse or SparseFile()
    if net._sparse is None and not sparse.apply(first.hunks):
        return False
    if not sparse.apply(edit.hunks):
        return False
    net._sparse = sparse
    net.change = structs.replace(
        spanning(first, edit, UNKNOWN, UNKNOWN),
        hunks=first.hunks + edit.hunks,  # until `_finished` asks the sparse file
        normalised=first.normalised or edit.normalised,
    )
    return True


def _carried(side: Side, edit: Change) -> tuple[Side | None, bool]:
    """`side` once `edit` is made to it, and whether the edit really started from something else."""
    if not edit.whole:
        patched = _patched(side, edit.hunks, edit.normalised)
        if edit.after.known and (patched is None or same(patched, edit.after)):
            return edit.after, False
        return patched, edit.after.known
    if same(side, edit.before):
        return edit.after, False
    sides = (edit.before, side, edit.after)
    if not all(each.whole and not lines.is_binary(each.data) for each in sides):
        return None, True
    lossy = any(each.content is Content.TEXT for each in sides)
    data = merged(*(lines.normalise(each.data) if lossy else each.data for each in sides))
    return None if data is None else Side(
        Content.TEXT if lossy else Content.BYTES, data, edit.after.mode
    ), True


def _inverse(change: Change) -> tuple[Hunk, ...] | None:
    return None if change.hunks is None else tuple(map(inverted, change.hunks))


def inverted(hunk: Hunk) -> Hunk:
    swap = {b"+": b"-", b"-": b"+"}
    swapped = tuple(swap.get(line[:1], b" ") + line[1:] for line in hunk.lines)
    return Hunk(hunk.new_start, hunk.old_start, swapped, hunk.vague)


def _patched(side: Side, hunks: tuple[Hunk, ...] | None, normalised: bool) -> Side | None:
    fit = applied(
        side, Change("", Kind.EDIT, hunks=hunks, normalised=normalised or side.content is Content.TEXT)
    )
    return fit[1] if fit else None


def spanning(first: Change, last: Change, before: Side, after: Side) -> Change:
    """The change from where `first` began to where `last` ended."""
    path, original = last.path, first.old_path
    if before.absent:
        kind = Kind.CREATE
    elif after.absent:
        kind, path = Kind.DELETE, original
    else:
        kind = Kind.EDIT if path == original else Kind.RENAME
    # What a later edit may have lost cannot matter once the bytes from before the run are known.
    exact = before.content in (Content.BYTES, Content.ABSENT)
    kept = (d for d in last.doubts if d is Doubt.UNEXPLAINED or not (exact or d is Doubt.OVERWRITE))
    mode = [Doubt.MODE] if Doubt.MODE in last.doubts and before.mode is None and not before.absent else []
    doubts = dict.fromkeys([*first.doubts, *kept, *mode])
    return Change(
        path,
        kind,
        before,
        after,
        original_path=original if kind is Kind.RENAME else None,
        doubts=tuple(doubts),
    )
