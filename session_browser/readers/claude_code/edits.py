"""Turns the results of editing tools and watched commands into changes, claiming only what they prove."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from session_browser.diff.lines import split, with_lf
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.readers.claude_code.hunks import (
    REPLACEMENT_CHARACTER,
    Hunks,
    apply_hunks,
    as_displayed,
    displayed,
    hunks_with_lf,
    parse_hunks,
    shows_crlf,
    shows_lost_bytes,
    shows_tabs,
    with_tabs_from_content,
    with_tabs_from_strings,
    with_vague_indents,
)
from session_browser.readers.claude_code.known_files import FileCopy
from session_browser.readers.values import Json, as_list, as_object, as_text

# The first version known to write line ends as given. Earlier ones conform them to the file or project.
_VERBATIM_SINCE = (2, 1, 358)
_CURLY_QUOTES = [
    ("\u2018".encode(), b"'"),
    ("\u2019".encode(), b"'"),
    ("\u201c".encode(), b'"'),
    ("\u201d".encode(), b'"'),
]


class Replacement(NamedTuple):
    old: bytes
    new: bytes
    everywhere: bool


class EditResult(Struct):
    """What the transcript says about one successful call of an editing tool."""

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
        """A recorded text as bytes, unless some of them may have been lost."""
        if not isinstance(value, str) or (self.repaired and "\ufffd" in value):
            return None
        return value.encode()

    def original(self) -> bytes | None:
        for name in ("originalFile", "originalFileContents", "original_file"):
            if (text := self.data(self.details.get(name))) is not None:
                return with_lf(text)
        return None

    def hunks(self) -> Hunks | None:
        """None for an empty patch too: the client gives up on a slow diff, and hides a change of tabs."""
        hunks = parse_hunks(self.details.get("structuredPatch"))
        if not hunks or (self.repaired and shows_lost_bytes(hunks)):
            return None
        return hunks_with_lf(hunks)

    def replacements(self) -> list[Replacement]:
        """Empty unless all are known. The arguments would not do: the person may have changed them."""
        if "edits" in self.details:
            steps = as_list(self.details["edits"])
            old_name, new_name, all_name = "old_string", "new_string", "replace_all"
        else:
            steps = [self.details]
            old_name, new_name, all_name = "oldString", "newString", "replaceAll"
        found = []
        for step in map(as_object, steps):
            old, new = self.data(step.get(old_name)), self.data(step.get(new_name))
            if old is None or new is None:
                return []
            found.append(Replacement(old, new, step.get(all_name) is True))
        return found


def tool_change(path: str, result: EditResult, copy: FileCopy) -> Change:
    """The change that an editing tool made. `copy` is the file as it was last known before that."""
    if result.repaired and "\ufffd" in path:
        return Change(path, Kind.EDIT)
    if result.tool in ("Edit", "MultiEdit"):
        return _replace_change(path, result, copy)
    if result.tool == "NotebookEdit":
        return _notebook_change(path, result, copy)
    content = result.data(result.details.get("content"))
    if not result.details and not result.repaired and "\ufffd" not in str(result.arguments.get("content")):
        content = result.data(result.arguments.get("content"))
    kind = result.details.get("type")
    if kind == "create" or (kind is None and result.output.startswith("File created successfully")):
        return _create_change(path, content, result, copy)
    return _overwrite_change(path, content, result, copy)


def is_complete_shell_diff(diff: Json) -> bool:
    """Whether a `bashEditDiff` lists every file that the command changed."""
    gaps = any(diff.get(name) for name in ("moreFiles", "unavailable", "skipped"))
    return isinstance(diff.get("files"), list) and not gaps


def shell_changes(
    diff: Json, locate: Callable[[str], str], find: Callable[[str], FileCopy]
) -> Iterator[Change]:
    """The changes that the client saw a shell command make, when it is set to watch for them."""

    def listed(name: str) -> list[str]:
        return [locate(path) for path in as_list(diff.get(name)) if as_text(path)]

    entries = map(as_object, as_list(diff.get("files")))
    files = {locate(path): entry for entry in entries if (path := as_text(entry.get("filePath")))}
    created, deleted = listed("createdFiles"), listed("deletedFiles")
    for path in dict.fromkeys([*files, *listed("changedFiles"), *created, *deleted]):
        entry = files.get(path, {})
        hunks = parse_hunks(entry.get("hunks")) or None
        if hunks and shows_lost_bytes(hunks):
            hunks = None
        if "\ufffd" in path:
            yield Change(path, Kind.EDIT)
        elif entry.get("created") or path in created:
            yield Change(path, Kind.CREATE, ABSENT, _whole_side(_only_lines(hunks, b"+")))
        elif entry.get("deleted") or path in deleted:
            yield _shell_deletion(path, _only_lines(hunks, b"-"), find(path))
        elif hunks:
            yield _shell_edit(path, hunks, find(path))
        else:
            yield Change(path, Kind.EDIT)


def _text_side(data: bytes | None) -> Side:
    return UNKNOWN if data is None else Side(Content.TEXT, with_lf(data))


def _encoding_doubt(before: Side, hunks: Hunks | None = None) -> tuple[Doubt, ...]:
    """The client decodes leniently, so U+FFFD in its text may stand for bytes that were not UTF-8."""
    if before.whole:
        lost = before.content is Content.TEXT and REPLACEMENT_CHARACTER in before.data
    else:
        lost = shows_lost_bytes(hunks or ())
    return (Doubt.ENCODING,) if lost else ()


def _as_recorded(side: Side) -> bytes | None:
    """A copy as the client would have recorded it."""
    if not side.whole:
        return None
    return with_lf(side.data if side.data.isascii() else side.data.decode(errors="replace").encode())


def _shown_after(before: bytes, hunks: Hunks) -> bytes | None:
    return apply_hunks(as_displayed(hunks), displayed(before))


def _create_change(path: str, content: bytes | None, result: EditResult, copy: FileCopy) -> Change:
    # Filling an empty file is recorded as a creation too.
    before = copy.side if copy.fresh and copy.side.whole and not copy.side.data else ABSENT
    exact = content is not None and (result.verbatim or not paths.is_windows(path))
    after = Side.of(content, before.mode) if exact else _text_side(content)
    return Change(path, Kind.CREATE if before.absent else Kind.EDIT, before, after)


def _replace_change(path: str, result: EditResult, copy: FileCopy) -> Change:
    original, hunks, steps = result.original(), result.hunks(), result.replacements()
    if steps and not steps[0].old and original == b"":
        content = _replay(b"", steps, _shown_after(b"", hunks) if hunks else None)
        change = _create_change(path, content, result, copy)
        doubts: tuple[Doubt, ...] = () if copy.fresh else (Doubt.OVERWRITE,)
        return Change(path, change.kind, change.before, change.after, doubts=doubts)
    # After a command, even a copy with the right text may have the wrong line ends or mode.
    copied = _as_recorded(copy.side) if copy.fresh else None
    before = original if original is not None or not hunks else copied
    shown = _shown_after(before, hunks) if before is not None and hunks else None
    after = None
    if before is not None and (shown is not None or not hunks):
        after = _replay(before, steps, shown)
    if before is None or after is None:
        proven = hunks and with_tabs_from_strings(hunks, [(step.old, step.new) for step in steps])
        known = _text_side(original if shown is not None else None)
        doubts = _encoding_doubt(known, proven)
        return Change(path, Kind.EDIT, known, UNKNOWN, proven, normalised=bool(proven), doubts=doubts)
    if copied != before:
        return Change(
            path, Kind.EDIT, _text_side(before), _text_side(after), doubts=_encoding_doubt(_text_side(before))
        )
    exact = _with_line_ends(after, copy.side.data, keeps_mixed=result.verbatim)
    return Change(
        path, Kind.EDIT, copy.side, _text_side(after) if exact is None else Side.of(exact, copy.side.mode)
    )


def _overwrite_change(path: str, content: bytes | None, result: EditResult, copy: FileCopy) -> Change:
    hunks = result.hunks()
    before, proven = _overwritten_side(content, result.original(), hunks, copy)
    # Conforming to a file that has no CRLF changes nothing.
    exact = content is not None and (result.verbatim or (proven and b"\r\n" not in before.data))
    after = Side.of(content, before.mode) if exact else _text_side(content)
    if before.known or hunks is None:
        hunks = None
    elif content is None:
        hunks = with_vague_indents(hunks)
    else:
        hunks = with_tabs_from_content(hunks, with_lf(content))
    doubts = (Doubt.LINE_ENDS,) if not proven and (before.known or hunks) else ()
    return Change(
        path, Kind.EDIT, before, after, hunks, bool(hunks), doubts=doubts + _encoding_doubt(before, hunks)
    )


def _overwritten_side(
    content: bytes | None, original: bytes | None, hunks: Hunks | None, copy: FileCopy
) -> tuple[Side, bool]:
    """What a write replaced, and whether its line ends are proven."""

    def leads_to_content(before: bytes) -> bool:
        if content is None or hunks is None:
            return False
        return _shown_after(before, hunks) == displayed(with_lf(content))

    copied = _as_recorded(copy.side)
    if original is None:
        agrees = copy.fresh and copied is not None and leads_to_content(copied)
        return (copy.side, True) if agrees else (UNKNOWN, False)
    if copied == original:
        # The disk no longer shows the old line ends, so an older copy of the same text is the best sign.
        return (copy.side, True) if copy.fresh else (Side.of(copy.side.data), False)
    if hunks and _shown_after(original, hunks) is None:
        return UNKNOWN, False
    return _text_side(original), b"\n" not in original


def _notebook_change(path: str, result: EditResult, copy: FileCopy) -> Change:
    original, updated = result.original(), result.data(result.details.get("updated_file"))
    if not original or not updated:
        return Change(path, Kind.EDIT)
    before = copy.side if copy.fresh and _as_recorded(copy.side) == original else _text_side(original)
    return Change(path, Kind.EDIT, before, _text_side(updated), doubts=_encoding_doubt(before))


def _replay(before: bytes, replacements: Sequence[Replacement], shown: bytes | None) -> bytes | None:
    """What the edit tool wrote, which the transcript does not hold.

    None unless it would be displayed as `shown`, where that is known.
    """
    for whole_lines in (True, False):
        after = _replace(before, replacements, whole_lines)
        if after is None:
            continue
        if shown is None:
            curly = any(_straighten_quotes(step.old) != step.old for step in replacements)
            return None if curly else after
        display = displayed(after)
        if display == shown:
            return after
        if _straighten_quotes(display) == _straighten_quotes(shown):
            # The tool curls the new text's quotes to match the old, and only the patch shows how.
            return b"".join(map(_restore_tabs, split(after), split(shown)))
    return None


def _replace(text: bytes, replacements: Sequence[Replacement], whole_lines: bool) -> bytes | None:
    for old, new, everywhere in replacements:
        if old not in text or (not old and text.strip()):
            return None
        # Replacing with nothing takes the following line end along.
        if whole_lines and not new and not old.endswith(b"\n") and old + b"\n" in text:
            old += b"\n"
        text = text.replace(old, new, -1 if everywhere else 1) if old else new
    return text if replacements else None


def _straighten_quotes(text: bytes) -> bytes:
    for curly, straight in _CURLY_QUOTES:
        text = text.replace(curly, straight)
    return text


def _restore_tabs(true: bytes, shown: bytes) -> bytes:
    """The displayed line with the leading tabs of the true one."""
    tabs = len(true) - len(true.lstrip(b"\t"))
    return true[:tabs] + shown[2 * tabs :]


def _with_line_ends(after: bytes, before: bytes, *, keeps_mixed: bool) -> bytes | None:
    """`after` with the line ends that an edit of `before` leaves, or None where they are not certain."""
    if b"\r\n" in after:
        return None
    crlf = before.count(b"\r\n")
    if not crlf:
        return after
    if crlf == before.count(b"\n"):
        return after.replace(b"\n", b"\r\n")
    old, new = split(before), split(after)
    if not keeps_mixed or len(old) != len(new) or before.endswith(b"\n") != after.endswith(b"\n"):
        return None
    # In a mixed file, only lines that were changed in place have an ending to inherit.
    changed = [i for i, line in enumerate(old) if with_lf(line) != new[i]]
    ends = [line.endswith(b"\r\n") for line in old]
    if any(below == above + 1 and ends[above] != ends[below] for above, below in pairwise(changed)):
        return None
    return b"".join(line[:-1] + b"\r\n" if end else line for line, end in zip(new, ends, strict=True))


def _only_lines(hunks: Hunks | None, marker: bytes) -> bytes | None:
    """The file that a lone hunk adds or removes whole."""
    if not hunks or len(hunks) > 1 or hunks[0].old_start or hunks[0].new_start:
        return None
    lines = hunks[0].lines
    return b"".join(line[1:] for line in lines) if all(line[:1] == marker for line in lines) else None


def _whole_side(data: bytes | None) -> Side:
    if data is None:
        return UNKNOWN
    return Side(Content.BYTES if b"\r\n" in data else Content.TEXT, data)


def _shell_deletion(path: str, data: bytes | None, copy: FileCopy) -> Change:
    def comparable(text: bytes) -> bytes:
        return displayed(with_lf(text))

    if data is not None and copy.fresh and copy.side.whole and comparable(copy.side.data) == comparable(data):
        doubts = (Doubt.MODE,) if copy.side.mode is None else ()
        return Change(path, Kind.DELETE, copy.side, ABSENT, doubts=doubts)
    before = _whole_side(data)
    found = [Doubt.MODE]
    if before.content is Content.TEXT:
        found.append(Doubt.LINE_ENDS)
    # One leading tab would prove that this record keeps them.
    text = b"\n" + before.data
    if b"\n  " in text and b"\n\t" not in text:
        found.append(Doubt.INDENT)
    return Change(path, Kind.DELETE, before, ABSENT, doubts=tuple(found))


def _shell_edit(path: str, hunks: Hunks, copy: FileCopy) -> Change:
    crlf = shows_crlf(hunks)
    if copy.fresh and copy.side.whole:
        before = copy.side.data
        # Added lines are taken as they stand only if the hunks show all that is unusual about the file.
        tabs_shown = shows_tabs(hunks) or displayed(before) == before
        after = apply_hunks(hunks, before) if tabs_shown and (crlf or b"\r\n" not in before) else None
        if after is not None:
            return Change(path, Kind.EDIT, Side.of(before), Side.of(after))
    return Change(path, Kind.EDIT, hunks=with_vague_indents(hunks), normalised=not crlf)
