"""Reads a conversation of the later store: `<key>.json`, and the log of messages that it names."""

import json
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record
from session_browser.readers.echo_agent.conversation import Conversation
from session_browser.readers.json_lines import decode_json, json_lines
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_MOST_BYTES = 2**26


def _manifest(path: Path) -> Json | None:
    with path.open("rb") as file:
        head = file.read(4096)
        encoding = json.detect_encoding(head)
        if '"conversation"' not in head.decode(encoding, "replace") or path.stat().st_size > _MOST_BYTES:
            return None
        text = (head + file.read()).decode(encoding, "replace")
    try:
        manifest = as_object(decode_json(text.encode())[0])
    except ValueError:
        return None
    header = as_object(manifest.get("conversation"))
    has_messages = "message_log" in manifest or ("messages" in manifest and "compressed_before_id" in header)
    return manifest if has_messages and as_text(header.get("conversation_id")) else None


def recognises(path: Path) -> bool:
    return _manifest(path) is not None


def read(path: Path) -> Iterator[Record]:
    manifest = _manifest(path)
    if manifest is None:
        raise SourceError("is not a conversation of echo-agent's, or is damaged")
    rows, problems = [as_object(row) for row in as_list(manifest.get("messages"))], list[Problem]()
    log = as_object(manifest.get("message_log"))
    if size := as_count(log.get("committed_bytes")):
        name = f"{path.stem}.messages.{as_count(log.get('generation'))}.jsonl"
        rows = list(_committed(path.with_name(name), size, problems))
    yield from Conversation(manifest["conversation"], str(path)).records(rows)
    yield from problems
    yield Checkpoint()


def _committed(path: Path, size: int, problems: list[Problem]) -> Iterator[Json]:
    """What lies past `size` is a save that has not finished, and may never."""
    if not path.is_file():
        raise SourceError(f"has its messages in {path.name}, which is missing")
    if path.stat().st_size < size:
        problems.append(Problem(str(path), None, "is shorter than what was saved to it"))
    with path.open("rb") as file:
        for line in takewhile(lambda line: line.end <= size, json_lines(file)):
            if line.value is None:
                problems.append(Problem(str(path), line.number, line.fault))
            yield line.value or {"content": line.raw.decode(errors="replace")}
