"""Opens turns, and notices the ones that the person went back from."""

from collections.abc import Iterator

from session_browser.domain.messages import MessageKind
from session_browser.domain.records import Record, TurnRecord
from session_browser.readers.claude_code.state import Prompt, Thread


def open_turn(thread: Thread, prompt: Prompt) -> Iterator[Record]:
    """A prompt without parts opens a turn for work that nobody is recorded as asking for."""
    if prompt.key in thread.live or prompt.key in thread.abandoned:
        # Resuming can write history out again, but not the backups that it was first read with.
        thread.repeated_until = thread.latest
        return
    yield from _abandon(thread, prompt.parent)
    # A result can trail the next prompt, but not the one after.
    thread.calls = {key: call for key, call in thread.calls.items() if call.turn == thread.turn}
    thread.turn, thread.turn_copied, thread.repeated_until = prompt.key, False, 0
    thread.live[prompt.key] = prompt.parent
    yield TurnRecord(thread.session, prompt.key, prompt.time, thread.started_by)
    thread.started_by = None
    if prompt.parts:
        yield thread.message(prompt.key, "user", MessageKind.PROMPT, prompt.parts, prompt.time)


def mark_copied(thread: Thread) -> Iterator[Record]:
    if thread.turn is not None and not thread.turn_copied:
        thread.turn_copied = True
        yield TurnRecord(thread.session, thread.turn, copied=True)


def settle_command(thread: Thread, *, answered: bool) -> Iterator[Record]:
    """A slash command is a turn if the model answers it, and otherwise only a notice."""
    command, thread.command = thread.command, None
    if command is not None and answered:
        yield from open_turn(thread, command)
    elif command is not None:
        yield thread.message(command.key, "user", MessageKind.NOTICE, command.parts, command.time)


def _abandon(thread: Thread, parent: str | None) -> Iterator[Record]:
    # Having no parent is no sign of a branch: a cleared or stitched history has none either.
    if parent is None or parent not in thread.live.values():
        return
    for key in list(thread.live)[list(thread.live.values()).index(parent) :]:
        del thread.live[key]
        thread.abandoned.append(key)
        yield TurnRecord(thread.session, key, abandoned=True)
