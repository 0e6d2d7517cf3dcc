"""Every way in which a revert's result may differ from the true earlier state, in words."""

from collections.abc import Collection, Iterable

from session_browser.domain import clock
from session_browser.domain.changes import Doubt
from session_browser.domain.text import count, one_line
from session_browser.revert.plan import FilePlan, Outcome
from session_browser.store import edits, messages, recorded, sessions
from session_browser.store.models import Session
from session_browser.store.writer import Uncertainty
from session_browser.workspace.files import Workspace

_ACTIVE_MILLISECONDS = 5 * 60_000

_DOUBTS = {
    Doubt.LINE_ENDS: "{}: line ends were not recorded exactly, so they may differ from the original.",
    Doubt.OVERWRITE: "{} is recorded as new, but this agent records an overwrite the same way. "
    "If it replaced a file, that content is not known.",
    Doubt.MODE: "{}: its permissions were not recorded. Check whether it was executable or private.",
    Doubt.ENCODING: "{}: bytes that are not UTF-8 may have been lost in the record.",
    Doubt.INDENT: "{}: tabs were recorded as spaces, so check the indentation of the restored lines.",
    Doubt.UNEXPLAINED: "{} changed during the turn, but no tool call explains it. "
    "It may be your own work, or another agent's.",
}
_UNCERTAINTIES = {
    Uncertainty.UNRECORDED_COMMAND: (
        "command",
        "The agent ran {} whose effects on files were not recorded. Any such changes remain.",
    ),
    Uncertainty.WATCHED_COMMAND: (
        "command",
        "The agent ran {}. Effects outside the project, or on ignored files, are not recorded and remain.",
    ),
    Uncertainty.UNFINISHED_EDIT: ("edit", "The outcome of {} was never recorded. Any such change remains."),
}


def about_file(file: FilePlan, doubts: Iterable[Doubt], workspace: Workspace) -> list[str]:
    # How a file's bytes were recorded does not matter to deleting it.
    relevant = (Doubt.OVERWRITE, Doubt.UNEXPLAINED) if file.outcome is Outcome.DELETED else tuple(Doubt)
    found = [_DOUBTS[doubt].format(file.path) for doubt in doubts if doubt in relevant]
    if file.outcome is Outcome.RESTORED and workspace.has_other_names(file.path):
        found.append(f"{file.path} has other hard links, which keep the present content.")
    return found


def placed_by_text(path: str) -> str:
    return (
        f"{path}: the record has no line numbers, so the place of each change was found by its text alone. "
        "Check that it is the right one."
    )


def _lines(start: int, size: int) -> str:
    return f"lines {start + 1} to {start + size}" if size > 1 else f"line {start + 1}"


def why_conflict(start: int, size: int, now: bytes, earlier: bytes) -> str:
    reason = f"{_lines(start, size)} {'have' if size > 1 else 'has'} been changed again since"
    converted = b"\n" in now and b"\n" in earlier and (b"\r\n" in now) != (b"\r\n" in earlier)
    return reason + ", line ends included" * converted


def later_work_replaced(path: str, start: int, size: int) -> str:
    return f"{path}: the earlier text replaces {_lines(start, size)}, and any later work there."


def committed_instead(path: str, commit: str) -> str:
    return (
        f"{path} is recorded as new, but git shows that it existed. It goes back to the committed version "
        f"({commit}), which lacks any uncommitted changes it had."
    )


def about_turns(session: Session, turn_ids: Collection[int]) -> list[str]:
    every_turn = edits.with_subagent_turns(turn_ids)
    counts = messages.uncertainties(every_turn)
    found = [
        text.format(count(counts[kind], noun))
        for kind, (noun, text) in _UNCERTAINTIES.items()
        if counts[kind]
    ]
    if unseen := recorded.unknown_ends(every_turn):
        found.append(
            f"The end of {count(unseen, 'turn')} was not recorded, as after an interruption. "
            "Changes after the last recorded step remain."
        )
    if absent := sessions.missing_subagents(every_turn):
        found.append(f"The transcript of {count(absent, 'subagent')} is missing, so any edits there remain.")
    if damaged := sessions.unreadable_lines(session):
        found.append(f"{count(damaged, 'line')} of the transcript could not be read, and may hold edits.")
    since = clock.now() - _ACTIVE_MILLISECONDS
    return found + [
        f"An agent still seems to be working in this project (“{one_line(other.title, 50)}”). "
        "It may write over the result."
        for other in sessions.working_in(session, since)
    ]
