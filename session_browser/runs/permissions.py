"""What a session's runner may do: rules, questions, and permission to work outside the workspace."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

from session_browser.api import base, message_writing
from session_browser.api.operations import OperationGroup, reads, writes
from session_browser.domain import clock
from session_browser.store import events, feed, runs, sessions
from session_browser.store.models import PermissionRule
from session_browser.store.runs import PermissionRequest, Rule, Run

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
_WRAPPER = re.compile(r"\w+=|\d*[<>]|(?:.*/)?(?:sudo|doas|env|time|timeout|command|exec|nohup|nice|xargs)$")
_MOST_WRAPPING = 12  # words
_SHELLS = ("bash", "shell")
_TODO_NAMES = ("todowrite", "update_todos", "update_todo_list")


def _normalised(text: str) -> str:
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


def _rules_for(session_id: str, permission: str) -> list[PermissionRule]:
    name = _normalised(permission)
    return [rule for rule in runs.newest_rules(session_id) if _matches(_normalised(rule.permission), name)]


def has_denial(session_id: str, permission: str) -> bool:
    return any(rule.action == "deny" for rule in _rules_for(session_id, permission))


def verdict(session_id: str, permission: str, pattern: str) -> str:
    """Each command of a shell line needs a permission of its own."""
    rules = _rules_for(session_id, permission)
    pieces: Sequence[str | None] | None = [pattern]
    if rules and _normalised(permission) in _SHELLS:
        from session_browser.shell.syntax import separate_commands  # late: its parser is slow to load

        pieces = separate_commands(pattern)
    actions = {
        next((rule.action for rule in rules if _covers(rule, piece, pattern)), "ask")
        for piece in pieces or [None]
    }
    if pieces is None and not any(rule.literal and rule.pattern == pattern for rule in rules):
        newer = takewhile(lambda rule: not _covers(rule, None, pattern), rules)
        actions |= {
            "ask" for rule in newer if rule.action != "allow" and not rule.literal
        }  # it may hide there
    return "deny" if "deny" in actions else "ask" if "ask" in actions else "allow"


def _covers(rule: PermissionRule, piece: str | None, whole: str) -> bool:
    """`piece` is None for a line that cannot be taken apart."""
    if (
        rule.literal
    ):  # made by answering a question about that very thing: the star in `rm *.log` is the shell's
        return rule.pattern == whole
    wanted = _normalised(rule.pattern)
    texts = [] if piece is None else [piece]
    if rule.action != "allow" or "*" not in wanted or not wanted.strip("*"):
        texts.append(whole)
    if any(_matches(wanted, _normalised(text)) for text in texts):
        return True
    is_limit = rule.action != "allow" and piece is not None and _normalised(rule.permission) in _SHELLS
    return is_limit and any(
        _matches(wanted, f"{_normalised(text)}{end}")
        for text in _respellings(piece or "")
        for end in ("", " ")
    )


def _respellings(command: str) -> Iterator[str]:
    """Without quotes, the program's folder, and whatever stands before the program."""
    with suppress(ValueError):
        words = shlex.split(command)
        is_wrapped = bool(words and _WRAPPER.match(words[0]))
        for at in range(len(words) if is_wrapped else min(1, len(words)))[:_MOST_WRAPPING]:
            yield " ".join([words[at].rpartition("/")[2], *words[at + 1 :]])


def ask(run: Run, permission: str, pattern: str, tool: str, arguments: object) -> str:
    request = PermissionRequest(
        message_writing.new_id(), run.session_id, permission, pattern, tool, arguments, "pending"
    )
    runs.add_request(request, run, base.existing(run.session_id))
    events.emit("permission.asked", run.session_id, run.id, requestID=request.id, tool=tool, args=arguments)
    feed.announce(run.session_id)
    return request.id


def status(request_id: str) -> str:
    request = runs.request(request_id)
    return request.status if request else "rejected"


def answer(request_id: str, reply: Reply) -> bool:
    request = runs.request(request_id)
    if request is None or request.status != "pending":
        return False
    request.status = "approved" if reply in ("once", "always", "allow") else "rejected"
    request.save()
    if reply not in ("once", "no"):
        runs.add_rule(request.session_id, request.permission, request.pattern, _ACTIONS[reply], literal=True)
    uid = sessions.uid_of(request.session_id) or ""
    events.emit(
        "permission.replied",
        uid,
        request.run,
        requestID=request_id,
        reply="reject" if reply == "no" else reply,
    )
    feed.announce(uid)
    return True


class Permissions(OperationGroup):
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
                    runs.add_rule(session.id, permission, pattern or "*", _ACTIONS[action.lower()])
                    added += 1
        return added

    @reads
    def rules(self, session_id: str | None = None) -> list[Rule]:
        """Oldest first; with no id, those of every session."""
        return runs.rules(session_id)

    @reads
    def evaluate(self, session_id: str, permission: str, pattern: str) -> str:
        """The action of the newest rule that matches both, else `ask`."""
        return verdict(session_id, permission, pattern)

    @reads
    def requests(self, session_id: str | None = None) -> list[PermissionRequest]:
        """Open questions and recent answered ones, oldest first."""
        return runs.requests(session_id)

    @writes
    def reply(self, request_id: str, reply: Reply) -> bool:
        """`once` and `no` answer this time only; the others also add a rule. False if it is not open."""
        return answer(request_id, reply)

    @writes
    def grant_override(self, session_id: str, seconds: int | None = None) -> tuple[int, int]:
        """Let file access leave the workspace for a time. Gives the seconds granted and the expiry."""
        seconds = max(_SHORTEST, min(_LONGEST, OVERRIDE_SECONDS if seconds is None else seconds))
        expires = clock.now() + 1000 * seconds
        runs.set_override(base.existing(session_id), expires)
        events.emit(
            "session.workspace_override.granted", session_id, None, ttlSeconds=seconds, expiresAtMs=expires
        )
        return seconds, expires

    @reads
    def override_expiry(self, session_id: str) -> int | None:
        """In milliseconds since 1970; None if there is none, or it has expired."""
        return runs.override_expiry(session_id)
