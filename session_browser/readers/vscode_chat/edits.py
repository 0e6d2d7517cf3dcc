"""A request's changes to files.

The response shows that a file changed, but not what was replaced. That comes from the editing state, or
failing that from the call's arguments. Either way an edit has the same key, so the better one can follow.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from msgspec.structs import replace

from session_browser.diff.lines import diff
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Hunk, Kind, Side
from session_browser.domain.messages import Action
from session_browser.readers.apply_patch import parse_patch
from session_browser.readers.file_tools import FileTools
from session_browser.readers.values import SHAPE_ERRORS, Json, as_list, as_object, as_text
from session_browser.readers.vscode import doubts_about, editor_text, path_of
from session_browser.readers.vscode_chat.calls import EDITS, Call, part_place
from session_browser.readers.vscode_chat.editing import Editing, History, apply_text_edits


@dataclass
class _Step:
    """What one call did to one file."""

    place: str
    path: str
    call: Call
    groups: int = 0
    edits: int = 0
    deletes: bool = False
    finished: bool = True
    batches: list[list[Any]] = field(default_factory=list)  # of the edits, as the response has them
    texts: tuple[str | None, str | None] | None = None  # before and after, with None for no file


def request_changes(
    request: str, response: list[Json], calls: dict[str, Call], editing: Editing
) -> Iterator[tuple[str, Change]]:
    """Each change with its call's place. Edits that no tool made get a call of their own in `calls`."""
    steps = _steps(response, calls)
    by_path = defaultdict(list)
    for step in steps:
        by_path[step.path].append(step)
    for path, own in by_path.items():
        with suppress(*SHAPE_ERRORS):
            _replay(own, editing.history(request, path))
        _drop_unconfirmed(own, editing)
    tools = FileTools()
    for step in steps:
        step.call.edited = step.finished and step.call.edited is not False
        if step.finished:
            intended = _intended(step, tools)
            yield step.place, _proved(step.path, *step.texts) if step.texts else intended


def _steps(response: list[Json], calls: dict[str, Call]) -> list[_Step]:
    steps: dict[tuple[str, str], _Step] = {}
    owner = None
    for index, part in enumerate(response):
        place = part_place(part, index)
        if (call := calls.get(place)) and call.action is Action.EDIT and not call.refused:
            owner = place
        for path, edits in _touched(part):
            if owner is None:
                calls.setdefault(place, Call("edit", part, {"filePath": path}))
            key = (owner or place, path)
            step = steps.setdefault(key, _Step(*key, calls[key[0]]))
            step.groups += 1
            step.edits += edits or 0
            step.deletes = edits is None
            step.finished &= part.get("done") is not False
            step.batches += map(as_list, as_list(part.get("edits")))
    return list(steps.values())


def _touched(part: Json) -> Iterator[tuple[str, int | None]]:
    """Each file with its number of edits, or None for its deletion."""
    if part.get("kind") == "workspaceEdit":
        for edit in map(as_object, as_list(part.get("edits"))):
            if path := path_of(edit.get("oldResource")):
                yield path, 0 if edit.get("newResource") else None
    elif part.get("kind") in EDITS and (path := path_of(part.get("uri"))):
        count = sum(len(as_list(batch)) for batch in as_list(part.get("edits")))
        if count or part.get("isExternalEdit") or part.get("done") is False:
            yield path, count


def _replay(steps: list[_Step], history: History) -> None:
    """Give each step its texts, for as long as the timeline has the same edits as the response."""
    operations, text = history.operations[::-1], history.baseline
    for step in steps:
        before, edits = text, 0
        if step.deletes:
            if (operation := operations.pop())["type"] != "delete" or as_text(
                operation["finalContent"]
            ) is None:
                return
            step.texts, text = (operation["finalContent"], None), None
            continue
        if operations[-1]["type"] == "create" and not operations[-1].get("notebookViewType"):
            created = operations.pop()["initialContent"]
            # With edits to follow, the file began empty whatever the editor remembers of an earlier one.
            before, text = None, "" if step.edits else as_text(created)
        if text is None:
            return
        while edits < step.edits:
            if (operation := operations.pop())["type"] != "textEdit" or operation.get(
                "cellIndex"
            ) is not None:
                return
            text = apply_text_edits(text, operation["edits"])
            edits += len(operation["edits"])
        if edits != step.edits or (before is not None and not edits):
            return
        step.texts = before, text


def _drop_unconfirmed(steps: list[_Step], editing: Editing) -> None:
    """Only the first step's start was recorded. A formatter or a person may have come between the others."""
    for index in range(len(steps) - 1, 0, -1):
        step = steps[index]
        if step.texts is None or step.deletes:
            continue
        before, after = step.texts
        if after is not None and editing.has_seen(step.path, after):
            return
        if before is not None and not _matches_arguments(step, before, after or ""):
            for later in steps[index:]:
                later.texts = later.texts if later.deletes else None


def _matches_arguments(step: _Step, before: str, after: str) -> bool:
    expected = editor_text(before).data
    for each in _replacements(step):
        old, new = (editor_text(as_text(each.get(name)) or "").data for name in ("oldString", "newString"))
        expected = expected.replace(old, new, 1)
    return expected == editor_text(after).data


def _proved(path: str, before: str | None, after: str | None) -> Change:
    if after is None:
        # It was read from the disk, so it has its line ends. One that did not decode is beyond repair.
        lost = UNKNOWN if before is None or doubts_about(before) else Side(Content.TEXT, before.encode())
        return Change(path, Kind.DELETE, lost, ABSENT)
    if before is None:
        return Change(path, Kind.CREATE, ABSENT, editor_text(after))
    return Change(path, Kind.EDIT, editor_text(before), editor_text(after), doubts=doubts_about(before))


def _replacements(step: _Step) -> list[Json]:
    asked = map(as_object, as_list(step.call.given.get("replacements")) or [step.call.given])
    return [each for each in asked if "oldString" in each and path_of(each.get("filePath")) == step.path]


def _intended(step: _Step, tools: FileTools) -> Change:
    """What the call's arguments alone say."""
    call, path = step.call, step.path
    if step.deletes:
        return tools.delete(path)
    replacements = _replacements(step)
    if call.certain and step.groups <= len(replacements):
        made = [_replaced(step, each, tools) for each in replacements]
        if len(made) == 1:
            return made[0]
        if all(each.hunks for each in made):
            hunks = [hunk for each in made for hunk in each.hunks or ()]
            unplaced = tuple(replace(hunk, old_start=None, new_start=None) for hunk in hunks)
            return Change(path, Kind.EDIT, hunks=unplaced, normalised=True)
    unknown = tools.overwrite(path, None)
    if not call.certain or step.groups > 1:
        return unknown
    if call.name == "create_file" and path_of(call.given.get("filePath")) == path:
        # The edits, not the argument: writing line by line adds a last line end.
        with suppress(*SHAPE_ERRORS):
            text = reduce(apply_text_edits, step.batches, "") if step.edits else call.given["content"]
            return replace(tools.create(path, text, certain=False), after=editor_text(text))
    if call.name == "apply_patch":
        with suppress(ValueError):
            for file in parse_patch(as_text(call.given.get("input")) or ""):
                if path_of(file.path) == path and not file.move_to:
                    return replace(file.change(), path=path)
    return unknown


def _replaced(step: _Step, asked: Json, tools: FileTools) -> Change:
    old, new = as_text(asked["oldString"]), as_text(asked.get("newString"))
    change = tools.replace(step.path, old, new, normalised=True)
    if change.hunks is not None or not old or not new or not _begins_line(step, new):
        return change
    if old.endswith("\n") != new.endswith("\n") or doubts_about(old + new):
        return change
    # The range shows that it begins a line. The tool takes near matches too, so no position is vouched for.
    before, after = (editor_text(text.removesuffix("\n") + "\n").data for text in (old, new))
    return replace(change, hunks=tuple(Hunk(None, None, hunk.lines) for hunk in diff(before, after)))


def _begins_line(step: _Step, text: str) -> bool:
    edits = (as_object(edit) for batch in step.batches for edit in batch)
    return any(e.get("text") == text and as_object(e.get("range")).get("startColumn") == 1 for e in edits)
