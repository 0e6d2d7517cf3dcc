"""A short note to paste to the agent, whose picture of the files is out of date after a revert."""

from session_browser.domain.changes import Kind
from session_browser.domain.text import count, listing, one_line
from session_browser.history import project
from session_browser.store import journal
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation

_LISTED = 20
_VERBS = {Kind.EDIT: "changed", Kind.CREATE: "recreated", Kind.DELETE: "deleted"}


def note_for_agent(operation: Operation, *, quotes_prompts: bool = True) -> str:
    first, reverting = operation, True
    while first.undoes_id is not None and (earlier := journal.get(first.undoes_id)) is not None:
        first, reverting = earlier, not reverting
    reverting ^= first.kind == "reapply"
    prompts = [f"“{one_line(prompt, 80)}”" for prompt in journal.prompts(first.id)] if quotes_prompts else []
    asked = f" (where I asked {listing(prompts)})" if prompts else ""
    opening = "I reverted" if reverting else "I put back"
    changes = [file.as_change() for file in journal.files(operation.id)]
    lines = [f"- {change.path} was {_VERBS[change.kind]}" for change in changes[:_LISTED]]
    if len(changes) > _LISTED:
        lines.append(f"- and {count(len(changes) - _LISTED, 'more file')}")
    closing = "Read these files again before editing them" + (
        ", and do not redo those changes unless I ask." if reverting else "."
    )
    return "\n".join(
        [f"{opening} the file changes of {first.label}{asked}. Other work was kept.", *lines, closing]
    )


def standing_operations(folder: str, since: int = 0) -> list[Operation]:
    """Those in this checkout that the person has not undone, oldest first. An undo counts if it is news."""
    top = project.top_of(folder)
    recent = [each for each in journal.history() if each.time >= since and each.state == OperationState.DONE]
    unheard = {each.id for each in recent}
    return [
        each
        for each in reversed(recent)
        if not each.undone and each.undoes_id not in unheard and project.top_of(each.workspace) == top
    ]
