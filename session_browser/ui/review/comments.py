"""Comments in words: where each is, and all of them as a prompt."""

import re

from session_browser.api.views import SessionView
from session_browser.domain.annotations import Comment
from session_browser.domain.text import one_line, printable


def lines_name(comment: Comment) -> str:
    side, last = "removed " * comment.removed, comment.anchor.line
    size = sum(not line.startswith("+" if comment.removed else "-") for line in comment.quote)
    if last is None:
        return f"{side}line of unknown number"
    return f"{side}lines {last - size + 1}–{last}" if size > 1 else f"{side}line {last}"


def as_prompt(view: SessionView) -> str:
    """Free of control characters, since it will be pasted into a terminal."""
    numbers = {turn.id: turn.number for turn in view.turns}
    parts = [
        "I reviewed your changes. Please address each comment below. Line numbers are from the turn named, "
        "and may have moved since, so go by the quoted lines."
    ]
    ordered = sorted(view.review.comments, key=lambda each: (each[1].path, each[1].anchor.line or 0))
    for number, (turn_id, comment) in enumerate(ordered, start=1):
        quote = "\n".join(comment.quote)
        fence = "`" * max(3, max(map(len, re.findall("`+", quote)), default=0) + 1)
        lines = f", {lines_name(comment)}" if comment.anchor.line else ""
        where = f"{one_line(comment.path, 1000)}{lines} (turn {numbers.get(turn_id, '?')})"
        parts.append(f"## {number}. {where}\n\n{fence}diff\n{quote}\n{fence}\n\n{comment.text}")
    return printable("\n\n".join(parts)) + "\n"
