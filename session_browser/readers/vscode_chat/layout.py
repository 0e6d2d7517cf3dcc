"""Where the editor keeps a chat, and what belongs to it."""

import os
from pathlib import Path

from session_browser.readers.contract import Home
from session_browser.readers.vscode import workspace_of

_WORKSPACES, _CHATS, _EDITING = "workspaceStorage", "chatSessions", "chatEditingSessions"
_WITHOUT_FOLDER = "emptyWindowChatSessions"
_STATE = "state.json"
_OTHER_PRODUCTS = ("Code - Insiders", "VSCodium", "VSCodium - Insiders", "Code - OSS")
_SERVERS = (".vscode-server", ".vscode-server-insiders", ".vscodium-server", ".vscode-remote")


def roots(home: Home) -> list[Path]:
    others = [folder for name in _OTHER_PRODUCTS for folder in home.config_folders(name)]
    others += [home.path / name / "data" for name in _SERVERS]
    if home.environment.get("VSCODE_PORTABLE"):
        others.append(home.folder("VSCODE_PORTABLE", "") / "user-data")
    users = [folder / "User" for folder in (*home.config_folders("Code"), *filter(os.path.isdir, others))]
    return [root for user in users for root in (user / _WORKSPACES, user / "globalStorage" / _WITHOUT_FOLDER)]


def enters(root: Path, folder: Path) -> bool:
    """Extensions keep whole indexes and build trees beside the chats."""
    return root.name != _WORKSPACES or folder.relative_to(root).parts[1:] in ((), (_CHATS,))


def watched(root: Path) -> list[Path]:
    return sorted(root.glob("*/chat*Sessions")) if root.name == _WORKSPACES else [root]


def is_chat(path: Path) -> bool:
    return path.suffix in (".json", ".jsonl") and path.parent.name in (_CHATS, _WITHOUT_FOLDER)


def is_superseded(path: Path) -> bool:
    """The editor leaves the document behind when it moves a chat to a log."""
    return path.suffix == ".json" and os.path.isfile(path.with_suffix(".jsonl"))


def workspace(path: Path) -> str | None:
    return workspace_of(path.parent.parent) if path.parent.name == _CHATS else None


def editing_state(path: Path) -> Path | None:
    state = path.parent.parent / _EDITING / path.stem / _STATE
    return state if path.parent.name == _CHATS and os.path.isfile(state) else None


def chats_of_state(path: Path) -> list[Path]:
    if path.name != _STATE or path.parent.parent.name != _EDITING:
        return []
    chats = (path.parents[2] / _CHATS / f"{path.parent.name}{suffix}" for suffix in (".jsonl", ".json"))
    return [*filter(os.path.isfile, chats)][:1]


def surroundings(path: Path) -> str:
    """Changes when something beside the chat changes what it gives."""
    state = editing_state(path)
    status = state.stat() if state else None
    return ascii((workspace(path), status and (status.st_size, status.st_mtime_ns)))
