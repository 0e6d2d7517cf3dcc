"""Which run holds each session. Its row is its claim, so whoever deletes the row ends it."""

import platform
import re
import sys
from typing import NamedTuple
from urllib.parse import urlencode

from session_browser.api import base
from session_browser.api import messages as composing
from session_browser.domain import clock
from session_browser.domain.messages import MessageKind, Text, plain_text
from session_browser.domain.records import MessageRecord
from session_browser.domain.text import valid
from session_browser.runs import events, permissions
from session_browser.runs.records import Run
from session_browser.store import conversation, feed, messages, sessions, sql
from session_browser.store.models import Session

# Gives a failed run its code and its closing message.

TIMEOUT = "ENGINE_TIMEOUT"
_OTHER = "ENGINE_DISPATCH_FAILED"
_LONGEST, _CUT = 500, "...<truncated>"
_SIGNS = {
    "OS_MISMATCH": (
        "os error 3",
        "system cannot find the path specified",
        "cannot find path",
        "is not recognized as an internal or external command",
        "no such file or directory",
        "command not found",
    ),
    "RATE_LIMIT_EXCEEDED": ("rate limit", "too many requests", "429"),
    "CONTEXT_LENGTH_EXCEEDED": ("context length", "max tokens", "token limit"),
    "AUTHENTICATION_ERROR": (
        "unauthorized",
        "authentication",
        "user not found",
        "invalid api key",
        "401",
        "403",
    ),
    "PROVIDER_SERVER_ERROR": (
        "provider_server_error",
        "internal server error",
        "provider stream chunk error",
        "json error injected into sse stream",
    ),
    "TOOL_SCHEMA_INVALID": ("invalid_function_parameters", "array schema missing items"),
}


def _shows(sign: str, text: str) -> bool:
    """A number counts only whole."""
    before, after = r"(?<!\d)" * sign[0].isdigit(), r"(?!\d)" * sign[-1].isdigit()
    return re.search(before + re.escape(sign) + after, text, re.I) is not None


def code_of(text: str) -> str:
    return next((code for code, signs in _SIGNS.items() if any(_shows(sign, text) for sign in signs)), _OTHER)


def shortened(text: str) -> str:
    text = valid(text)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + _CUT


RETRY_MILLISECONDS = 500
_REPEAT_MILLISECONDS = 10_000
_SELECT = (
    "SELECT run.uid, session.uid, started_at, active_at, client, run.agent, profile"
    " FROM run JOIN session ON session.id = session_id"
)


class Begun(NamedTuple):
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


def active(session_id: str | None = None) -> list[Run]:
    return [Run(*row) for row in sql.execute(f"{_SELECT} WHERE ?1 IS NULL OR session.uid = ?1", session_id)]


def holds(run: Run) -> bool:
    return sql.scalar("SELECT 1 FROM run WHERE uid = ?", run.id) is not None


def is_wanted(run: Run) -> bool:
    return sql.scalar("SELECT 1 FROM run WHERE uid = ? AND NOT stopping", run.id) is not None


def ask_to_stop(run: Run) -> bool:
    """It keeps the session until its agent has stopped and its edits are stored. False if asked before."""
    _refuse_questions(run)
    return bool(sql.execute("UPDATE run SET stopping = 1 WHERE uid = ? AND NOT stopping", run.id).rowcount)


def _refuse_questions(run: Run) -> None:
    for (request_id,) in sql.execute("SELECT uid FROM permission_request WHERE run = ?", run.id).fetchall():
        permissions.answer(request_id, "no")


def is_silent(run: Run, seconds: float) -> bool:
    return clock.now() - run.active_at > 1000 * seconds


def end_silent(seconds: float) -> None:
    for run in active():
        if is_silent(run, seconds):
            end(
                run, "timeout", f"The run gave no sign of life for {seconds:g} s; its process may have ended."
            )


def beat(run: Run) -> None:
    sql.execute("UPDATE run SET active_at = ? WHERE uid = ?", clock.now(), run.id)


def begin(wanted: Run, prompt: str, silence: float) -> Begun:
    session = base.changeable(base.existing(wanted.session_id))
    end_silent(silence)
    if holder := next(iter(active(session.uid)), None):
        told = {
            "runID": holder.id,
            "retryAfterMs": RETRY_MILLISECONDS,
            "attachEventStream": stream_path(holder),
        }
        events.emit("session.run.conflict", session.uid, holder.id, **told)
        return Begun(holder, None)
    session = base.existing(session.uid)  # ending a silent run may have changed it
    events.forget_old()
    conversation.keep(session)
    turn = _prompted_turn(session, prompt)
    sql.execute(
        "INSERT INTO run (session_id, uid, started_at, active_at, client, agent, profile)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(
            session.id,
            wanted.id,
            wanted.started_at,
            clock.now(),
            wanted.client,
            wanted.agent,
            wanted.profile,
        ),
    )
    who = {"clientID": wanted.client, "agentID": wanted.agent, "agentProfile": wanted.profile}
    started = {"runID": wanted.id, "startedAtMs": wanted.started_at, "environment": environment()}
    events.emit("session.run.started", session.uid, wanted.id, **started, **who)
    events.emit("session.status", session.uid, wanted.id, status="running")
    base.commit(session)
    return Begun(wanted, turn)


def _prompted_turn(session: Session, prompt: str) -> str:
    """A client that has just posted the same text is not made to say it twice."""
    for last in messages.spoken(session, last=1):
        recent = last.time is not None and clock.now() - last.time <= _REPEAT_MILLISECONDS
        if last.role == "user" and recent and plain_text(last.parts) == prompt.strip() and last.turn_id:
            return messages.turn_keys([last.turn_id])[last.turn_id]
    turn = composing.new_id()
    said = MessageRecord(
        "", composing.new_id(), turn, "user", MessageKind.PROMPT, [Text(prompt)], clock.now()
    )
    composing.store(session, [said])
    return turn


def end(run: Run, status: str, error: str | None = None) -> bool:
    """False if it has ended already. `error` goes with the statuses `error` and `timeout`."""
    if not is_wanted(run):
        status, error = "cancelled", None
    if not sql.execute("DELETE FROM run WHERE uid = ?", run.id).rowcount:
        return False
    _refuse_questions(run)
    if error is not None:
        code, error = (
            TIMEOUT if status == "timeout" else code_of(error),
            shortened(error),
        )
        _say(base.existing(run.session_id), f"ENGINE_ERROR: {code}: {error}")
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
    query = "SELECT json_extract(CAST(properties AS TEXT), '$.status') FROM event WHERE run = ? AND type = ?"
    if (status := sql.scalar(query, run.id, "session.run.finished")) is None:
        announce_end(run, status := "cancelled")
    return str(status)


def _say(session: Session, text: str) -> None:
    said = MessageRecord(
        "", composing.new_id(), None, "assistant", MessageKind.TEXT, [Text(text)], clock.now()
    )
    composing.append(session, said)
    base.commit(session)


def session_of(run: Run) -> Session | None:
    """For a write on the run's behalf, which counts only while the run holds the session."""
    return sessions.by_uid(run.session_id) if holds(run) else None
