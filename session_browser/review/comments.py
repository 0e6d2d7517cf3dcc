"""Review comments across sessions, for the command line and for agents."""

import uuid
from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from session_browser.diff.anchor import anchor_at
from session_browser.diff.lines import split
from session_browser.diff.net import hunks_of, net_changes
from session_browser.domain.annotations import Comment
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import valid
from session_browser.history.shown import shown_changes
from session_browser.revert.request import selected_names
from session_browser.store import feed, messages, review, sessions
from session_browser.store.models import Session, Turn


class Filed(NamedTuple):
    session: Session
    turn: Turn
    comment: Comment

    def as_json(self) -> dict[str, object]:
        comment = self.comment
        return {
            "id": comment.id,
            "session_id": self.session.uid,
            "turn": self.turn.number,
            "path": comment.path,
            "line": comment.anchor.line,
            "text": comment.text,
            "resolved": comment.resolved,
            "replies": list(comment.replies),
        }


def listing(session_ids: Collection[int] | None = None, *, everything: bool = False) -> list[Filed]:
    """The open ones, unless `everything` is asked for."""
    found = [
        Filed(sessions.by_id(session_id), Turn.get_by_id(turn_id), comment)
        for session_id, turn_id in review.commented(session_ids)
        for comment in review.comments_of(session_id, turn_id)
        if everything or not comment.resolved
    ]
    return sorted(found, key=lambda each: (each.session.id, each.comment.path, each.comment.anchor.line or 0))


def draft(session: Session, number: int, path: str, line: int, text: str) -> Filed:
    """`line` counts the lines of the file after that turn."""
    if not text.strip():
        raise Invalid("A comment needs some text.")
    turn = messages.turn(session, number)
    changes = shown_changes(session, [turn.id]).changes
    names = selected_names(changes, [path], session)
    for change in reversed([net.change for net in net_changes(changes) if net.change.path in names]):
        hunks = hunks_of(change)
        known = (
            [(0, split(change.after.data))] if change.after.whole else [(h.new_start, h.new) for h in hunks]
        )
        for start, lines in known:
            if start is not None and start < line <= start + len(lines):
                raw = lines[line - 1 - start]
                marker = "+" if any(b"+" + raw in hunk.lines for hunk in hunks) else " "
                quote = (marker + raw.decode(errors="replace").rstrip("\r\n")[:2000],)
                anchor = anchor_at(lines, line - 1 - start, start)
                return Filed(
                    session,
                    turn,
                    Comment(uuid.uuid4().hex, turn.key, change.path, False, anchor, quote, valid(text)),
                )
    raise NotFound(f"The record of turn {number} has no line {line} of {path}.")


def save(filed: Filed) -> None:
    review.put_comments(filed.session.id, [(filed.turn.id, filed.comment)])
    feed.announce(filed.session.uid)


def resolve(name: str, reply: str | None, session_ids: Collection[int] | None = None) -> Filed:
    """`name` is its id, or the start of that."""
    found = [
        each for each in listing(session_ids, everything=True) if name and each.comment.id.startswith(name)
    ]
    if len({each.comment.id for each in found}) != 1:
        raise NotFound(f"{'Several comments have an' if found else 'No comment has the'} id “{name}”.")
    for at, (session, turn, comment) in enumerate(found):  # a fork may have a copy
        replies = (*comment.replies, valid(reply)) if reply and reply.strip() else comment.replies
        found[at] = Filed(session, turn, structs.replace(comment, resolved=True, replies=replies))
        save(found[at])
    return found[0]
