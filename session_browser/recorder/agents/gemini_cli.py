"""Gemini CLI's hooks, as version 0.72 calls them (December 2026). They name neither a call nor a turn."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

from session_browser.recorder.agents.contract import TIMEOUT_SECONDS, Agent, text_in
from session_browser.recorder.spool import (
    AFTER,
    BEFORE,
    EDITS,
    PROMPT,
    PROMPT_LENGTH,
    READS,
    RUNS,
    STOP,
    Event,
)

_KINDS = {"BeforeAgent": PROMPT, "BeforeTool": BEFORE, "AfterTool": AFTER, "AfterAgent": STOP}
_EDIT_TOOLS = ("replace", "write_file")
_SHELL = "run_shell_command"
_REFERENCED = "--- Content from referenced files ---"


class GeminiCli(Agent):
    name = "gemini-cli"
    label = "Gemini CLI"
    switch = "hooksConfig.enabled"
    options = ("enabled", "notifications")
    uses_powershell = True

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind, session = _KINDS.get(text_in(payload, "hook_event_name") or ""), text_in(payload, "session_id")
        if kind is None or session is None:
            return None
        event = Event(kind, session, text_in(payload, "cwd") or "")
        if kind in (PROMPT, STOP):
            typed = (text_in(payload, "prompt") or "").partition(_REFERENCED)[0]
            return event._replace(prompt=typed.strip()[:PROMPT_LENGTH])
        tool, arguments = text_in(payload, "tool_name") or "", payload.get("tool_input")
        runs = tool == _SHELL or tool.startswith("mcp_")
        return event._replace(
            signature=self.signature(tool, arguments),
            tool=EDITS if tool in _EDIT_TOOLS else RUNS if runs else READS,
            path=text_in(arguments, "file_path"),
            lasting=self.outlasts(arguments) or _left_running(payload.get("tool_response")),
        )

    def signature(self, tool: str, arguments: object) -> str:
        if tool in _EDIT_TOOLS:
            # The client may make the path absolute, and the person may amend the text before allowing it.
            arguments = (text_in(arguments, "file_path") or "").replace("\\", "/").rpartition("/")[2]
        elif tool == _SHELL:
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
        writers = {"matcher": f"^({'|'.join((_SHELL, *_EDIT_TOOLS))}|mcp_.*)$"}
        return {name: writers | group if kind in (BEFORE, AFTER) else group for name, kind in _KINDS.items()}


def _left_running(response: object) -> bool:
    said = text_in(response, "llmContent") or ""
    pids = said.rpartition("\nBackground PIDs: ")
    return "Command moved to background" in said[:200] or bool(pids[1] and pids[2][:1].isdigit())
