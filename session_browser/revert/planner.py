"""Reverses steps, newest first, on a copy in memory of the files as they are now."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from msgspec import structs

from session_browser.diff import layout, lines, single_byte, utf16
from session_browser.diff.lines import split
from session_browser.diff.locate import Finding
from session_browser.diff.net import is_binary, same
from session_browser.diff.reverse import Reversal, like, reverse
from session_browser.domain.changes import Change, Content, Doubt, FileState, Kind, Side
from session_browser.revert import warnings
from session_browser.revert.plan import (
    Choice,
    Conflict,
    Culprit,
    Decisions,
    FilePlan,
    Outcome,
    Step,
    joined,
    with_other_names,
)
from session_browser.workspace.files import UnsafePath, Workspace, cause

_AROUND = 6  # lines shown beside a conflict


class Later(Protocol):
    """What the archive knows of a file after a step."""

    def changes(self, step: Step) -> Sequence[Change]: ...

    def culprits(self, step: Step, suspect_lines: set[bytes] | None) -> list[Culprit]: ...

    def present_name(self, step: Step) -> str: ...


class Planner:
    def __init__(
        self, workspace: Workspace, decisions: Decisions, later: Later, *, forward: bool = False
    ) -> None:
        """`forward` says that the steps are inverted, so that reversing them makes their changes."""
        self._forward = forward
        self._workspace, self._decisions, self._later = workspace, decisions, later
        self._files: dict[str, FilePlan] = {}
        self._doubts: dict[str, dict[Doubt, None]] = defaultdict(dict)
        self._kept_some = False
        self.warnings: list[str] = []
        self.marks: dict[int, bool] = {}

    def plan(self, steps: Sequence[Step]) -> list[FilePlan]:
        skipped = with_other_names(self._decisions.skipped, (step.change for step in steps))
        for step in reversed(joined(steps)):
            if (path := step.change.path) in skipped:
                self._files[path] = FilePlan(path, Outcome.SKIPPED, "left out", recorded_as={path})
                continue
            self._kept_some = False
            self._reverse(step)
            self._kept_some |= step.partial and not self._is_all_gone(step)
            self.marks |= dict.fromkeys(step.edit_ids, self._kept_some)
        files = sorted(self._files.values(), key=lambda file: file.path)
        for file in files:
            self._conclude(file)
        return files

    @property
    def keeps_some(self) -> bool:
        """Whether some of the steps' work stays, by the person's choice."""
        chose_now = any(c.choice is Choice.NOW for file in self._files.values() for c in file.conflicts)
        return chose_now or bool(self._decisions.skipped) or any(self.marks.values())

    def _reverse(self, step: Step) -> None:
        change = step.change
        if change.before.absent and change.after.absent:
            return
        name = change.path
        if not change.after.known and change.hunks is None and self._workspace.is_link(name):
            reason = "is a symbolic link, and those are left as they are"
            self._files.setdefault(name, FilePlan(name, Outcome.SKIPPED, reason, recorded_as={name}))
            return
        if not change.after.absent and (moved := self._later.present_name(step)) != name:
            name = moved if self._exists(moved) else name  # it may have been moved back by hand
        file = self._file(name, change.path)
        self._kept_some = file.outcome is Outcome.SKIPPED  # under another of its names
        if file.outcome in (Outcome.UNSAFE, Outcome.UNKNOWN, Outcome.SKIPPED):
            return
        self._doubts[file.path] |= dict.fromkeys(change.doubts)
        if change.kind is not Kind.EDIT and self._workspace.is_link(name):
            self._block(file, Outcome.CONFLICT, "is a symbolic link now")
        elif change.kind is Kind.RENAME:
            self._move_back(step, file)
        else:
            self._take_back(step, file)

    def _is_all_gone(self, step: Step) -> bool:
        """Whether the step took out the last of a change whose other hunks went earlier."""
        file = self._files.get(step.change.path)
        if step.part_of is None or step.part_of.kind is Kind.RENAME or file is None or file.then is None:
            return False
        rest = reverse(step.part_of, file.then.data)
        return rest.clean and not rest.splices

    def _exists(self, name: str) -> bool:
        """Whether the file is there, once the steps so far are reversed."""
        planned = self._files.get(name)
        return planned.then is not None if planned else os.path.lexists(self._workspace.root / name)

    def _file(self, name: str, recorded: str) -> FilePlan:
        file = FilePlan(name)
        try:
            file.path = self._workspace.resolve(name, allow_outside=self._decisions.allow_outside)
            if file.path not in self._files:
                file.now = file.then = self._workspace.read(file.path)
        except UnsafePath as error:
            self._block(file, Outcome.UNSAFE, str(error))
        except OSError as error:
            self._block(file, Outcome.UNSAFE, f"cannot be read: {cause(error)}")
        file = self._files.setdefault(file.path, file)
        file.recorded_as.add(recorded)
        return file

    def _move_back(self, step: Step, file: FilePlan) -> None:
        origin = self._file(step.change.old_path, step.change.path)
        if self._workspace.is_link(step.change.old_path):
            self._block(origin, Outcome.CONFLICT, f"{step.change.old_path} is a symbolic link now")
            return
        if origin is not file and origin.then is not None and file.then is None:
            file = origin  # already back under its old name
        elif origin is not file and origin.then is not None:
            self._block(origin, Outcome.CONFLICT, f"exists again, so {file.path} cannot move back to it")
            origin.culprits += self._later.culprits(step, None)
            return
        self._take_back(step, file)
        if origin is not file and not (file.outcome.blocks or origin.outcome.blocks):
            origin.then, file.then = file.then, None
            origin.reason, file.reason = f"moved back from {file.path}", f"moved back to {origin.path}"
            self._doubts[origin.path] |= self._doubts.pop(file.path)

    def _take_back(self, step: Step, file: FilePlan) -> None:
        change, current = step.change, file.then
        if change.before.absent and current is None:
            return
        if not change.before.known and change.hunks is None:
            self._unknown(step, file)
        elif current is not None and (wide := utf16.as_utf8(change, current.data)):
            self._lines(step, wide.change, file, FileState(wide.text, current.mode))
            file.then = file.then and FileState(wide.encoded(file.then.data), file.then.mode)
        elif current is None or not _has_lines(change, current):
            self._whole_file(step, change, file)
        elif change.whole or change.hunks is not None:
            self._lines(step, change, file, current)
        elif not same(Side.of(current.data), change.before):
            self._offer(step, file, change.before, "changed in a way that was not recorded")

    def _unknown(self, step: Step, file: FilePlan) -> None:
        fate = "held a text that was erased" if Doubt.ERASED in step.change.doubts else "was not recorded"
        reason, committed = f"its earlier content {fate}", step.committed
        if committed and committed.side.whole:
            label = f"Committed version ({committed.commit[:7]})"
            self._offer(
                step, file, committed.side.without_mode() if file.then else committed.side, reason, label
            )
        else:
            self._block(file, Outcome.UNKNOWN, reason)

    def _whole_file(self, step: Step, change: Change, file: FilePlan) -> None:
        """A creation, a deletion or a binary file, which goes back only if it is as the step left it."""
        current = file.then
        here = Side.of(current.data if current else None)
        if same(here, change.after) and change.before.known:
            self._restore(file, change.before, change.after)
        elif not same(here, change.before):
            reason = _whole_file_reason(change, current)
            file.culprits += self._later.culprits(step, None)
            if change.before.known:
                self._offer(step, file, change.before, reason)
            else:
                self._block(file, Outcome.CONFLICT, reason)

    def _restore(self, file: FilePlan, earlier: Side, after: Side | None = None) -> None:
        """Put a whole earlier version in the file's place."""
        if file.then is None and earlier.mode is None:
            self._doubts[file.path][Doubt.MODE] = None
        if earlier.content is Content.TEXT:
            self._doubts[file.path][Doubt.LINE_ENDS] = None
        file.then = _state(earlier, file.then, after)

    def _lines(self, step: Step, change: Change, file: FilePlan, current: FileState) -> None:
        reversal = reverse(
            _with_present_layout(single_byte.fitted(change, current.data), current.data),
            current.data,
            self._later.changes(step) if step.partial and not change.whole else (),
        )
        self._doubts[file.path] |= dict.fromkeys(reversal.doubts)
        taken = []
        for splice in reversal.splices:
            if splice.conflict:
                now = reversal.lines[splice.start : splice.end]
                file.culprits += self._later.culprits(step, set(now) ^ set(splice.lines))
                sides = (b"".join(now), b"".join(splice.lines))
                reason = warnings.why_conflict(splice.start, len(now), *sides)
                choice = self._ask(step, file, splice.start + 1, sides, reason)
                above, below = (
                    reversal.lines[: splice.start][-_AROUND:],
                    reversal.lines[splice.end :][:_AROUND],
                )
                around = b"".join(above), b"".join(below)
                file.conflicts[-1] = conflict = replace(file.conflicts[-1], base=splice.base, around=around)
                if choice is Choice.OWN:
                    splice = splice._replace(lines=split(self._decisions.texts[conflict.id]))
                elif choice is not Choice.EARLIER:
                    continue
                self.warnings.append(warnings.later_work_replaced(file.path, splice.start, len(now)))
                # The earlier text may have ended the file, where it is now followed by more.
                if splice.lines and not splice.lines[-1].endswith(b"\n") and splice.end < len(reversal.lines):
                    splice.lines[-1] += b"\r\n" if b"\r\n" in reversal.lines[splice.end - 1] else b"\n"
            taken.append(splice)
        if (
            taken
            and not change.whole
            and Doubt.FRAGMENT not in change.doubts
            and any(hunk.new_start is None for hunk in change.hunks or ())
        ):
            self._doubts[file.path][Doubt.POSITION] = None
        self._report_unplaced(step, file, reversal)
        file.then = FileState(reversal.result(taken), _mode(change.before, current, change.after))

    def _report_unplaced(self, step: Step, file: FilePlan, reversal: Reversal) -> None:
        for place in reversal.unplaced:
            if place.finding is Finding.AMBIGUOUS:
                reason = "only the changed lines were recorded, and their place in the file is not certain"
            else:
                reason = "the lines that this edit wrote are no longer there"
            file.culprits += self._later.culprits(step, set(place.hunk.new))
            self._block(file, Outcome.CONFLICT, reason)

    def _offer(self, step: Step, file: FilePlan, earlier: Side, reason: str, label: str = "Earlier") -> None:
        offered = _state(earlier, file.then)
        sides = (file.then.data if file.then else None, offered.data if offered else None)
        if self._ask(step, file, None, sides, reason, label) is Choice.EARLIER:
            self._restore(file, earlier)

    def _ask(
        self,
        step: Step,
        file: FilePlan,
        line: int | None,
        sides: tuple[bytes | None, bytes | None],
        reason: str,
        label: str = "Earlier",
    ) -> Choice | None:
        # The id covers both texts, so a choice never carries over to text that the person has not seen.
        twins = sum((other.now, other.earlier) == sides for other in file.conflicts)
        name = hashlib.sha256(repr((file.path, step.edit_ids, sides, twins)).encode()).hexdigest()[:12]
        choice = self._decisions.choices.get(name, self._decisions.prefer)
        file.conflicts.append(
            Conflict(name, line, *sides, "As the turn wrote it" if self._forward else label, choice)
        )
        if choice is None:
            self._block(file, Outcome.CONFLICT, reason)
        self._kept_some |= choice is Choice.NOW
        return choice

    @staticmethod
    def _block(file: FilePlan, outcome: Outcome, reason: str) -> None:
        if not file.outcome.blocks or outcome is not Outcome.CONFLICT:
            file.outcome, file.reason = outcome, reason

    def _conclude(self, file: FilePlan) -> None:
        file.culprits = list(dict.fromkeys(file.culprits))
        if file.now and file.then and file.then.mode is None:
            # Deleted and made again on the way back; a new file's mode could expose a private one.
            file.then = FileState(file.then.data, file.now.mode)
        if file.outcome is Outcome.CONFLICT and file.culprits:
            file.reason = f"{file.reason}; see {', '.join(culprit.name for culprit in file.culprits[:3])}"
        if file.outcome is Outcome.SKIPPED:
            self.warnings.append(f"{file.path} is left out{' and keeps its changes' * (not self._forward)}.")
        elif file.outcome is Outcome.UNCHANGED and file.now == file.then:
            file.reason = (
                "kept as it is now"
                if file.conflicts
                else "already there"
                if self._forward
                else "already as it was before"
            )
        elif file.outcome is Outcome.UNCHANGED:
            file.outcome = Outcome.RESTORED if file.now else Outcome.RECREATED
            file.outcome = file.outcome if file.then else Outcome.DELETED
            doubts = [each for each in self._doubts[file.path] if each is Doubt.POSITION or not self._forward]
            self.warnings += warnings.about_file(file, doubts, self._workspace)


def _has_lines(change: Change, current: FileState) -> bool:
    """Whether the change can be taken out line by line."""
    if change.before.absent or change.after.absent or is_binary(change):
        return False
    return not (change.whole and lines.is_binary(current.data))


def _with_present_layout(change: Change, now: bytes) -> Change:
    """Later formatting is no later work: it causes no conflict, and keeps no moved import alive."""
    before, after = change.before, change.after
    if not change.whole or same(after, Side.of(now)):
        return change
    if Content.TEXT in (before.content, after.content):
        base, theirs = lines.normalise(after.data), lines.normalise(before.data)
        now, content = lines.normalise(now), Content.TEXT
    elif (b"\r\n" in now) == (b"\r\n" in after.data):
        base, theirs, content = after.data, before.data, Content.BYTES
    else:
        return change
    rebased = layout.without_conflicts(change.path, base, now, theirs)
    if rebased == (base, theirs):
        return change
    return structs.replace(change, before=Side(content, rebased[1]), after=Side(content, rebased[0]))


def _mode(before: Side, current: FileState | None, after: Side | None) -> int | None:
    """The mode goes back only if the step changed it and nobody has since."""
    if current is None:
        return before.mode
    changed_by_step = after is not None and after.mode == current.mode and before.mode is not None
    return before.mode if changed_by_step else current.mode


def _state(side: Side, current: FileState | None, after: Side | None = None) -> FileState | None:
    if side.absent:
        return None
    data = like(side.data, current.data) if current and side.content is Content.TEXT else side.data
    return FileState(data, _mode(side, current, after))


def _whole_file_reason(change: Change, current: FileState | None) -> str:
    if current is None:
        return "has been deleted since"
    if change.before.absent:
        return "would be deleted, but has been changed since it was created"
    if change.after.absent:
        return "exists again, with other content"
    return "is binary and has been changed since"
