"""What a session's runner may do: rules, questions, and leave to work outside the workspace."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from session_browser.api import base, messages
from session_browser.api.base import Facet, reads, writes
from session_browser.domain import clock
from session_browser.runs import events
from session_browser.runs.records import PermissionRequest, Rule, Run
from session_browser.store import feed, sessions, sql

Reply = Literal["once", "always", "allow", "reject", "deny", "no"]
OVERRIDE_SECONDS, _SHORTEST, _LONGEST = 900, 30, 86_400
_ACTIONS = {
    "allow": "allow",
    "always": "allow",
    "ask": "ask",
    "once": "ask",
    "deny": "deny",
    "reject": "deny",
}
_TODO_NAMES = ("todowrite", "update_todos", "update_todo_list")


def _name(text: str) -> str:
    name = text.strip().lower().replace("-", "_")
    return "todo_write" if name in _TODO_NAMES else name


def _matches(pattern: str, text: str) -> bool:
    """`*` stands for any text. No regular expression, which many stars could keep busy for ever."""
    first, *pieces = pattern.split("*")
    if not pieces:
        return text == first
    *middle, last = pieces
    at, end = len(first), len(text) - len(last)
    if at > end or not (text.startswith(first) and text.endswith(last)):
        return False
    for piece in middle:
        if (at := text.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True


def _add(session_id: int, permission: str, pattern: str, action: str, *, literal: bool = False) -> None:
    columns = "session_id, permission, pattern, action, literal"
    insert = f"INSERT INTO permission_rule ({columns}) VALUES (?, ?, ?, ?, ?)"
    sql.execute(insert, session_id, permission, pattern, action, literal)


def verdict(session_id: str, permission: str, pattern: str) -> str:
    query = (
        "SELECT permission, pattern, action, literal FROM permission_rule"
        " JOIN session ON session.id = session_id WHERE uid = ? ORDER BY permission_rule.id DESC"
    )
    for its_permission, its_pattern, action, literal in sql.execute(query, session_id):
        # A rule made by answering a question covers that very thing: the star in `rm *.log` is the shell's.
        fits = its_pattern == pattern if literal else _matches(_name(its_pattern), _name(pattern))
        if fits and _matches(_name(its_permission), _name(permission)):
            return str(action)
    return "ask"


def ask(run: Run, permission: str, pattern: str, tool: str, arguments: object) -> str:
    request_id = messages.new_id()
    sql.execute(
        "INSERT INTO permission_request"
        " (uid, session_id, run, permission, pattern, tool, arguments, status, time)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', ?)",
        *(request_id, base.existing(run.session_id).id, run.id, permission, pattern, tool),
        *(msgspec.json.encode(arguments), clock.now()),
    )
    events.emit("permission.asked", run.session_id, run.id, requestID=request_id, tool=tool, args=arguments)
    feed.announce(run.session_id)
    return request_id


def status(request_id: str) -> str:
    return str(sql.scalar("SELECT status FROM permission_request WHERE uid = ?", request_id) or "rejected")


def answer(request_id: str, reply: Reply) -> bool:
    granted = reply in ("once", "always", "allow")
    update = (
        "UPDATE permission_request SET status = ? WHERE uid = ? AND status = 'pending'"
        " RETURNING session_id, run, permission, pattern"
    )
    rows = sql.execute(update, "approved" if granted else "rejected", request_id).fetchall()
    for session_id, run_id, permission, pattern in rows:
        if reply not in ("once", "no"):
            _add(session_id, permission, pattern, _ACTIONS[reply], literal=True)
        uid = sessions.uid_of(session_id) or ""
        events.emit(
            "permission.replied",
            uid,
            run_id,
            requestID=request_id,
            reply="reject" if reply == "no" else reply,
        )
        feed.announce(uid)
    return bool(rows)


def override_expiry(session_id: str) -> int | None:
    query = (
        "SELECT expires FROM workspace_override JOIN session ON id = session_id WHERE uid = ? AND expires > ?"
    )
    expires: int | None = sql.scalar(query, session_id, clock.now())
    return expires


class Permissions(Facet):
    @writes
    def add_rules(self, session_id: str, rules: Sequence[Any]) -> int:
        """Append `{permission, pattern?, action}` objects, skipping malformed ones. Gives how many."""
        session, added = base.existing(session_id), 0
        for rule in rules:
            fields = (
                [rule.get(name) for name in ("permission", "pattern", "action")]
                if isinstance(rule, Mapping)
                else []
            )
            if fields and all(field is None or isinstance(field, str) for field in fields):
                permission, pattern, action = ((field or "").strip() for field in fields)
                if permission and action.lower() in _ACTIONS:
                    _add(session.id, permission, pattern or permission, _ACTIONS[action.lower()])
                    added += 1
        return added

    @reads
    def rules(self, session_id: str | None = None) -> list[Rule]:
        """Oldest first; with no id, those of every session."""
        query = (
            "SELECT 'rule-' || permission_rule.id, uid, permission, pattern, action FROM permission_rule"
            " JOIN session ON session.id = session_id WHERE ?1 IS NULL OR uid = ?1"
            " ORDER BY permission_rule.id"
        )
        return [Rule(*row) for row in sql.execute(query, session_id)]

    @reads
    def evaluate(self, session_id: str, permission: str, pattern: str) -> str:
        """The action of the newest rule that matches both, else `ask`."""
        return verdict(session_id, permission, pattern)

    @reads
    def requests(self, session_id: str | None = None) -> list[PermissionRequest]:
        """Open questions and recent answered ones, oldest first."""
        query = (
            "SELECT request.uid, session.uid, permission, pattern, tool, arguments, status"
            " FROM permission_request request JOIN session ON session.id = session_id"
            " WHERE ?1 IS NULL OR session.uid = ?1 ORDER BY request.id"
        )
        return [
            PermissionRequest(uid, session, permission, pattern, tool, msgspec.json.decode(arguments), state)
            for uid, session, permission, pattern, tool, arguments, state in sql.execute(query, session_id)
        ]

    @writes
    def reply(self, request_id: str, reply: Reply) -> bool:
        """`once` and `no` answer this time only; the others also add a rule. False if it is not open."""
        return answer(request_id, reply)

    @writes
    def grant_override(self, session_id: str, seconds: int | None = None) -> tuple[int, int]:
        """Let file access leave the workspace for a time. Gives the seconds granted and the expiry."""
        seconds = max(_SHORTEST, min(_LONGEST, OVERRIDE_SECONDS if seconds is None else seconds))
        expires = clock.now() + 1000 * seconds
        sql.execute("REPLACE INTO workspace_override VALUES (?, ?)", base.existing(session_id).id, expires)
        events.emit(
            "session.workspace_override.granted", session_id, None, ttlSeconds=seconds, expiresAtMs=expires
        )
        return seconds, expires

    @reads
    def override_expiry(self, session_id: str) -> int | None:
        """In milliseconds since 1970; None if there is none, or it has lapsed."""
        return override_expiry(session_id)
