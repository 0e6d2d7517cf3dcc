"""Which run holds each session. Its row is its claim, so whoever deletes the row ends it."""

import platform
import sys
from typing import NamedTuple
from urllib.parse import urlencode

from session_browser.api import base, message_writing
from session_browser.domain import clock
from session_browser.domain.messages import MessageKind, Text, plain_text
from session_browser.domain.records import MessageRecord
from session_browser.runs import permissions
from session_browser.runs.error_codes import TIMEOUT, code_of, shortened
from session_browser.store import conversation, events, feed, messages, runs, sessions
from session_browser.store.models import Session
from session_browser.store.runs import Run

RETRY_MILLISECONDS = 500
_REPEAT_MILLISECONDS = 10_000


class StartResult(NamedTuple):
    run: Run
    turn: str | None  # None if `run` is another's, which holds the session


def environment() -> dict[str, str]:
    windows = sys.platform == "win32"
    return {
        "os": "windows" if windows else "macos" if sys.platform == "darwin" else "linux",
        "arch": platform.machine(),
        "shell_family": "powershell" if windows else "posix",
        "path_style": "windows" if windows else "posix",
    }


def stream_path(run: Run) -> str:
    return "/event?" + urlencode({"sessionID": run.session_id, "runID": run.id})


def ask_to_stop(run: Run) -> bool:
    """It keeps the session until its agent has stopped and its edits are stored. False if asked before."""
    _reject_requests(run)
    return runs.mark_stopping(run)


def _reject_requests(run: Run) -> None:
    for request_id in runs.request_ids(run):
        permissions.answer(request_id, "no")


def is_silent(run: Run, seconds: float) -> bool:
    return clock.now() - run.active_at > 1000 * seconds


def end_silent(seconds: float) -> None:
    for run in runs.active():
        if is_silent(run, seconds):
            end(
                run, "timeout", f"The run gave no sign of life for {seconds:g} s; its process may have ended."
            )


def begin(wanted: Run, prompt: str, silence: float) -> StartResult:
    session = base.writable(base.existing(wanted.session_id))
    end_silent(silence)
    if holder := next(iter(runs.active(session.uid)), None):
        properties = {
            "runID": holder.id,
            "retryAfterMs": RETRY_MILLISECONDS,
            "attachEventStream": stream_path(holder),
        }
        events.emit("session.run.conflict", session.uid, holder.id, **properties)
        return StartResult(holder, None)
    session = base.existing(session.uid)  # ending a silent run may have changed it
    events.forget_old()
    conversation.add_restore_point(session)
    turn = _prompted_turn(session, prompt)
    runs.start(wanted, session)
    who = {"clientID": wanted.client, "agentID": wanted.agent, "agentProfile": wanted.profile}
    started = {"runID": wanted.id, "startedAtMs": wanted.started_at, "environment": environment()}
    events.emit("session.run.started", session.uid, wanted.id, **started, **who)
    events.emit("session.status", session.uid, wanted.id, status="running")
    base.save(session)
    return StartResult(wanted, turn)


def _prompted_turn(session: Session, prompt: str) -> str:
    """A client that has just posted the same text is not made to say it twice."""
    for last in messages.spoken(session.id, last=1):
        recent = last.time is not None and clock.now() - last.time <= _REPEAT_MILLISECONDS
        if last.role == "user" and recent and plain_text(last.parts) == prompt.strip() and last.turn_key:
            return last.turn_key
    turn = message_writing.new_id()
    message = MessageRecord(
        "", message_writing.new_id(), turn, "user", MessageKind.PROMPT, [Text(prompt)], clock.now()
    )
    message_writing.put_messages(session, [message])
    return turn


def end(run: Run, status: str, error: str | None = None) -> bool:
    """False if it has ended already. `error` goes with the statuses `error` and `timeout`."""
    if not runs.should_continue(run):
        status, error = "cancelled", None
    if not runs.delete(run):
        return False
    _reject_requests(run)
    if error is not None:
        code, error = (
            TIMEOUT if status == "timeout" else code_of(error),
            shortened(error),
        )
        _append_reply(base.existing(run.session_id), f"ENGINE_ERROR: {code}: {error}")
        events.emit("session.error", run.session_id, run.id, error={"code": code, "message": error})
    announce_end(run, status, error)
    return True


def announce_end(run: Run, status: str, error: str | None = None) -> None:
    state = {"completed": "idle", "cancelled": "cancelled"}.get(status, "error")
    kinds = ("session.updated", "session.status")
    for kind in kinds if state == "idle" else reversed(kinds):
        events.emit(kind, run.session_id, run.id, status=state)
    finished = {"runID": run.id, "finishedAtMs": clock.now(), "status": status, "error": error}
    events.emit("session.run.finished", run.session_id, run.id, **finished)
    feed.announce(run.session_id)


def outcome(run: Run) -> str:
    """How a run that no longer holds its session ended. Deleting the session cancels it."""
    if finished := events.first_of_run(run.id, "session.run.finished"):
        return str(finished.properties["status"])
    announce_end(run, "cancelled")
    return "cancelled"


def _append_reply(session: Session, text: str) -> None:
    message = MessageRecord(
        "", message_writing.new_id(), None, "assistant", MessageKind.TEXT, [Text(text)], clock.now()
    )
    message_writing.append(session, message)
    base.save(session)


def session_of(run: Run) -> Session | None:
    """For a write on the run's behalf, which counts only while the run holds the session."""
    return sessions.by_uid(run.session_id) if runs.exists(run) else None
