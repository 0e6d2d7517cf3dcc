"""Codex's hooks, as version 0.177 calls them (December 2026)."""

import os
import re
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

_KINDS = {"UserPromptSubmit": PROMPT, "PreToolUse": BEFORE, "PostToolUse": AFTER, "Stop": STOP}
_SHELL, _PATCH = "Bash", "apply_patch"  # hooks call every kind of shell tool by the one name
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)


class Codex(Agent):
    name = "codex"
    label = "Codex"
    switch = "features.hooks in config.toml"
    advice = "Codex skips a new or changed hook until you trust it: type /hooks in Codex."
    ends_are_late = True

    def event(self, payload: dict[str, Any]) -> Event | None:
        kind, session = _KINDS.get(text_in(payload, "hook_event_name") or ""), text_in(payload, "session_id")
        if kind is None or session is None:
            return None
        subagent = text_in(payload, "agent_id") is not None
        event = Event(kind, session, text_in(payload, "cwd") or "", text_in(payload, "turn_id"))
        if kind in (PROMPT, STOP):
            prompt = (text_in(payload, "prompt") or "").strip()[:PROMPT_LENGTH]
            return None if subagent else event._replace(prompt=prompt)
        tool, text = text_in(payload, "tool_name") or "", text_in(payload.get("tool_input"), "command") or ""
        # A patch may also come as a command.
        patched = tuple(_PATCHED.findall(text)) if tool in (_SHELL, _PATCH) else ()
        runs = tool == _SHELL or tool.startswith("mcp__")
        return event._replace(
            call=text_in(payload, "tool_use_id"),
            tool=EDITS if patched or tool == _PATCH else RUNS if runs else READS,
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
        writers = {"matcher": f"^({_SHELL}|{_PATCH}|mcp__.*)$"}
        return {name: writers | group if kind in (BEFORE, AFTER) else group for name, kind in _KINDS.items()}
