"""The memory archive: exchanges copied out of their sessions, which they outlive."""

import hashlib
import re

from session_browser.api import base, records
from session_browser.api.operations import Count, OperationGroup, erases, reads, writes
from session_browser.api.records import project_id
from session_browser.domain import clock
from session_browser.domain.messages import MessageKind, plain_text
from session_browser.domain.text import moment
from session_browser.store import memories, messages
from session_browser.store.models import Memory, Message, Session

_CHAT_CHANNEL = re.compile("(telegram|discord|slack) ", re.I)


def _latest_exchange(session: Session) -> tuple[Message, Message] | None:
    for turn in reversed(messages.turns(session)):
        said = [(message, plain_text(message.parts)) for message in messages.of_turn(session, turn.id)]
        prompt, asked = next(((m, text) for m, text in said if m.kind == MessageKind.PROMPT), (None, ""))
        replies = [
            m for m, text in said if m.role == "assistant" and text and not text.startswith("ENGINE_ERROR:")
        ]
        if prompt is not None and asked and not asked.startswith("/") and replies:
            return prompt, replies[-1]
    return None


def _record(row: Memory) -> records.Memory:
    same = ("key", "title", "workspace", "project_id", "user_text", "assistant_text")
    return records.Memory(
        time=moment(row.time),
        session_id=row.session_uid,
        user_message_id=row.user_message_id,
        assistant_message_id=row.assistant_message_id,
        **{name: getattr(row, name) for name in same},
    )


class MemoryArchive(OperationGroup):
    @writes
    def add(self, session_id: str, *, only_chat_channels: bool = False) -> records.Memory | None:
        """Copy the session's latest usable exchange, if it has one. Adding it twice stores one.

        A host passes `only_chat_channels` after each completed run, to keep only chat-app sessions.
        """
        session = base.existing(session_id)
        wanted = not only_chat_channels or _CHAT_CHANNEL.match(session.title)
        if not wanted or (exchange := _latest_exchange(session)) is None:
            return None
        prompt, reply = exchange
        key = hashlib.sha256(f"{session.uid}:{prompt.key}:{reply.key}".encode()).hexdigest()
        stored = memories.add(
            key=key,
            time=clock.now(),
            session_uid=session.uid,
            title=session.title,
            workspace=session.folder,
            project_id=project_id(session),
            user_message_id=prompt.key,
            assistant_message_id=reply.key,
            user_text=plain_text(prompt.parts),
            assistant_text=plain_text(reply.parts),
        )
        return _record(stored)

    @reads
    def find(self, text: str = "", *, limit: Count | None = None) -> list[records.Memory]:
        """Newest first: those whose texts or title hold every word of `text`, in any case."""
        words = text.casefold().split()
        rows = (
            row
            for row in memories.newest_first()
            if all(word in f"{row.title}\n{row.user_text}\n{row.assistant_text}".casefold() for word in words)
        )
        return [_record(row) for row in rows][:limit]

    @erases
    def delete(self, key: str) -> bool:
        return memories.delete(key)
