"""How each agent that can be recorded calls its hooks. To add one, write a class and list it in `AGENTS`."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from session_browser.recorder.spool import (
    AFTER,
    BEFORE,
    EDITS,
    PROMPT,
    PROMPT_LENGTH,
    READS,
    RUNS,
    STOP,
    WAKE,
    Event,
)

TIMEOUT_SECONDS = 20  # what the agent is told to allow; the hook gives up before that
_CLAUDE_KINDS = {
    "UserPromptSubmit": PROMPT,
    "PreToolUse": BEFORE,
    "PostToolUse": AFTER,
    "PostToolUseFailure": AFTER,
    "Stop": STOP,
}
_CLAUDE_EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_CLAUDE_SHELLS = ("Bash", "PowerShell")
_NOTIFICATIONS = ("<task-notification>", "<bash-notification>")
_CODEX_KINDS = {"UserPromptSubmit": PROMPT, "PreToolUse": BEFORE, "PostToolUse": AFTER, "Stop": STOP}
_CODEX_SHELL, _CODEX_PATCH = "Bash", "apply_patch"  # hooks call every kind of shell tool by the one name
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_GEMINI_KINDS = {"BeforeAgent": PROMPT, "BeforeTool": BEFORE, "AfterTool": AFTER, "AfterAgent": STOP}
_GEMINI_EDIT_TOOLS = ("replace", "write_file")
_GEMINI_SHELL = "run_shell_command"
_REFERENCED = "--- Content from referenced files ---"


class Agent(ABC):
    name: str  # as the command line and the archive spell it
    label: str
    switch: str  # the setting that turns all of its hooks off
    prompt_event = "UserPromptSubmit"
    advice = ""  # what the person still has to do after installing
    options: tuple[str, ...] = ()  # entries under `hooks` in the settings that are not events
    uses_powershell = False  # to run hooks on Windows
    ends_are_late = False  # a command may return while it still runs, and is reported only once it has ended

    @abstractmethod
    def event(self, payload: dict[str, Any]) -> Event | None:
        """None for a payload that calls for no snapshot."""

    def signature(self, tool: str, arguments: object) -> str | None:
        """Where hooks give no call id: something that a call's payloads and its transcript agree on."""
        return None

    def context(self, text: str) -> str:
        """What a prompt's hook prints for the model to be told this."""
        return json.dumps(
            {"hookSpecificOutput": {"hookEventName": self.prompt_event, "additionalContext": text}}
        )

    @abstractmethod
    def outlasts(self, arguments: object) -> bool:
        """Whether a command with these arguments goes on after its call returns."""

    @abstractmethod
    def settings_file(self, home: str, environment: Mapping[str, str]) -> str: ...

    @abstractmethod
    def is_switched_off(self, settings: dict[str, Any], path: str) -> bool:
        """Takes the settings file's content and its path."""

    @abstractmethod
    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        """For each event, the group to add under `hooks` in the settings."""


def text_in(values: object, name: str) -> str | None:
    value = values.get(name) if isinstance(values, dict) else None
    return value if isinstance(value, str) and value else None


_LAUNCHERS = ("Agent", "Task")  # a subagent's own calls are reported one by one


class ClaudeCode(Agent):
    """Claude Code's hooks, as version 2.1 calls them (December 2026)."""

    name = "claude-code"
    label = "Claude Code"
    switch = "disableAllHooks"

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind = _CLAUDE_KINDS.get(text_in(payload, "hook_event_name") or "")
        session, tool = text_in(payload, "session_id"), text_in(payload, "tool_name") or ""
        subagent = text_in(payload, "agent_id") is not None
        if kind is None or session is None or tool in _LAUNCHERS:
            return None
        event = Event(kind, session, text_in(payload, "cwd") or "", text_in(payload, "prompt_id"))
        if kind in (PROMPT, STOP):
            prompt = (text_in(payload, "prompt") or "").strip()[:PROMPT_LENGTH]
            kind = WAKE if prompt.startswith(_NOTIFICATIONS) else kind
            return None if subagent else event._replace(kind=kind, prompt=prompt)
        arguments = payload.get("tool_input")
        runs = tool in _CLAUDE_SHELLS or tool.startswith("mcp__")
        return event._replace(
            call=text_in(payload, "tool_use_id"),
            tool=EDITS if tool in _CLAUDE_EDIT_TOOLS else RUNS if runs else READS,
            path=text_in(arguments, "file_path") or text_in(arguments, "notebook_path"),
            lasting=self.outlasts(arguments)
            or bool(text_in(payload.get("tool_response"), "backgroundTaskId")),
            subagent=subagent,
        )

    def outlasts(self, arguments: object) -> bool:
        return isinstance(arguments, dict) and bool(arguments.get("run_in_background"))

    def settings_file(self, home: str, environment: Mapping[str, str]) -> str:
        folder = os.path.expanduser(environment.get("CLAUDE_CONFIG_DIR", "")) or os.path.join(home, ".claude")
        return os.path.abspath(os.path.join(folder, "settings.json"))

    def is_switched_off(self, settings: dict[str, Any], path: str) -> bool:
        return settings.get(self.switch) is True

    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        group = {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]}
        # A snapshot around a tool that only reads would cost time and show nothing.
        writers = {"matcher": f"^({'|'.join((*_CLAUDE_SHELLS, *_CLAUDE_EDIT_TOOLS))}|mcp__.*)$"}
        return {
            name: writers | group if kind in (BEFORE, AFTER) else group
            for name, kind in _CLAUDE_KINDS.items()
        }


class Codex(Agent):
    """Codex's hooks, as version 0.177 calls them (December 2026)."""

    name = "codex"
    label = "Codex"
    switch = "features.hooks in config.toml"
    advice = "Codex skips a new or changed hook until you trust it: type /hooks in Codex."
    ends_are_late = True

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind, session = (
            _CODEX_KINDS.get(text_in(payload, "hook_event_name") or ""),
            text_in(payload, "session_id"),
        )
        if kind is None or session is None:
            return None
        subagent = text_in(payload, "agent_id") is not None
        event = Event(kind, session, text_in(payload, "cwd") or "", text_in(payload, "turn_id"))
        if kind in (PROMPT, STOP):
            prompt = (text_in(payload, "prompt") or "").strip()[:PROMPT_LENGTH]
            return None if subagent else event._replace(prompt=prompt)
        tool, text = text_in(payload, "tool_name") or "", text_in(payload.get("tool_input"), "command") or ""
        # A patch may also come as a command.
        patched = tuple(_PATCHED.findall(text)) if tool in (_CODEX_SHELL, _CODEX_PATCH) else ()
        runs = tool == _CODEX_SHELL or tool.startswith("mcp__")
        return event._replace(
            call=text_in(payload, "tool_use_id"),
            tool=EDITS if patched or tool == _CODEX_PATCH else RUNS if runs else READS,
            paths=patched,
            subagent=subagent,
        )

    def outlasts(self, arguments: object) -> bool:
        return False

    def settings_file(self, home: str, environment: Mapping[str, str]) -> str:
        folder = os.path.expanduser(environment.get("CODEX_HOME", "")) or os.path.join(home, ".codex")
        return os.path.abspath(os.path.join(folder, "hooks.json"))

    def is_switched_off(self, settings: dict[str, Any], path: str) -> bool:
        import tomllib  # late, since every event imports this module

        try:
            with open(os.path.join(os.path.dirname(path), "config.toml"), "rb") as file:
                features = tomllib.load(file).get("features")
        except (OSError, ValueError):
            return False
        return isinstance(features, dict) and features.get("hooks", features.get("codex_hooks")) is False

    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        group = {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]}
        writers = {"matcher": f"^({_CODEX_SHELL}|{_CODEX_PATCH}|mcp__.*)$"}
        return {
            name: writers | group if kind in (BEFORE, AFTER) else group for name, kind in _CODEX_KINDS.items()
        }


class GeminiCli(Agent):
    """Gemini CLI's hooks, as version 0.72 calls them (December 2026). They name neither a call nor a turn."""

    name = "gemini-cli"
    label = "Gemini CLI"
    switch = "hooksConfig.enabled"
    prompt_event = "BeforeAgent"
    options = ("enabled", "notifications")
    uses_powershell = True

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind, session = (
            _GEMINI_KINDS.get(text_in(payload, "hook_event_name") or ""),
            text_in(payload, "session_id"),
        )
        if kind is None or session is None:
            return None
        event = Event(kind, session, text_in(payload, "cwd") or "")
        if kind in (PROMPT, STOP):
            typed = (text_in(payload, "prompt") or "").partition(_REFERENCED)[0]
            return event._replace(prompt=typed.strip()[:PROMPT_LENGTH])
        tool, arguments = text_in(payload, "tool_name") or "", payload.get("tool_input")
        runs = tool == _GEMINI_SHELL or tool.startswith("mcp_")
        return event._replace(
            signature=self.signature(tool, arguments),
            tool=EDITS if tool in _GEMINI_EDIT_TOOLS else RUNS if runs else READS,
            path=text_in(arguments, "file_path"),
            lasting=self.outlasts(arguments) or _left_running(payload.get("tool_response")),
        )

    def signature(self, tool: str, arguments: object) -> str:
        if tool in _GEMINI_EDIT_TOOLS:
            # The client may make the path absolute, and the person may amend the text before allowing it.
            arguments = (text_in(arguments, "file_path") or "").replace("\\", "/").rpartition("/")[2]
        elif tool == _GEMINI_SHELL:
            arguments = text_in(arguments, "command")
        elif isinstance(arguments, dict):
            arguments = {name: value for name, value in arguments.items() if name != "wait_for_previous"}
        return hashlib.sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()[:16]

    def outlasts(self, arguments: object) -> bool:
        return isinstance(arguments, dict) and bool(arguments.get("is_background"))

    def settings_file(self, home: str, environment: Mapping[str, str]) -> str:
        folder = os.path.expanduser(environment.get("GEMINI_CLI_HOME", "")) or home
        return os.path.abspath(os.path.join(folder, ".gemini", "settings.json"))

    def is_switched_off(self, settings: dict[str, Any], path: str) -> bool:
        sections = (settings.get("hooksConfig"), settings.get("hooks"))
        return any(isinstance(section, dict) and section.get("enabled") is False for section in sections)

    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        # The client shows the name while the hook runs, and otherwise the whole command.
        hook = {"name": "session-browser", "type": "command", "command": command}
        group = {"hooks": [hook | {"timeout": TIMEOUT_SECONDS * 1000}]}
        writers = {"matcher": f"^({'|'.join((_GEMINI_SHELL, *_GEMINI_EDIT_TOOLS))}|mcp_.*)$"}
        return {
            name: writers | group if kind in (BEFORE, AFTER) else group
            for name, kind in _GEMINI_KINDS.items()
        }


def _left_running(response: object) -> bool:
    said = text_in(response, "llmContent") or ""
    pids = said.rpartition("\nBackground PIDs: ")
    return "Command moved to background" in said[:200] or bool(pids[1] and pids[2][:1].isdigit())


AGENTS: dict[str, Agent] = {agent.name: agent for agent in (ClaudeCode(), Codex(), GeminiCli())}
