"""Turns the result of an editing tool into a change, claiming no more than the evidence shows."""

from msgspec import Struct

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.readers.claude_code import patches
from session_browser.readers.claude_code.copies import Copy
from session_browser.readers.claude_code.replay import Replacement, replay, with_lf, with_line_ends
from session_browser.readers.values import Json, as_list, as_object, as_text

# The first version known to write line ends as given. Earlier ones conform them to the file or project.
_VERBATIM_SINCE = (2, 1, 358)


class Outcome(Struct):
    """What the transcript says about one successful call."""

    tool: str
    arguments: Json
    details: Json
    output: str
    version: str
    repaired: bool

    @property
    def path(self) -> str | None:
        names = ("filePath", "file_path", "notebook_path")
        found = (as_text(source.get(name)) for source in (self.details, self.arguments) for name in names)
        return next(filter(None, found), None)

    @property
    def verbatim(self) -> bool:
        numbers = tuple(int(part) for part in self.version.split(".")[:3] if part.isdecimal())
        return numbers >= _VERBATIM_SINCE

    def data(self, value: object) -> bytes | None:
        if not isinstance(value, str) or (self.repaired and "\ufffd" in value):
            return None
        return value.encode()

    def original(self) -> bytes | None:
        for name in ("originalFile", "originalFileContents", "original_file"):
            if (text := self.data(self.details.get(name))) is not None:
                return with_lf(text)
        return None

    def hunks(self) -> patches.Hunks | None:
        """None for an empty patch too: the client gives up on a slow diff, and hides a change of tabs."""
        hunks = patches.parse(self.details.get("structuredPatch"))
        if not hunks or (self.repaired and patches.shows_lost_bytes(hunks)):
            return None
        return patches.with_lf(hunks)

    def replacements(self) -> list[Replacement]:
        """Empty unless all are known. The arguments would not do: the person may have changed them."""
        if "edits" in self.details:
            steps, names = as_list(self.details["edits"]), ("old_string", "new_string", "replace_all")
        else:
            steps, names = [self.details], ("oldString", "newString", "replaceAll")
        found = []
        for step in map(as_object, steps):
            old, new = self.data(step.get(names[0])), self.data(step.get(names[1]))
            if old is None or new is None:
                return []
            found.append(Replacement(old, new, step.get(names[2]) is True))
        return found


def tool_change(path: str, outcome: Outcome, copy: Copy) -> Change:
    if outcome.repaired and "\ufffd" in path:
        return Change(path, Kind.EDIT)
    if outcome.tool in ("Edit", "MultiEdit"):
        return _edit(path, outcome, copy)
    if outcome.tool == "NotebookEdit":
        return _notebook(path, outcome, copy)
    content = outcome.data(outcome.details.get("content"))
    if not outcome.details and not outcome.repaired and "\ufffd" not in str(outcome.arguments.get("content")):
        content = outcome.data(outcome.arguments.get("content"))
    kind = outcome.details.get("type")
    if kind == "create" or (kind is None and outcome.output.startswith("File created successfully")):
        return _creation(path, content, outcome, copy)
    return _overwrite(path, content, outcome, copy)


def _text(data: bytes | None) -> Side:
    return UNKNOWN if data is None else Side(Content.TEXT, with_lf(data))


def _encoding_doubt(before: Side, hunks: patches.Hunks | None = None) -> tuple[Doubt, ...]:
    """The client decodes leniently, so U+FFFD in its text may stand for bytes that were not UTF-8."""
    if before.whole:
        lost = before.content is Content.TEXT and patches.LOST in before.data
    else:
        lost = patches.shows_lost_bytes(hunks or ())
    return (Doubt.ENCODING,) if lost else ()


def _as_read(side: Side) -> bytes | None:
    """A copy as the client would have recorded it."""
    if not side.whole:
        return None
    return with_lf(side.data if side.data.isascii() else side.data.decode(errors="replace").encode())


def _shown_after(before: bytes, hunks: patches.Hunks) -> bytes | None:
    return patches.apply(patches.as_displayed(hunks), patches.displayed(before))


def _creation(path: str, content: bytes | None, outcome: Outcome, copy: Copy) -> Change:
    # Filling an empty file is recorded as a creation too.
    before = copy.side if copy.fresh and copy.side.whole and not copy.side.data else ABSENT
    exact = content is not None and (outcome.verbatim or not paths.is_windows(path))
    after = Side.of(content, before.mode) if exact else _text(content)
    return Change(path, Kind.CREATE if before.absent else Kind.EDIT, before, after)


def _edit(path: str, outcome: Outcome, copy: Copy) -> Change:
    original, hunks, steps = outcome.original(), outcome.hunks(), outcome.replacements()
    if steps and not steps[0].old and original == b"":
        content = replay(b"", steps, _shown_after(b"", hunks) if hunks else None)
        change = _creation(path, content, outcome, copy)
        doubts: tuple[Doubt, ...] = () if copy.fresh else (Doubt.OVERWRITE,)
        return Change(path, change.kind, change.before, change.after, doubts=doubts)
    # After a command, even a copy with the right text may have the wrong line ends or mode.
    copied = _as_read(copy.side) if copy.fresh else None
    before = original if original is not None or not hunks else copied
    shown = _shown_after(before, hunks) if before is not None and hunks else None
    after = replay(before, steps, shown) if before is not None and (shown is not None or not hunks) else None
    if before is None or after is None:
        proven = hunks and patches.proven_by_strings(hunks, [(step.old, step.new) for step in steps])
        known = _text(original if shown is not None else None)
        doubts = _encoding_doubt(known, proven)
        return Change(path, Kind.EDIT, known, UNKNOWN, proven, normalised=bool(proven), doubts=doubts)
    if copied != before:
        return Change(path, Kind.EDIT, _text(before), _text(after), doubts=_encoding_doubt(_text(before)))
    exact = with_line_ends(after, copy.side.data, keeps_mixed=outcome.verbatim)
    return Change(
        path, Kind.EDIT, copy.side, _text(after) if exact is None else Side.of(exact, copy.side.mode)
    )


def _overwrite(path: str, content: bytes | None, outcome: Outcome, copy: Copy) -> Change:
    hunks = outcome.hunks()
    before, proven = _overwritten(content, outcome.original(), hunks, copy)
    # Conforming to a file that has no CRLF changes nothing.
    exact = content is not None and (outcome.verbatim or (proven and b"\r\n" not in before.data))
    after = Side.of(content, before.mode) if exact else _text(content)
    if before.known or hunks is None:
        hunks = None
    else:
        hunks = (
            patches.unproven(hunks) if content is None else patches.proven_by_content(hunks, with_lf(content))
        )
    doubts = (Doubt.LINE_ENDS,) if not proven and (before.known or hunks) else ()
    return Change(
        path, Kind.EDIT, before, after, hunks, bool(hunks), doubts=doubts + _encoding_doubt(before, hunks)
    )


def _overwritten(
    content: bytes | None, original: bytes | None, hunks: patches.Hunks | None, copy: Copy
) -> tuple[Side, bool]:
    """What a write replaced, and whether its line ends are proven."""

    def leads_to_content(before: bytes) -> bool:
        if content is None or hunks is None:
            return False
        return _shown_after(before, hunks) == patches.displayed(with_lf(content))

    copied = _as_read(copy.side)
    if original is None:
        agrees = copy.fresh and copied is not None and leads_to_content(copied)
        return (copy.side, True) if agrees else (UNKNOWN, False)
    if copied == original:
        # The disk no longer shows the old line ends, so an older copy of the same text is the best sign.
        return (copy.side, True) if copy.fresh else (Side.of(copy.side.data), False)
    if hunks and _shown_after(original, hunks) is None:
        return UNKNOWN, False
    return _text(original), b"\n" not in original


def _notebook(path: str, outcome: Outcome, copy: Copy) -> Change:
    original, updated = outcome.original(), outcome.data(outcome.details.get("updated_file"))
    if not original or not updated:
        return Change(path, Kind.EDIT)
    before = copy.side if copy.fresh and _as_read(copy.side) == original else _text(original)
    return Change(path, Kind.EDIT, before, _text(updated), doubts=_encoding_doubt(before))
