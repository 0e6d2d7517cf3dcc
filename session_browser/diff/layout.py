"""Tells changes of layout from changes of meaning, and merges across them.

A file of an unknown type has no layout.
"""

from collections.abc import Iterator

from session_browser.diff.lines import Span, is_binary, spans, split
from session_browser.diff.merge import Splice, merge, merged, spliced
from session_browser.diff.tokens import Syntax, Token, import_key, imports, syntax_of, tokens

_MAX_BYTES = 2**21


def changes(path: str, old: bytes, new: bytes) -> list[Splice]:
    """The parts of the change from `old` to `new` that are layout alone, as splices of `old`'s lines."""
    syntax = syntax_of(path)
    if (
        syntax is None
        or old == new
        or max(len(old), len(new)) > _MAX_BYTES
        or is_binary(old)
        or is_binary(new)
    ):
        return []
    reordered, moved = _with_import_order(old, new, syntax)
    old_lines, new_lines = split(reordered), split(new)
    equivalent = _equivalent_spans(
        tokens(reordered, syntax), tokens(new, syntax), len(old_lines), len(new_lines)
    )
    found = [
        Splice(span.old_start, span.old_end, new_lines[span.new_start : span.new_end])
        for span in equivalent
        if old_lines[span.old_start : span.old_end] != new_lines[span.new_start : span.new_end]
    ]
    if moved is None:
        return found
    # A line that moved is one change, not a removal and an addition.
    inside = [each for each in found if each.start < moved.stop and each.end > moved.start]
    start = min([moved.start, *(each.start for each in inside)])
    end = max([moved.stop, *(each.end for each in inside)])
    shifted = [each._replace(start=each.start - start, end=each.end - start) for each in inside]
    block = Splice(start, end, split(spliced(old_lines[start:end], shifted)))
    return sorted([block, *(each for each in found if each not in inside)])


def collides(splice: Splice, start: int, end: int) -> bool:
    """Whether a splice changes these lines. Blank lines that it adds at their edge count."""
    if splice.start == splice.end:
        return start <= splice.start <= end
    return splice.start < end and start < splice.end


def rebase(path: str, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bytes]:
    """`base` and `theirs` with our layout, apart from the lines that they changed."""
    layout = changes(path, base, ours)
    if not layout:
        return base, theirs
    their_lines, changed = split(theirs), spans(base, theirs)
    kept = [each for each in layout if not any(collides(each, *span[:2]) for span in changed)]
    own = [Splice(s.old_start, s.old_end, their_lines[s.new_start : s.new_end]) for s in changed]
    return spliced(split(base), layout), spliced(split(base), sorted(kept + own))


def without_conflicts(path: str, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bytes]:
    """A `base` and `theirs` for a three-way merge in which neither side's layout causes a conflict."""
    base, theirs = rebase(path, base, ours, theirs)
    if merged(base, ours, theirs) is not None:
        return base, theirs
    meaning = spliced(split(theirs), changes(path, theirs, base))  # their changes, without those of layout
    if (result := merged(base, ours, meaning)) is None:
        return base, meaning
    clear = [splice for splice in merge(meaning, result, theirs) if not splice.conflict]
    return ours, spliced(split(result), clear)


def _equivalent_spans(old: list[Token], new: list[Token], old_size: int, new_size: int) -> Iterator[Span]:
    """The shortest runs of whole lines that have the same tokens on both sides."""
    numbers: dict[bytes, int] = {}
    sides = (b"".join(b"%x\n" % numbers.setdefault(t[0], len(numbers)) for t in side) for side in (old, new))
    end = Span(len(old), len(old), len(new), len(new))
    first = other = 0
    for index, span in enumerate([*spans(*sides), end]):
        start: tuple[int, int] | None = None
        size = span.old_start - first
        for offset in range(size + 1):
            here, there = _gap(old, first + offset, old_size), _gap(new, other + offset, new_size)
            if here is None or there is None:
                continue
            if start is not None:
                yield Span(start[0], here[0], start[1], there[0])
            # Blank lines beside a real change are part of it.
            if not ((offset == 0 and index > 0) or (offset == size and span is not end)):
                yield Span(*here, *there)
            start = here[1], there[1]
        first, other = span.old_end, span.new_end


def _gap(found: list[Token], index: int, size: int) -> tuple[int, int] | None:
    """The blank lines before a token. None if it does not start a line."""
    start = found[index - 1][2] + 1 if index else 0
    end = found[index][1] if index < len(found) else size
    return (start, end) if start <= end else None


def _with_import_order(old: bytes, new: bytes, syntax: Syntax) -> tuple[bytes, range | None]:
    """`old` with its imports in the order that they have in `new`, and the lines that this changes."""
    old_lines, new_lines = split(old), split(new)

    def key(lines: list[bytes], place: range) -> bytes:
        return import_key(b"".join(lines[place.start : place.stop]))

    order = {key(new_lines, place): rank for rank, place in enumerate(imports(new, syntax))}
    slots = [place for place in imports(old, syntax) if key(old_lines, place) in order]
    wanted = sorted(slots, key=lambda place: order[key(old_lines, place)])
    moves = [
        Splice(slot.start, slot.stop, old_lines[place.start : place.stop])
        for slot, place in zip(slots, wanted, strict=True)
        if slot != place
    ]
    return (spliced(old_lines, moves), range(moves[0].start, moves[-1].end)) if moves else (old, None)
