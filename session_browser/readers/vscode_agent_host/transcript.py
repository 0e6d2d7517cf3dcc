"""Prompts and replies, which the host leaves to its provider. Only Copilot's are joined."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import MessageRecord, Problem
from session_browser.readers.json_lines import json_lines
from session_browser.readers.values import as_object, as_text, as_time

_MOST_BYTES = 2**25  # it is read whole whenever the session changes


def place(home: Path, session: str) -> Path:
    return home / ".copilot" / "session-state" / session / "events.jsonl"


def messages(path: Path, session: str, turns: Mapping[str, str]) -> Iterator[MessageRecord | Problem]:
    """`turns` maps the id of each turn's opening event to its key."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            reason = f"is over {_MOST_BYTES // 2**20} MB, so its prompts and replies are left out"
            yield Problem(str(path), None, reason)
        else:
            yield from _messages(path, session, turns)
    except OSError as error:
        yield Problem(str(path), None, f"cannot be read: {error.strerror}")


def _messages(path: Path, session: str, turns: Mapping[str, str]) -> Iterator[MessageRecord | Problem]:
    turn = None
    with path.open("rb") as file:
        for line in json_lines(file):
            if (event := line.value) is None:
                if line.complete:
                    yield Problem(str(path), line.number, line.fault)
                continue
            key, data = as_text(event.get("id")), as_object(event.get("data"))
            if not key or event.get("agentId"):
                continue
            if event.get("type") == "user.message" and (key in turns or not data.get("source")):
                turn, role, kind = turns.get(key), "user", MessageKind.PROMPT
            elif event.get("type") == "assistant.message":
                role, kind = "assistant", MessageKind.TEXT
            else:
                continue
            if turn and (text := as_text(data.get("content"))):
                time = as_time(event.get("timestamp"))
                yield MessageRecord(session, key, turn, role, kind, [Text(text)], time)
