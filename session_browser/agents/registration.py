"""Adds our MCP server to an agent's settings, and takes it out again."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from session_browser.domain.errors import NotFound
from session_browser.readers.contract import Home
from session_browser.recorder.agents import AGENTS
from session_browser.recorder.install import own_words
from session_browser.recorder.settings_file import SettingsFile

_NAME = "session-browser"


class Client(NamedTuple):
    label: str
    folder: tuple[str, str]  # the variable that moves it, and its place under the home
    file: str
    section: str = "mcpServers"


def _beside_hooks(agent: str, *place: str) -> tuple[str, Client]:
    return agent, Client(AGENTS[agent].label, AGENTS[agent].folder, *place)


CLIENTS = dict(
    [
        ("claude-code", Client("Claude Code", ("CLAUDE_CONFIG_DIR", "."), ".claude.json")),
        _beside_hooks("codex", "config.toml", "mcp_servers"),
        _beside_hooks("gemini-cli", ".gemini/settings.json"),
        ("opencode", Client("OpenCode", ("XDG_CONFIG_HOME", ".config"), "opencode/opencode.json", "mcp")),
        _beside_hooks("copilot-cli", "mcp-config.json"),
        _beside_hooks("cursor", "mcp.json"),
        _beside_hooks("qwen-code", "settings.json"),
    ]
)


def settings_path(agent: str) -> str:
    if agent not in CLIENTS:
        raise NotFound(f"“{agent}” cannot be set up from here. These can: {', '.join(CLIENTS)}.")
    client = CLIENTS[agent]
    return os.path.abspath(Home.current().folder(*client.folder) / client.file)


def is_registered(agent: str, archive: Path) -> bool:
    servers = SettingsFile(settings_path(agent)).values.get(CLIENTS[agent].section)
    own = servers.get(_NAME) if isinstance(servers, dict) else None
    return isinstance(own, dict) and all(
        own.get(name) == value for name, value in _entry(agent, archive).items()
    )


def register(agent: str, archive: Path | None) -> None:
    """None removes it."""
    settings, section = SettingsFile(settings_path(agent)), CLIENTS[agent].section
    if not isinstance(servers := settings.values.get(section, {}), dict):
        raise settings.refusal(f"has a “{section}” entry of a shape we do not know")
    if archive is not None and not is_registered(agent, archive):
        if section in settings.values:
            servers[_NAME] = _entry(agent, archive)
        else:
            settings.values[section] = {_NAME: _entry(agent, archive)}
    elif archive is None and _NAME in servers:
        del servers[_NAME]
        if not servers:
            del settings.values[section]
    else:
        return
    settings.save()


def _entry(agent: str, archive: Path) -> dict[str, Any]:
    words = [*own_words(), "mcp", "--db", os.path.abspath(archive)]
    if agent == "opencode":
        return {"type": "local", "command": words}
    return {"command": words[0], "args": words[1:]} | (
        {"type": "local", "tools": ["*"]} if agent == "copilot-cli" else {}
    )
