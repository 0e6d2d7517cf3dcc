"""Where a session's files are, and which session a file belongs to."""

import os
import re
import stat
from pathlib import Path

from session_browser.domain.changes import Side
from session_browser.readers.json_lines import decode_json, first_objects, json_lines
from session_browser.readers.values import Json, as_object, as_text

MODEL_CALLS = "calls.jsonl.record"
DESKTOP = "local-agent-mode-sessions"
MAX_BACKUP_BYTES = 32 * 2**20
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w@-][\w@.-]{0,199}", re.ASCII)
_SESSION_ID = re.compile(rb'"sessionId": ?"([^"\\]+)"')
_HEAD_LINES = 2000  # a fork opens with one snapshot per prompt, and those name no session
_TAIL_SIZES = (2**16, 2**20, 2**25)  # growing, since the last line can be huge


def continues_another(path: Path) -> bool:
    """Whether the file opens with another session's records, and continues under its own id."""
    if not _UUID.fullmatch(path.stem) or _first_session_id(path) in (None, path.stem):
        return False
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for window in _TAIL_SIZES:
            file.seek(max(0, size - window))
            if ids := _SESSION_ID.findall(file.read(window)):
                return path.stem.encode() in ids
    return False


def companions(path: Path) -> list[Path]:
    """The files of a session's subagents and side requests."""
    if path.name == MODEL_CALLS or path.name.startswith("agent-"):
        return []
    session = path.stem if continues_another(path) else _first_session_id(path)
    if session is None:
        return []
    found = [file for file in path.parent.glob("agent-*.jsonl") if _belongs_to(file, session)]
    for name in filter(_PLAIN_NAME.fullmatch, {session, path.stem}):
        folder = path.parent / name / "subagents"
        found += [*folder.rglob("agent-*.jsonl"), *folder.glob(f"model-calls/{MODEL_CALLS}")]
    return sorted(file for file in found if file.is_file())


def has_subagent_file_beside(transcript: Path, agent: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(agent)) and os.path.isfile(transcript.with_name(f"agent-{agent}.jsonl"))


def subagent_metadata(transcript: Path) -> Json:
    """What the client noted when it started the subagent in this file; older versions note nothing."""
    try:
        return as_object(decode_json(transcript.with_suffix(".meta.json").read_bytes())[0])
    except (OSError, ValueError):
        return {}


def read_backup(transcript: Path, session: str, name: str) -> Side | None:
    """A file-history copy. Both names come from the transcript, so neither may lead out of the folder."""
    folders = transcript.absolute().parents
    if len(folders) < 3 or not (_PLAIN_NAME.fullmatch(session) and _PLAIN_NAME.fullmatch(name)):
        return None
    file = folders[2] / "file-history" / session / name
    try:
        status = file.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BACKUP_BYTES or file.parent.is_symlink():
            return None
        # Windows makes up permission bits.
        return Side.of(file.read_bytes(), None if os.name == "nt" else status.st_mode & 0o777)
    except OSError:
        return None


def read_saved_output(transcript: Path, session: str, named: str) -> str | None:
    """A long result, which the transcript only previews. Only its file name is taken from there."""
    name = re.split(r"[/\\]", named)[-1]
    if not (_PLAIN_NAME.fullmatch(session) and _PLAIN_NAME.fullmatch(name)):
        return None
    own = next((each for each in transcript.parents[:4] if each.name == session), transcript.parent / session)
    file = own / "tool-results" / name
    try:
        status = file.lstat()
        if (
            stat.S_ISREG(status.st_mode)
            and status.st_size <= MAX_BACKUP_BYTES
            and not file.parent.is_symlink()
        ):
            return file.read_bytes().decode(errors="replace")
    except OSError:
        pass
    return None


def record_ids(transcript: Path, session: str) -> set[str | None] | None:
    """Those of another session of the same project. None if its file is not there."""
    if not _PLAIN_NAME.fullmatch(session):
        return None
    try:
        with transcript.with_name(f"{session}.jsonl").open("rb") as file:
            return {as_text(line.value.get("uuid")) for line in json_lines(file) if line.value}
    except (OSError, ValueError):
        return None


def _first_session_id(path: Path) -> str | None:
    ids = (as_text(record.get("sessionId")) for record in first_objects(path, _HEAD_LINES))
    return next(filter(None, ids), None)


def _belongs_to(file: Path, session: str) -> bool:
    try:
        return file.is_file() and _first_session_id(file) == session
    except OSError:
        return False
