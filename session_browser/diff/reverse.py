"""Takes one change out of a text file as it is now, whatever the record kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from session_browser.diff.apply import pieces
from session_browser.diff.lines import BOM, normalise, split, untab
from session_browser.diff.locate import Finding, Place, locate, margins
from session_browser.diff.merge import Splice, merge, spliced
from session_browser.domain.changes import Change, Content, Doubt, Hunk


@dataclass
class Reversal:
    lines: list[bytes]  # the file now, after `prefix`
    splices: list[Splice]
    prefix: bytes = b""  # a BOM that the record may not show
    unplaced: list[Place] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    undone: bool = False  # some hunk's earlier lines are there already

    @property
    def clean(self) -> bool:
        return not self.unplaced and not any(splice.conflict for splice in self.splices)

    def result(self, splices: list[Splice] | None = None) -> bytes:
        return self.prefix + spliced(self.lines, self.splices if splices is None else splices)


def reverse(change: Change, now: bytes, later: Sequence[Change] = ()) -> Reversal:
    """`later` are the file's recorded changes since, oldest first; they help to place hunks."""
    if change.whole:
        return _by_merge(change, now)
    if Doubt.FRAGMENT in change.doubts and change.hunks:
        return _by_piece(change, now)
    # Later edits go first even if the hunks seem to fit: what fits may be lines that those edits wrote.
    return _by_rebuilding(later, change, now) or _by_hunks(change, now)


def _by_rebuilding(later: Sequence[Change], change: Change, now: bytes) -> Reversal | None:
    """Rebuild both sides of `change` by taking off what came after it, and merge those."""
    after = _before_all(later, now) if later else None
    if after is None or not (own := _by_hunks(change, after)).clean:
        return None
    return Reversal(split(now), merge(after, now, own.result()), doubts=own.doubts)


def _before_all(changes: Sequence[Change], now: bytes) -> bytes | None:
    """The file before these changes, starting from the oldest of them whose own bytes were recorded."""
    recorded = next((at for at, each in enumerate(changes) if each.before.content is Content.BYTES), None)
    data = now if recorded is None else changes[recorded].before.data
    for each in reversed(changes[:recorded]):
        if not (each.hunks is not None or (each.before.whole and each.after.whole)):
            return None
        if not (undone := reverse(each, data)).clean:
            return None
        data = undone.result()
    return data


def _by_merge(change: Change, now: bytes) -> Reversal:
    before, after = change.before, change.after
    if Content.TEXT not in (before.content, after.content):
        return Reversal(split(now), merge(after.data, now, before.data))
    if before.content is Content.BYTES and normalise(now) == normalise(after.data):
        return Reversal(split(now), merge(now, now, before.data))
    reversal = _with_file_line_ends(now, merge(normalise(after.data), normalise(now), normalise(before.data)))
    had_bom = before.data.startswith(BOM)
    # Text without a BOM does not show that the file had none.
    if had_bom != after.data.startswith(BOM) and (had_bom or before.content is Content.BYTES):
        reversal.prefix = BOM if had_bom else b""
    return reversal


def _by_piece(change: Change, now: bytes) -> Reversal:
    """It can be taken out only where its text stands once."""
    (old, new), text = pieces(change), normalise(now) if change.normalised else now
    if new and text.find(new) == text.rfind(new) >= 0:
        splices = merge(text, text, text.replace(new, old))
        return _with_file_line_ends(now, splices) if change.normalised else Reversal(split(now), splices)
    finding = Finding.AMBIGUOUS if new in text else Finding.MISSING
    return Reversal(split(now), [], unplaced=[Place(finding, hunk) for hunk in change.hunks or ()])


def _by_hunks(change: Change, now: bytes) -> Reversal:
    reversal = _by_whole_lines(change, now)
    if reversal.clean or now[-1:] in b"\n" or any(hunk.new_start is not None for hunk in change.hunks or ()):
        return reversal
    # A request, unlike a diff, does not show that the file's last line has no end.
    end = b"\r\n" if b"\r\n" in now else b"\n"
    if not (ended := _by_whole_lines(change, now + end)).clean or ended.undone:
        return reversal
    result = ended.result().removesuffix(b"\n").removesuffix(b"\r")
    return Reversal(split(now), merge(now, now, result), doubts=ended.doubts)


def _by_whole_lines(change: Change, now: bytes) -> Reversal:
    hunks = change.hunks or ()
    lines = split(normalise(now) if change.normalised else now)
    places = locate(lines, [_normalised(hunk) for hunk in hunks] if change.normalised else hunks)
    placed = [place for place in places if place.finding in (Finding.FOUND, Finding.CHANGED)]
    indents = _Indents(lines)
    splices = [splice for place in placed for splice in _splices(place, indents)]
    reversal = _with_file_line_ends(now, splices) if change.normalised else Reversal(lines, splices)
    reversal.unplaced = [place for place in places if place.finding in (Finding.AMBIGUOUS, Finding.MISSING)]
    reversal.undone = any(place.finding is Finding.UNDONE for place in places)
    reversal.doubts += [Doubt.INDENT] * indents.guessed
    return reversal


def _normalised(hunk: Hunk) -> Hunk:
    lines = tuple(line[:1] + normalise(line[1:]) for line in hunk.lines)
    return Hunk(hunk.old_start, hunk.new_start, lines, hunk.vague)


def _splices(place: Place, indents: "_Indents") -> list[Splice]:
    """Only changed lines are replaced: context stays as the disk has it."""
    hunk = place.hunk
    lead, trail = margins(hunk)
    restored = {
        index: indents.restore(line[1:], place) if index in hunk.vague else line[1:]
        for index, line in enumerate(hunk.lines)
        if line[:1] == b"-" or (place.finding is Finding.CHANGED and line[:1] == b" ")
    }
    if place.finding is Finding.CHANGED:
        earlier = [line for index, line in restored.items() if lead <= index < len(hunk.lines) - trail]
        return [
            Splice(
                place.start + lead,
                place.end - trail,
                earlier,
                True,
                b"".join(hunk.new[lead : len(hunk.new) - trail]),
            )
        ]
    splices: list[Splice] = []
    at, in_run = place.start, False
    for index, line in enumerate(hunk.lines):
        if line[:1] != b" ":
            run = splices.pop() if in_run else Splice(at, at, [])
            run.lines.extend([restored[index]] if line[:1] == b"-" else [])
            splices.append(run._replace(end=run.end + (line[:1] == b"+")))
        in_run = line[:1] != b" "
        at += line[:1] != b"-"
    return splices


class _Indents:
    """Gives a line whose leading tabs were recorded as spaces the indentation of its neighbours."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self._has_tabs: bool | None = None
        self.guessed = False

    def restore(self, line: bytes, place: Place) -> bytes:
        if self._has_tabs is None:
            self._has_tabs = any(each.startswith(b"\t") for each in self._lines)
        if not self._has_tabs or not line.startswith(b"  "):
            return line
        self.guessed = True
        indent = _indent(line)
        neighbours = [_indent(each) for each in self._lines[place.start : place.end] if each.strip()]
        alike = next((each for each in neighbours if untab(each) == indent), None)
        if alike is None and not any(each.startswith(b"  ") for each in neighbours):
            alike = indent.replace(b"  ", b"\t")
        return (indent if alike is None else alike) + line[len(indent) :]


def _indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def like(text: bytes, model: bytes) -> bytes:
    """Normalised text, with the line ends and BOM of `model`."""
    return _with_file_line_ends(model, [Splice(0, len(split(model)), split(normalise(text)))]).result()


def _with_file_line_ends(now: bytes, splices: list[Splice]) -> Reversal:
    """Carry splices made on normalised text over to the file, giving each line its neighbour's line end."""
    lines = split(now.removeprefix(BOM))
    prefix = BOM if now.startswith(BOM) else b""
    crlf, ends = now.count(b"\r\n"), now.count(b"\n")

    def ended(line: bytes, index: int) -> bytes:
        model = lines[min(index, ends - 1)] if ends else b""
        return line[:-1] + b"\r\n" if model.endswith(b"\r\n") and line.endswith(b"\n") else line

    true = [
        splice._replace(
            lines=[
                ended(line, max(0, min(splice.start + offset, splice.end - 1)))
                for offset, line in enumerate(splice.lines)
            ]
        )
        for splice in splices
    ]
    restores_ends = any(line.endswith(b"\n") for splice in splices for line in splice.lines)
    unsure = restores_ends and (0 < crlf < ends or not ends)
    return Reversal(lines, true, prefix, doubts=[Doubt.LINE_ENDS] * unsure)
