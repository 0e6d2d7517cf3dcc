"""Turns applied patches into changes, claiming no more than was recorded."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from session_browser.diff.lines import normalise, parse_hunks
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.domain.records import Problem
from session_browser.readers.apply_patch import FilePatch, apply_chunks, parse_patch, patch_paths
from session_browser.readers.codex.known_files import KnownFiles, ShownContent
from session_browser.readers.codex.state import Call, Thread
from session_browser.readers.values import Json, as_object, as_text

_LISTED = re.compile(r"^[AMD] (.+?)\r?$", re.M)


def entry_fields(entry: object) -> Json:
    """One value of a `changes` map. Older clients nest the fields under the type."""
    fields = as_object(entry)
    if len(fields) == 1 and "type" not in fields:
        [(kind, inner)] = fields.items()
        return {**as_object(inner), "type": kind}
    return fields


def recorded_changes(thread: Thread, call: Call, event: Json) -> Iterator[Change | Problem]:
    """From the `changes` map of an event, which holds diffs of the real bytes."""
    files = thread.state.files
    files.exact_edits, files.texts = True, {}
    changes = []
    for name, entry in as_object(event.get("changes")).items():
        path, fields = paths.absolute(name, call.cwd), entry_fields(entry)
        target = paths.absolute(as_text(fields.get("move_path")) or name, call.cwd)
        change = _unknown_change(path, target, fields.get("type"))
        try:
            change = _with_content(change, fields, thread.line.repaired)
        except ValueError as error:
            yield thread.problem(f"the recorded change to {name} cannot be read: {error}")
        changes.append(change)
    # The map has one entry per path, so a patch that names a file twice shows only in the tool's report.
    listed = _LISTED.findall(as_text(event.get("stdout")) or "")
    if len(listed) > len(changes):
        changes = _with_hidden_steps(changes, listed, call)
    for change in changes:
        yield _apply_known_content(files, change)


def _unknown_change(path: str, target: str, kind: object) -> Change:
    if kind == "add":
        return Change(path, Kind.CREATE, ABSENT, doubts=(Doubt.OVERWRITE,))
    if kind == "delete":
        return Change(path, Kind.DELETE, after=ABSENT, doubts=(Doubt.MODE,))
    if target != path:
        return Change(target, Kind.RENAME, original_path=path, doubts=(Doubt.MODE,))
    return Change(path, Kind.EDIT)


def _with_content(change: Change, fields: Json, repaired: bool) -> Change:
    text = as_text(fields.get("unified_diff" if fields.get("type") == "update" else "content"))
    if text is None or fields.get("type") not in ("add", "delete", "update"):
        raise ValueError("it has no text")
    if repaired and "\ufffd" in text:
        return change
    if change.kind is Kind.CREATE:
        return replace(change, after=Side.of(text.encode()))
    if change.kind is Kind.DELETE:
        return replace(change, before=Side.of(text.encode()))
    hunks = parse_hunks(text.encode())
    marked = sum(line[:1] in (" ", "+", "-") for line in text[text.find("@@") :].split("\n"))
    if text and (not hunks or marked > sum(len(hunk.lines) for hunk in hunks)):
        raise ValueError("it has lines that belong to no hunk")
    return replace(change, hunks=hunks)


def _with_hidden_steps(changes: list[Change], listed: list[str], call: Call) -> list[Change]:
    steps = Counter(paths.absolute(name, call.cwd) for name in listed)
    try:
        asked = {each.path: each for each in _requested(call) if each.kind is Kind.EDIT and not each.move_to}
        counts = Counter(each.move_to or each.path for each in _requested(call))
    except ValueError:
        asked, counts = {}, Counter()
    for at, change in enumerate(changes):
        if steps[change.path] > 1 and counts[change.path] == 1 and change.path in asked and not call.repaired:
            changes[at], steps[change.path] = asked[change.path].change(), 1
    hidden = [Change(path, Kind.EDIT) for path in steps if all(path != change.path for change in changes)]
    if hidden:  # a move was overwritten in the map, and any of the others may have been its source
        return [blurred for change in changes for blurred in _with_vague_line_ends(change)] + hidden
    return [
        x
        for change in changes
        for x in (_with_vague_line_ends(change) if steps[change.path] > 1 else [change])
    ]


def _with_vague_line_ends(change: Change) -> list[Change]:
    """All that is certain of a change that was one of several to its file within one patch."""
    after = change.after if change.kind is Kind.CREATE else UNKNOWN
    return [Change(path, Kind.EDIT, UNKNOWN, after) for path in dict.fromkeys((change.old_path, change.path))]


def _requested(call: Call) -> list[FilePatch]:
    """With absolute paths, and plain updates of one file joined. Raises ValueError."""
    patches: list[FilePatch] = []
    for patch in parse_patch(call.patch or ""):
        patch.path = paths.absolute(patch.path, call.cwd)
        patch.move_to = patch.move_to and paths.absolute(patch.move_to, call.cwd)
        same = [each for each in patches if patch.path in (each.path, each.move_to)]
        if len(same) == 1 and all(each.kind is Kind.EDIT and not each.move_to for each in (patch, *same)):
            same[0].chunks = same[0].chunks + patch.chunks
        else:
            patches.append(patch)
    return patches


def requested_changes(thread: Thread, call: Call) -> Iterator[Change | Problem]:
    """From the patch that the model sent, which is all that older clients keep."""
    files, text = thread.state.files, call.patch or ""
    try:
        patches = _requested(call)
    except ValueError as error:
        yield thread.problem(f"an applied patch cannot be read: {error}")
        files.doubt_contents()
        for path in dict.fromkeys(paths.absolute(name, call.cwd) for name in patch_paths(text)):
            yield _apply_known_content(files, Change(path, Kind.EDIT))
        return
    steps: Counter[str] = Counter()
    for patch in patches:
        steps.update({patch.path, patch.move_to or patch.path})
    for patch in patches:
        change = patch.change()
        if steps[change.path] > 1 or steps[change.old_path] > 1:
            yield from (_apply_known_content(files, blurred) for blurred in _with_vague_line_ends(change))
        elif call.repaired and _has_replacement(patch):
            after = change.after if change.after.absent else UNKNOWN
            yield _apply_known_content(files, replace(change, after=after, hunks=None))
        else:
            yield _apply_known_content(files, *_placed(change, patch, files.texts.get(patch.path)))


def _has_replacement(patch: FilePatch) -> bool:
    pieces = [patch.content, *(line for chunk in patch.chunks for line in chunk.lines)]
    return any("\ufffd".encode() in piece for piece in pieces)


def _placed(
    change: Change, patch: FilePatch, shown: ShownContent | None
) -> tuple[Change, ShownContent | None]:
    """The change with line numbers and context if the file's text was shown, and the text it leaves."""
    if change.after.content is Content.BYTES:
        return change, ShownContent(change.after.data.decode(), whole=True)
    if shown is None or not patch.chunks:
        return change, None
    before = shown.text.encode()
    placed = apply_chunks(patch.chunks, before, shown.whole)
    if placed is None:
        return change, None
    hunks, after = placed
    # Where the text showed CRs or a BOM the hunks have them too, and so undo the tool's rewriting of them.
    change = replace(change, hunks=hunks, normalised=normalise(before) == before)
    return change, ShownContent(after.decode(), shown.whole)


def _apply_known_content(files: KnownFiles, change: Change, shown: ShownContent | None = None) -> Change:
    """Say what the session knows of the file that a change may have replaced, and remember the change."""
    existed = files.exists.get(change.path)
    files.note(change.old_path, False)
    files.note(change.path, not change.after.absent, shown)
    if change.kind is Kind.RENAME and existed:
        return replace(change, doubts=(*change.doubts, Doubt.OVERWRITE))
    if change.kind is not Kind.CREATE or existed is None:
        return change
    if existed:
        return replace(change, kind=Kind.EDIT, before=UNKNOWN, doubts=())
    return replace(change, doubts=())
