"""Every way in which a revert's result may differ from the true earlier state, in words."""

from collections.abc import Collection, Iterable, Sequence

from session_browser.domain import clock
from session_browser.domain.changes import Doubt
from session_browser.domain.text import count, listing, one_line
from session_browser.history.commands import Command
from session_browser.revert.plan import FilePlan, Outcome
from session_browser.store import edits, messages, recorded, sessions
from session_browser.store.models import Session
from session_browser.store.packing import Uncertainty
from session_browser.workspace.files import Workspace

_ACTIVE_MILLISECONDS = 5 * 60_000

_DOUBTS = {
    Doubt.LINE_ENDS: "{}: line ends were not recorded exactly, so they may differ from the original.",
    Doubt.OVERWRITE: "{} is recorded as new, but this agent records an overwrite the same way. "
    "If it replaced a file, that content is not known.",
    Doubt.MODE: "{}: its permissions were not recorded. Check whether it was executable or private.",
    Doubt.ENCODING: "{}: bytes that are not UTF-8 may have been lost in the record.",
    Doubt.INDENT: "{}: tabs were recorded as spaces, so check the indentation of the restored lines.",
    Doubt.POSITION: "{}: the record has no line numbers, so the place of each change was found by its text "
    "alone. Check that it is the right one.",
}
# These matter only in a file that holds their sign.
_SHOWN_BY = {
    Doubt.MIXED_ENDS: (b"\r\n", Doubt.LINE_ENDS),
    Doubt.STRAY_BYTES: ("\ufffd".encode(), Doubt.ENCODING),
}
_MAX_COMMANDS = 3


def about_file(file: FilePlan, doubts: Iterable[Doubt], workspace: Workspace) -> list[str]:
    # How a file's bytes were recorded does not matter to deleting it.
    relevant = [Doubt.OVERWRITE] if file.outcome is Outcome.DELETED else list(_DOUBTS)
    now = file.now.data if file.now else b""
    shown = (
        _SHOWN_BY[doubt][1] if doubt in _SHOWN_BY and _SHOWN_BY[doubt][0] in now else doubt
        for doubt in doubts
    )
    found = [_DOUBTS[doubt].format(file.path) for doubt in dict.fromkeys(shown) if doubt in relevant]
    if file.outcome is Outcome.RESTORED and workspace.has_other_names(file.path):
        found.append(f"{file.path} has other hard links, which keep the present content.")
    return found


def _lines(start: int, size: int) -> str:
    return f"lines {start + 1} to {start + size}" if size > 1 else f"line {start + 1}"


def why_conflict(start: int, size: int, now: bytes, earlier: bytes) -> str:
    reason = f"{_lines(start, size)} {'have' if size > 1 else 'has'} been changed again since"
    converted = b"\n" in now and b"\n" in earlier and (b"\r\n" in now) != (b"\r\n" in earlier)
    return reason + ", line ends included" * converted


def later_work_replaced(path: str, start: int, size: int) -> str:
    return f"{path}: the earlier text replaces {_lines(start, size)}, and any later work there."


def about_commands(commands: Sequence[Command]) -> list[str]:
    names = list(dict.fromkeys(command.name for command in commands))
    subject = f"The command{'s' * (len(names) > 1)} {listing(names, _MAX_COMMANDS)}"
    return [f"{subject} may have changed files in ways that were not recorded."] if names else []


def about_turns(session: Session, turn_ids: Collection[int]) -> list[str]:
    every_turn = edits.with_subagent_turns(turn_ids)
    found = []
    if unfinished := messages.uncertainties(every_turn)[Uncertainty.UNFINISHED_EDIT]:
        found.append(
            f"The outcome of {count(unfinished, 'edit')} was never recorded. Any such change remains."
        )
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
