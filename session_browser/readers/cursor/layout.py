"""Where Cursor keeps conversations, and which other place may hold the same one."""

import os
import re
from pathlib import Path

from session_browser.readers.contract import Home

DATABASE, STORE = "state.vscdb", "store.db"
_TRANSCRIPTS, _SUBAGENTS = "agent-transcripts", "subagents"


def roots(home: Home) -> list[Path]:
    return [*_databases(home), *_chats(home), home.folder("CURSOR_DATA_DIR", ".cursor") / "projects"]


def enters(root: Path, folder: Path) -> bool:
    """Terminals and caches lie beside each project's transcripts."""
    return root.name != "projects" or folder.relative_to(root).parts[1:2] in ((), (_TRANSCRIPTS,))


def _databases(home: Home) -> list[Path]:
    return [folder / "User" / "globalStorage" / DATABASE for folder in home.config_folders("Cursor")]


def _chats(home: Home) -> list[Path]:
    moved = home.folder("XDG_CONFIG_HOME", ".config") / "cursor" / "chats"
    places = [home.folder("CURSOR_CONFIG_DIR", ".cursor") / "chats", *filter(os.path.isdir, [moved])]
    return list(dict.fromkeys(places))


def is_transcript(path: Path) -> bool:
    return path.suffix in (".jsonl", ".txt") and _project(path) is not None


def _project(transcript: Path) -> Path | None:
    return next((above.parent for above in transcript.parents[:3] if above.name == _TRANSCRIPTS), None)


def is_project(transcript: Path, folder: str) -> bool:
    """A project's folder here is named after its path. That cannot be undone, but it can be checked."""
    project = _project(transcript)
    return project is not None and _slug(project.name) == _slug(folder)


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def parent_of(transcript: Path) -> Path | None:
    folder = transcript.parent.parent
    return folder / f"{folder.name}.jsonl" if transcript.parent.name == _SUBAGENTS else None


def subagents_of(transcript: Path) -> list[Path]:
    own_folder = transcript.parent.name == transcript.stem
    return sorted(transcript.parent.glob(f"{_SUBAGENTS}/*.jsonl")) if own_folder else []


def more_complete_stores(transcript: Path) -> list[Path]:
    """The databases that may hold a transcript's conversation: in the same home, or copied beside it."""
    found = [transcript.with_name(DATABASE), transcript.with_name(STORE)]
    if (project := _project(transcript)) and len(project.parents) > 2:
        own = Home.current()
        is_own = project.parent.parent == own.folder("CURSOR_DATA_DIR", ".cursor")
        home = own if is_own else Home(project.parents[2])
        found += _databases(home)
        found += [each / transcript.stem / STORE for chats in _chats(home) for each in chats.glob("*")]
    return [*filter(os.path.isfile, found)]
