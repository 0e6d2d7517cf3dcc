"""Where the files of one session lie, and what the small ones beside its log say.

A fork begins with a copy of its source's events, and only after them says where they came from.
"""

import json
import os
import re
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.text import valid
from session_browser.readers import vscode
from session_browser.readers.copilot_cli.state import Event
from session_browser.readers.documents import head, read_json
from session_browser.readers.json_lines import json_lines
from session_browser.readers.values import as_object, as_text

SESSIONS, HISTORY, TRANSCRIPTS = "session-state", "history-session-state", "transcripts"
EVENTS, WORKSPACE, DATABASE = "events.jsonl", "workspace.yaml", "session.db"
_FIELD = re.compile(r"^(\w+):[ ]*(.*(?:\n+[ ]+.*)*)", re.M)
_SAFE_NAME = re.compile(r"[\w-]{1,200}")
_SOURCE = re.compile(
    r"Forked from .*?\b([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b\)?(?: as |\.|$)", re.S
)


def log_of(sessions: Path, session: str) -> Path:
    return sessions / session / EVENTS


def own_folder(path: Path) -> Path | None:
    """A log that was renamed where it lay still has its files, whereas a flat one has none."""
    flat = path.parent.name in (SESSIONS, HISTORY, TRANSCRIPTS)
    return None if flat or (path.name != EVENTS and os.path.lexists(path.with_name(EVENTS))) else path.parent


def session_name(path: Path) -> str:
    """For a log that has lost its first line."""
    return os.fsencode(path.parent.name if path.name == EVENTS else path.stem).decode(errors="replace") or "-"


def is_superseded(path: Path, session: str) -> bool:
    """Whether a fuller record of the same session lies nearby, whose turns would be listed a second time."""
    if not _SAFE_NAME.fullmatch(session):
        return False
    if path.parent.name == HISTORY:
        sessions = path.parent.with_name(SESSIONS)
        others = [log_of(sessions, session), sessions / f"{session}.jsonl"]
    elif path.parent.name == TRANSCRIPTS:
        chats = path.parent.parent.parent / "chatSessions"
        others = [chats / f"{session}.json", chats / f"{session}.jsonl"]
    else:
        others = []
    return any(map(os.path.isfile, others))


def session_details(path: Path) -> dict[str, str]:
    """The session's `name` and `cwd`, among others, where a file beside the log has them."""
    try:
        if (folder := own_folder(path)) and os.path.isfile(folder / WORKSPACE):
            text = head(folder / WORKSPACE).decode(errors="replace").replace("\r\n", "\n")
            return {name: _scalar(value) for name, value in _FIELD.findall(text)}
        window = path.parent.parent.parent / "workspace.json"
        if path.parent.name == TRANSCRIPTS and os.path.isfile(window):
            return {"cwd": vscode.folder(as_text(as_object(read_json(window)[0]).get("folder")) or "") or ""}
    except (OSError, SourceError):
        pass  # the log says nearly all of it again
    return {}


def _scalar(value: str) -> str:
    """A YAML value as one line."""
    rows = [row.strip() for row in value.split("\n") if row.strip()]
    if rows and re.fullmatch(r"[|>][\d+-]*", rows[0]):
        return " ".join(rows[1:])
    text = " ".join(rows)
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1].replace("''", "'")
    if len(text) > 1 and text[0] == text[-1] == '"':
        try:
            return valid(str(json.loads(text, strict=False)))
        except ValueError:
            return text[1:-1]
    return "" if text in ("null", "~") else text


def fork_source(event: Event) -> str | None:
    if event.type != "session.info" or event.data.get("infoType") != "fork":
        return None
    found = _SOURCE.match(event.text("message") or "")
    return found[1] if found else None


def fork_ancestors(path: Path) -> list[str] | None:
    """The sessions that hold the backups of the copied turns. None until the whole copy has been written."""
    found: list[str] = []
    start = None
    with path.open("rb") as file:
        for event in (Event.of(line.value) for line in json_lines(file) if line.value is not None):
            if start is None:
                if event.type != "session.start" or event.from_editor or (start := event.started) is None:
                    return []
                continue
            if source := fork_source(event):
                found.insert(0, source)
            if event.time is None or event.time >= start:
                return found
    return None
