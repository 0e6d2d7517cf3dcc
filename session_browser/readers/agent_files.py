"""What the agents keep for themselves: plans, memory and scratch files, and the settings of their hooks."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain import paths

_OWN_FOLDERS = re.compile(
    r"/\.(?:claude/(?:plans|projects|todos|tasks|agent-memory)|codex/(?:memories|plans)|gemini/tmp"
    r"|copilot/session-state|cursor/(?:plans|projects)|local/share/opencode/plans?)/"
)
_TEMPORARY = re.compile(
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders/\w+/\w+/T|.*/AppData/Local/Temp)/([^/]*)"
)
_HOOK_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
)
_FORMATS = re.compile(r"fmt\b|\bformat|prettier|\bblack\b|\bisort\b|goimports|--fix\b|--write\b|[:-]fix\b")
_MAX_SETTINGS_BYTES = 2**20


def is_agents_own(name: str, workspace: str | None) -> bool:
    """Only a file outside the project can be. A project in the temporary folder has real neighbours there."""
    if not paths.is_absolute(name):
        return False
    scratch, project = _TEMPORARY.match(name), _TEMPORARY.match(workspace or "")
    return bool(_OWN_FOLDERS.search(name) or (scratch and not (project and project[1] == scratch[1])))


def has_formatting_hook(project: Path) -> bool:
    for file in (folder / name for folder in (project, Path.home()) for name in _HOOK_SETTINGS):
        with suppress(OSError, ValueError, AttributeError, RecursionError):
            if file.is_file() and file.stat().st_size <= _MAX_SETTINGS_BYTES:
                commands = _commands(json.loads(file.read_bytes()).get("hooks"))
                if any(_FORMATS.search(command) for command in commands if "hook event" not in command):
                    return True
    return False


def _commands(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(command := value.get("command"), str):
        yield command
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _commands(inner)
