"""Claude Code's hooks, as version 2.1 calls them (December 2026)."""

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
    WAKE,
    Event,
)

_KINDS = {
    "UserPromptSubmit": PROMPT,
    "PreToolUse": BEFORE,
    "PostToolUse": AFTER,
    "PostToolUseFailure": AFTER,
    "Stop": STOP,
}
_EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_SHELLS = ("Bash", "PowerShell")
_LAUNCHERS = ("Agent", "Task")  # a subagent's own calls are reported one by one
_NOTIFICATIONS = ("<task-notification>", "<bash-notification>")


class ClaudeCode(Agent):
    name = "claude-code"
    label = "Claude Code"
    switch = "disableAllHooks"

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind = _KINDS.get(text_in(payload, "hook_event_name") or "")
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
        runs = tool in _SHELLS or tool.startswith("mcp__")
        return event._replace(
            call=text_in(payload, "tool_use_id"),
            tool=EDITS if tool in _EDIT_TOOLS else RUNS if runs else READS,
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
        writers = {"matcher": f"^({'|'.join((*_SHELLS, *_EDIT_TOOLS))}|mcp__.*)$"}
        return {name: writers | group if kind in (BEFORE, AFTER) else group for name, kind in _KINDS.items()}
