"""Which parts of a row fold to one line, and what that line says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import (
    Attachment,
    MessageKind,
    Part,
    Reasoning,
    Text,
    ToolCall,
    arguments_text,
    part_text,
)
from session_browser.domain.text import count, one_line
from session_browser.search.query import Matcher
from session_browser.store.models import Message
from session_browser.ui.timeline.pieces import (
    FileEdits,
    Fold,
)

_FOLDED = {
    MessageKind.THINKING: ("thinking", "Thinking"),
    MessageKind.TOOL: ("other", "Tool result"),
    MessageKind.NOTICE: ("info", ""),
    MessageKind.SUMMARY: ("summary", "Context compacted"),
    MessageKind.UNRECOGNISED: ("other", "Unrecognised record"),
}


@dataclass
class Disclosure:
    """What the reader has opened."""

    unfolded: set[Fold | FileEdits] = field(default_factory=set)
    scale: dict[int, int] = field(default_factory=dict)  # by message id: how many times the usual amount
    opened_at: dict[int, Matcher] = field(default_factory=dict)  # by message id: a long text starts there


def shown_text(message: Message, disclosure: Disclosure) -> str:
    """What copying a whole row gives: folded parts count as their one line."""
    return "\n".join(
        part_text(part)
        if Fold(message.id, index) in disclosure.unfolded or not folds(message, part)
        else " ".join(caption(message, part)[1:]).strip()
        for index, part in enumerate(message.parts)
    )


def folds(message: Message, part: Part) -> bool:
    return not isinstance(part, Text) or message.kind in _FOLDED or message.role == "system"


def caption(message: Message, part: Part) -> tuple[str, str, str]:
    """Icon, name and summary."""
    if isinstance(part, ToolCall):
        return (
            part.action.value,
            one_line(part.name, 40),
            one_line(part.summary or arguments_text(part.arguments), 200),
        )
    if isinstance(part, Attachment):
        return "attachment", "Attachment", one_line(" · ".join(filter(None, (part.name, part.media_type))))
    kind = MessageKind.THINKING if isinstance(part, Reasoning) else MessageKind(message.kind)
    return *_FOLDED.get(kind, ("info", "System")), one_line(part_text(part)[:400].replace("**", ""), 200)


def what_was_used(known: Mapping[str, Any]) -> str:
    elements = known.get(Fact.GRAPH_ELEMENTS) or {}
    used = ["context"] * bool(known.get(Fact.CONTEXT))
    used += [
        count(len(ids), f"graph {noun}") for noun in ("node", "edge") if (ids := elements.get(f"{noun}_ids"))
    ]
    return f"The answer used {', '.join(used)}" if used else ""
