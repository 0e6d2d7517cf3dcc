"""Plain words for what a diff cannot show."""

from session_browser.diff.net import NetChange, is_binary
from session_browser.domain.changes import Change, Doubt, Kind
from session_browser.domain.text import count


def instead_of_hunks(change: Change) -> str:
    """What to say of a change that has no lines to show."""
    if change.whole and is_binary(change):
        sizes = [count(len(side.data), "byte") for side in (change.before, change.after) if side.whole]
        return f"Binary file, {' → '.join(sizes)}."
    if change.whole or change.hunks is not None:
        return {
            Kind.RENAME: "Renamed, with its content unchanged.",
            Kind.CREATE: "A new, empty file.",
            Kind.DELETE: "An empty file was deleted.",
            Kind.EDIT: "No line changed.",
        }[change.kind]
    if change.kind is Kind.DELETE:
        return "Deleted. What it held was not recorded."
    if change.after.whole:
        return "Written whole. What it held before was not recorded."
    return "This file changed, but its content was not recorded."


def remarks(net: NetChange) -> list[str]:
    """What a reader should know before trusting the lines shown."""
    change, found = net.change, []
    if net.gaps:
        found.append("Something else also changed this file between these edits. That is left out here.")
    if not change.whole and any(hunk.old_start is None for hunk in change.hunks or ()):
        found.append("The agent recorded no line numbers for this change.")
    if Doubt.ERASED in change.doubts:
        found.append("This file held a text that was erased, so its exact bytes are no longer known.")
    if Doubt.UNEXPLAINED in change.doubts:
        found.append("Changed during the turn, but by no tool call: perhaps an editor or another agent.")
    return found
