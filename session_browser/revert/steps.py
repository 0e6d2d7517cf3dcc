"""The changes to reverse, joined wherever nobody else touched the file in between."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from session_browser.diff.net import same, spanning
from session_browser.domain.changes import Change, Kind


@dataclass
class Step:
    change: Change
    edit_ids: list[int] = field(default_factory=list)
    time: int | None = None
    partial: bool = False  # it is only some of those edits' hunks
    part_of: Change | None = None  # the change that has them all


def joined(steps: Iterable[Step]) -> list[Step]:
    """Merging a file's net change once conflicts less than merging each edit, and is what git would do."""
    result: list[Step] = []
    open_steps: dict[str, Step] = {}
    for step in steps:
        change = step.change
        previous = open_steps.pop(change.path, None)
        open_steps.pop(change.old_path, None)
        if previous and change.kind is not Kind.RENAME and _follows(previous.change, change):
            previous.change = spanning(previous.change, change, previous.change.before, change.after)
            previous.edit_ids = previous.edit_ids + step.edit_ids
            previous.partial, previous.part_of = previous.partial or step.partial, None
            step = previous
        else:
            result.append(step := replace(step))
        if change.kind is not Kind.RENAME:
            open_steps[change.path] = step
    return result


def _follows(first: Change, second: Change) -> bool:
    if not (first.whole and second.after.known):
        return False
    # After a blind overwrite, nothing that came between is left to keep.
    return same(first.after, second.before) or (not second.before.known and second.hunks is None)


def with_other_names(names: Iterable[str], changes: Iterable[Change]) -> set[str]:
    """These paths, and every name that the same files had before or after a rename."""
    found = set(names)
    renames = [{change.path, change.old_path} for change in changes if change.kind is Kind.RENAME]
    while more := {name for pair in renames if pair & found for name in pair} - found:
        found |= more
    return found
