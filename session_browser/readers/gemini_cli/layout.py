"""What the files around a transcript say: its project's folder, its parent and its subagents."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain import paths
from session_browser.readers import documents
from session_browser.readers.values import as_object

SUFFIXES = (".json", ".jsonl")
_CHATS = "chats"
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w-]+)"')
_SEPARATOR = re.compile(r"[\\/]")
_LONGEST_PATH = 4096


def project_folder(transcript: Path) -> Path | None:
    return next((folder.parent for folder in transcript.parents[:2] if folder.name == _CHATS), None)


def parent_of_subagent(transcript: Path) -> str | None:
    return transcript.parent.name if transcript.parent.parent.name == _CHATS else None


def session_in(transcript: Path) -> str | None:
    with suppress(OSError, ValueError):
        if transcript.is_file() and (found := _SESSION_ID.search(documents.head(transcript, 4096))):
            return found[1].decode()
    return None


def original_of_fork(fork: Path, named: str) -> str | None:
    """A file's name holds only the start of its id. Only the fork's own folder is looked in."""
    return session_in(fork.parent / _SEPARATOR.split(named)[-1])


def subagent_files(transcript: Path) -> list[Path]:
    chats = transcript.parent.parent if parent_of_subagent(transcript) else transcript.parent
    found = [transcript]
    for file in found:
        if session := session_in(file):
            members = sorted((chats / session).glob("*.json*"))
            found += [m for m in members if m.suffix in SUFFIXES and m.is_file() and m not in found]
    return found[1:]


def registered_workspace(transcript: Path, digest: str | None) -> str | None:
    folder = project_folder(transcript)
    if folder is None:
        return None
    with suppress(OSError):
        if (marker := folder / ".project_root").is_file():
            root = documents.head(marker, _LONGEST_PATH).decode(errors="replace").strip("\r\n")
            if paths.is_absolute(root):
                return root
    registry = folder.parent.parent / "projects.json"
    projects = as_object(documents.peek(registry).get("projects")) if registry.is_file() else {}
    by_name = (root for root, name in projects.items() if name == folder.name)
    return next((root for root in projects if _digest(root) == digest), None) or next(by_name, None)


def workspace_above(candidates: Iterable[str], digest: str) -> str | None:
    """A transcript names its project only by a digest, which one of a path's folders may have."""
    return next(
        (folder for path in candidates for folder in _folders(path) if _digest(folder) == digest), None
    )


def _folders(path: str) -> Iterator[str]:
    if paths.is_absolute(path) and len(path) <= _LONGEST_PATH:
        for spelling in (path, path.replace("/", "\\")) if paths.is_windows(path) else (path,):
            yield spelling
            yield from (spelling[: found.start()] for found in _SEPARATOR.finditer(spelling, 1))


def _digest(folder: str) -> str:
    return hashlib.sha256(folder.encode()).hexdigest()
