"""What both layouts share: where Cline and its forks keep sessions, and the names of their tools."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from session_browser.domain import paths
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Action, Tokens
from session_browser.readers import documents
from session_browser.readers.contract import Home
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_count

CLINE, ROO = "Cline", "Roo Code"
EXTENSIONS = {
    "saoudrizwan.claude-dev": CLINE,
    "rooveterinaryinc.roo-cline": ROO,
    "rooveterinaryinc.roo-code-nightly": ROO,
    "kilocode.kilo-code": "Kilo Code",
}
_EDITORS = (
    *("Code", "Code - Insiders", "Code - OSS", "VSCodium"),
    *("Antigravity", "Cursor", "Kiro", "Positron", "Trae", "Windsurf"),
)
_SERVERS = ("vscode-server", "vscode-server-insiders", "vscodium-server", "cursor-server", "windsurf-server")
# The SDK's names, then the names under which an extension's task shows a call.
TOOLS = ToolTable(
    {
        Action.EDIT: "editor apply_patch editedExistingFile"
        " newFileCreated fileDeleted appliedDiff searchAndReplace insertContent deleteFile",
        Action.READ: "read_files skills readFile",
        Action.SEARCH: "search_codebase"
        " listFilesTopLevel listFilesRecursive listCodeDefinitionNames searchFiles codebaseSearch",
        Action.RUN: "run_commands command",
        Action.WEB: "fetch_web_content web_search webFetch webSearch browser_action_launch browser_action",
        Action.AGENT: "spawn_agent newTask use_subagents",
        Action.PLAN: "ask_question submit_and_exit updateTodoList",
        Action.OTHER: "switchMode finishTask fetchInstructions summarizeTask useSkill",
    }
)


def session_roots(home: Home) -> list[Path]:
    """Never the data folder itself, which holds secrets and every project's checkpoints."""
    data = _moved(home, "CLINE_DATA_DIR", home.folder("CLINE_DIR", ".cline") / "data")
    editors = [folder for name in _EDITORS for folder in home.config_folders(name)]
    editors += [home.path / f".{name}/data" for name in _SERVERS] + home.data_folders("code-server")
    storages = [editor / "User/globalStorage" / name for editor in editors for name in EXTENSIONS]
    used = [storage / "tasks" for storage in (data, *storages) if os.path.isdir(storage)]
    sessions = _moved(home, "CLINE_SESSION_DATA_DIR", data / "sessions")
    return list(dict.fromkeys([sessions, storages[0] / "tasks", *used]))


def _moved(home: Home, variable: str, default: Path) -> Path:
    return home.folder(variable, "") if home.environment.get(variable) else default


def optional_json(path: Path) -> Any:
    """A file that only adds details, so that a session is read without it."""
    try:
        return documents.read_json(path)[0] if path.is_file() else None
    except (OSError, ValueError, SourceError):
        return None


def inside(path: str, folder: str | None) -> str | None:
    """The name that a repository at `folder` has for a file."""
    name = paths.relative(path, folder)
    return None if paths.is_absolute(name) or name.startswith("../") else name


def tokens(counts: Json, names: tuple[str, str, str, str], *, holds_cache: bool) -> Tokens | None:
    """`names` are in the order of `Tokens`. An input count below the cached one cannot hold it."""
    if not any(name in counts for name in names):
        return None
    given, output, read, written = (as_count(counts.get(name)) for name in names)
    cached = read + written if holds_cache and given >= read + written else 0
    return Tokens(given - cached, output, read, written)


class Keys:
    """Makes ids unique that usually are."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def of(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"
