"""Finds what each step changed: from the snapshots, else the prompt's summary, else the tools' own records.

An edit is keyed by the step's first call that names the file, or else by the first that can write it.
None of that depends on the snapshots, so a reading without them meets the same edits, and the archive
keeps the better.
"""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.lines import BOM
from session_browser.diff.net import same
from session_browser.domain import paths
from session_browser.domain.changes import UNKNOWN, Change, Doubt, Kind
from session_browser.domain.messages import Action, ToolCall
from session_browser.domain.records import EditRecord
from session_browser.git.objects import Difference, SnapshotStore
from session_browser.readers.opencode import tool_edits
from session_browser.readers.opencode.database import Header, Message
from session_browser.readers.opencode.file_steps import FileStep, RelatedSessions, change_of, fill_in_sides
from session_browser.readers.opencode.tool_edits import changes_of
from session_browser.readers.opencode.tools import Call, Step, root_of, steps_of
from session_browser.shell.effects import claim

_Texts = dict[str, tuple[bytes, bytes] | None]
_PROJECT_ID = re.compile(r"[\w-]{1,200}", re.ASCII)


def _snapshot_store(folder: Path, project: str | None, root: str | None) -> SnapshotStore:
    """Any object may be missing: old ones are pruned, and committed ones are borrowed from the project."""
    # A folder's project id changes with its first commit, so look under every project.
    work_tree = hashlib.sha1((root or "").encode(), usedforsecurity=False).hexdigest()
    folders = sorted(folder.glob(f"snapshot/*/{work_tree}/objects"))
    if project and _PROJECT_ID.fullmatch(project):
        folders.append(folder / "snapshot" / project / "objects")
    return SnapshotStore(folders)


class Edits:
    def __init__(self, folder: Path, header: Header, others: RelatedSessions) -> None:
        self._header, self._others = header, others
        self._folder, self._root = folder, header.directory
        self._snapshots = _snapshot_store(folder, header.project, self._root)

    def of(self, stretch: list[Message], turn: str, copied: bool) -> tuple[list[EditRecord], set[str]]:
        """The edits made in answer to one user message, and the calls that ran between two snapshots."""
        if (root := root_of(stretch) or self._root) != self._root:
            self._root, self._snapshots = root, _snapshot_store(self._folder, self._header.project, root)
        steps, items = steps_of(stretch), tool_edits.summary_items(stretch[0], root)
        wholes = {path: tool_edits.whole_texts(item) for path, item in items.items()}
        # The summary's texts may have lost a BOM.
        self._snapshots.offer(
            bom + text for pair in wholes.values() for text in pair or () for bom in (b"", BOM)
        )
        differences = [self._difference(step) for step in steps]
        _list_old_names(steps, differences, wholes, root)
        touched = [self._touches(step, found, copied) for step, found in zip(steps, differences, strict=True)]
        chains: dict[str, list[FileStep]] = {}
        for step, touches in zip(steps, touched, strict=True):
            for touch in touches.values():
                if step.after and (touch.tracked or (touch.path in items and not step.listed)):
                    chains.setdefault(touch.path, []).append(touch)
        for path, chain in chains.items():
            fill_in_sides(chain, *tool_edits.sides_of(wholes.get(path), items.get(path, {}).get("status")))
        # The tools rewrite every byte that is not UTF-8, also far from the lines that their patch shows.
        garbled = {path for path, pair in wholes.items() if pair and tool_edits.REPLACED in pair[0]}
        read = (call.garbled_file for step in steps for call in step.calls)
        garbled |= {paths.absolute(name, self._header.directory) for name in read if name}
        for touch in (touch for touches in touched for touch in touches.values()):
            touch.garbled = touch.path in garbled
        records = [
            EditRecord(self._header.id, turn, touch.call.key, change, touch.call.end or touch.call.start)
            for touches in touched
            for touch, change in _changes(touches)
            if touch.call
        ]
        pairs = zip(steps, differences, strict=True)
        watched = (step for step, found in pairs if step.before and step.after and not found.special)
        return records, {call.key for step in watched for call in step.calls}

    def _difference(self, step: Step) -> Difference:
        if step.before and step.after:
            return self._snapshots.difference(step.before, step.after)
        return Difference({}, [], [""] if step.before else [])

    def _touches(self, step: Step, found: Difference, copied: bool) -> dict[str, FileStep]:
        # A fork has no subagents of its own for the turns that it copied.
        commands = [call for call in step.calls if call.may_write or (copied and call.action is Action.AGENT)]
        touches: dict[str, FileStep] = {}
        for call in step.calls:
            if call.action is not Action.EDIT or call.failed:
                continue
            if not call.succeeded and not (step.end or step.after):
                break  # it may yet be the first to name a file
            for change in changes_of(call, self._header.directory) if call.succeeded else ():
                for path in dict.fromkeys((change.old_path, change.path)):
                    touches.setdefault(path, FileStep(path, call)).said.append(change)
        changed = self._changed(step, found)
        if not (touches or changed):
            return {}
        theirs = self._others.during(step, self._root) if not copied and (touches or commands) else None
        taken = (theirs.named | theirs.seen if step.delegates else theirs.named) if theirs else set()
        for path in sorted(changed):
            owner = self._likeliest(commands, path) if commands and path not in taken else None
            touches.setdefault(path, FileStep(path, owner)).tracked = True
        for touch in touches.values():
            touch.with_command, touch.shared = bool(commands), touch.path in taken
            if not paths.is_absolute(name := paths.relative(touch.path, self._root)):
                self._look_up(touch, name, step)
        return touches

    def _likeliest(self, commands: list[Call], path: str) -> Call:
        if len(commands) == 1:
            return commands[0]
        folder = self._header.directory or "/"
        return max(
            commands,
            key=lambda call: claim(ToolCall("bash", None, call.input, action=Action.RUN), folder, path) > 0,
        )

    def _changed(self, step: Step, found: Difference) -> set[str]:
        files = {paths.absolute(name, self._root): presence for name, presence in found.files.items()}
        listed, unread = set(step.listed), tuple(found.unread)
        # A file that has become ignored leaves the snapshots too. Only the step's list tells that from a
        # deletion, and only if no new file could be the same one under another name.
        if not unread and listed <= files.keys() and all(before for before, _ in files.values()):
            return {path for path, (_, after) in files.items() if after or path in listed}
        names = {path: paths.relative(path, self._root) for path in listed}
        lost = (path for path, name in names.items() if name.startswith(unread) and name not in found.special)
        return {*files, *lost}

    def _look_up(self, touch: FileStep, name: str, step: Step) -> None:
        before, after = (self._snapshots.file(tree, name) for tree in (step.before, step.after))
        # If the trees show no change, the file is ignored, or the first was taken after a quick tool ran.
        # Only a write that changed nothing is better shown by them than by the tool.
        recorded = touch.recorded_change()
        is_blind = before.whole and not recorded.before.known and recorded.hunks is None
        # A file marked skip-worktree stays in the trees as it was committed.
        if touch.tracked or (is_blind and (not recorded.after.known or same(after, recorded.after))):
            touch.before, touch.after = before, after


def _list_old_names(
    steps: list[Step], differences: list[Difference], wholes: _Texts, root: str | None
) -> None:
    """A step's list lacks a moved file's old name. The summary has it, and its text shows where it went."""
    known = {path for step in steps for path in step.listed}
    known |= {paths.absolute(name, root) for found in differences for name in (*found.files, *found.special)}
    unread = [step for step, found in zip(steps, differences, strict=True) if found.unread and step.after]
    for path in sorted(wholes.keys() - known) if unread else ():
        old = set(lines.split((wholes[path] or [b""])[0]))

        def likeness(step: Step, path: str = path, old: set[bytes] = old) -> tuple[bool, int, bool]:
            named = any(
                path == paths.absolute(name, root) for call in step.calls for name in call.named_files
            )
            added = (pair[1] for name in step.listed if (pair := wholes.get(name)) and not pair[0])
            shared = max((len(old.intersection(lines.split(text))) for text in added), default=0)
            return named, shared, any(call.may_write for call in step.calls)

        max(unread, key=likeness).listed.append(path)


def _changes(touches: dict[str, FileStep]) -> Iterator[tuple[FileStep, Change]]:
    changes = {path: change_of(touch) for path, touch in touches.items()}
    uncovered = any(path.endswith("/.gitignore") and _ignores_less(each) for path, each in changes.items())
    for path, touch in touches.items():
        if uncovered and not touch.said and changes[path].before.absent:
            changes[path] = Change(path, Kind.EDIT, UNKNOWN, changes[path].after)  # new only to the snapshots
        match touch.said:
            case [Change(kind=Kind.RENAME) as move] if move.path == path != move.old_path:
                source, target = changes[move.old_path], changes[path]
                if len(touches[move.old_path].said) == 1 and source.after.absent and target.before.absent:
                    del changes[move.old_path]
                    changes[path] = _moved(move, source, target)
    return ((touches[path], change) for path, change in changes.items())


def _moved(move: Change, source: Change, target: Change) -> Change:
    move = structs.replace(move, before=source.before, after=target.after)
    # The tool writes a new file, and so drops the executable bit.
    doubts = (*(() if move.whole else move.doubts), *[Doubt.MODE] * (move.before.mode is None))
    return structs.replace(move, hunks=None if move.whole else move.hunks, doubts=doubts)


def _ignores_less(change: Change) -> bool:
    if not change.whole:
        return not change.before.absent
    before, after = (set(side.data.splitlines()) for side in (change.before, change.after))
    return bool(before - after) or any(line.startswith(b"!") for line in after - before)
