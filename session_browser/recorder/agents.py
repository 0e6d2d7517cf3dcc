"""How each agent that can be recorded calls its hooks. To add one, write a class and list it in `AGENTS`."""

import hashlib
import json
import os
import re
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

Json = dict[str, Any]
TIMEOUT_SECONDS = 20  # what the agent is told to allow; the hook gives up before that
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_COMMON_KINDS = {"UserPromptSubmit": PROMPT, "PreToolUse": BEFORE, "PostToolUse": AFTER, "Stop": STOP}


def text_in(values: object, *names: str) -> str | None:
    """The first of these entries that holds text."""
    found = (values.get(name) for name in names) if isinstance(values, dict) else ()
    return next((value for value in found if isinstance(value, str) and value), None)


class Agent:
    """Most agents follow Claude Code's hooks. A subclass says where one does not."""

    name: str  # as the command line and the archive spell it
    label: str
    folder: tuple[str, str]  # the variable that moves its settings, and their folder under the home
    file = "settings.json"
    preamble: Mapping[str, Any] = {}  # what that file must hold besides hooks
    switch = "disableAllHooks"  # the setting that turns all of its hooks off
    advice = ""  # what the person still has to do after installing
    options: tuple[str, ...] = ()  # entries under `hooks` in the settings that are not events
    listed_by: str | None = None  # where hooks are one list: the field that names the event
    kinds: Mapping[str, str] = _COMMON_KINDS | {"PostToolUseFailure": AFTER}
    edit_tools: tuple[str, ...] = ("Edit", "Write")
    shells: tuple[str, ...] = ("Bash",)
    other_writers = "mcp__.*"  # a pattern
    launchers: tuple[str, ...] = ("Agent", "Task")  # a subagent's own calls are reported one by one
    background = "run_in_background"  # the argument of a command that goes on after its call returns
    names_calls = True
    dates_calls_late = False  # its record gives a call a time after that of the call's first hook
    hears_context = False  # it is known to pass what a prompt's hook prints to the model
    uses_powershell = False  # to run hooks on Windows
    ends_are_late = False  # a command may return while it still runs, and is reported only once it has ended

    def event(self, payload: Json) -> Event | None:
        """None for a payload that calls for no snapshot."""
        kind = self.kinds.get(text_in(payload, "hook_event_name", "event_type", "event") or "")
        session, tool = text_in(payload, "session_id"), text_in(payload, "tool_name") or ""
        subagent = text_in(payload, "agent_id") is not None
        if kind is None or session is None or tool in self.launchers:
            return None
        folder, turn = text_in(payload, "cwd", "working_dir") or "", text_in(payload, "prompt_id", "turn_id")
        if kind in (PROMPT, STOP):
            prompt = self.prompt(payload).strip()[:PROMPT_LENGTH]
            return None if subagent else Event(kind, session, folder, turn, prompt)
        arguments = payload.get("tool_input")
        runs = tool in self.shells or re.fullmatch(self.other_writers, tool)
        return Event(
            kind,
            session,
            folder,
            turn,
            call=text_in(payload, "tool_call_id", "tool_use_id") if self.names_calls else None,
            signature=self.signature(tool, arguments),
            tool=EDITS if tool in self.edit_tools else RUNS if runs else READS,
            path=text_in(arguments, "file_path", "notebook_path", "path"),
            lasting=self.outlasts(arguments) or self.left_running(payload.get("tool_response")),
            subagent=subagent,
        )

    def prompt(self, payload: Json) -> str:
        return text_in(payload, "prompt", "message") or ""

    def signature(self, tool: str, arguments: object) -> str | None:
        """Where hooks give no call id: something that a call's payloads and its transcript agree on."""
        if self.names_calls:
            return None
        content = text_in(arguments, "content", "after", "new_str", "new_string")  # a read has none
        return _digest(
            [
                text_in(arguments, "command"),
                _file_name(text_in(arguments, "path", "file_path")),
                bool(content),
            ]
        )

    def context(self, text: str) -> str:
        """What a prompt's hook prints for the model to be told this."""
        event = next(name for name, kind in self.kinds.items() if kind == PROMPT)
        return json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})

    def outlasts(self, arguments: object) -> bool:
        """Whether a command with these arguments goes on after its call returns."""
        return isinstance(arguments, dict) and bool(arguments.get(self.background))

    def left_running(self, response: object) -> bool:
        return False

    def settings_file(self, home: str, environment: Mapping[str, str]) -> str:
        moved = os.path.expanduser(environment.get(self.folder[0], ""))
        return os.path.abspath(os.path.join(moved or os.path.join(home, self.folder[1]), self.file))

    def is_switched_off(self, settings: Json, path: str) -> bool:
        """Takes the settings file's content and its path."""
        return settings.get(self.switch) is True

    def holds_hooks_at_top(self, settings: Json) -> bool:
        return False

    def hooks(self, command: str, settings: Json) -> dict[str, Json]:
        """For each event, the entry to add to the settings."""
        # A snapshot around a tool that only reads would cost time and show nothing.
        writers = f"^({'|'.join((*self.shells, *self.edit_tools, self.other_writers))})$"
        return {
            name: self.entry(name, command, {"matcher": writers} if kind in (BEFORE, AFTER) else {})
            for name, kind in self.kinds.items()
        }

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        return matcher | {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _file_name(path: str | None) -> str:
    return (path or "").replace("\\", "/").rpartition("/")[2]


def _with_patched_files(event: Event | None, patch: str | None) -> Event | None:
    patched = tuple(_PATCHED.findall(patch or ""))
    return event._replace(tool=EDITS, paths=patched) if event and patched else event


class ClaudeCode(Agent):
    name, label, folder = "claude-code", "Claude Code", ("CLAUDE_CONFIG_DIR", ".claude")
    edit_tools, shells = ("Edit", "MultiEdit", "NotebookEdit", "Write"), ("Bash", "PowerShell")
    hears_context = True

    def event(self, payload: Json) -> Event | None:
        event = super().event(payload)
        woken = event and event.prompt.startswith(("<task-notification>", "<bash-notification>"))
        return event._replace(kind=WAKE) if event and woken else event

    def left_running(self, response: object) -> bool:
        return bool(text_in(response, "backgroundTaskId"))


class Codex(Agent):
    """Its hooks call every kind of shell tool by the one name."""

    name, label, folder, file = "codex", "Codex", ("CODEX_HOME", ".codex"), "hooks.json"
    switch = "features.hooks in config.toml"
    advice = "Codex skips a new or changed hook until you trust it: type /hooks in Codex."
    kinds, edit_tools, launchers = _COMMON_KINDS, ("apply_patch",), ()
    hears_context = ends_are_late = True

    def event(self, payload: Json) -> Event | None:
        # A patch may also come as a command.
        may_patch = payload.get("tool_name") in (*self.shells, *self.edit_tools)
        patch = text_in(payload.get("tool_input"), "command") if may_patch else None
        return _with_patched_files(super().event(payload), patch)

    def is_switched_off(self, settings: Json, path: str) -> bool:
        import tomllib  # late, since every event imports this module

        try:
            with open(os.path.join(os.path.dirname(path), "config.toml"), "rb") as file:
                features = tomllib.load(file).get("features")
        except (OSError, ValueError):
            return False
        return isinstance(features, dict) and features.get("hooks", features.get("codex_hooks")) is False


class GeminiCli(Agent):
    name, label, folder, file = "gemini-cli", "Gemini CLI", ("GEMINI_CLI_HOME", ""), ".gemini/settings.json"
    switch, options = "hooksConfig.enabled", ("enabled", "notifications")
    kinds: Mapping[str, str] = {
        "BeforeAgent": PROMPT,
        "BeforeTool": BEFORE,
        "AfterTool": AFTER,
        "AfterAgent": STOP,
    }
    edit_tools, shells, other_writers = ("replace", "write_file"), ("run_shell_command",), "mcp_.*"
    background = "is_background"
    hears_context = uses_powershell = True

    def prompt(self, payload: Json) -> str:
        return super().prompt(payload).partition("--- Content from referenced files ---")[0]

    def signature(self, tool: str, arguments: object) -> str:
        if tool in self.edit_tools:
            # The client may make the path absolute, and the person may amend the text before allowing it.
            arguments = _file_name(text_in(arguments, "file_path"))
        elif tool in self.shells:
            arguments = text_in(arguments, "command")
        elif isinstance(arguments, dict):
            arguments = {name: value for name, value in arguments.items() if name != "wait_for_previous"}
        return _digest([tool, arguments])

    def left_running(self, response: object) -> bool:
        said = text_in(response, "llmContent") or ""
        pids = said.rpartition("\nBackground PIDs: ")
        return "Command moved to background" in said[:200] or bool(pids[1] and pids[2][:1].isdigit())

    def is_switched_off(self, settings: Json, path: str) -> bool:
        sections = (settings.get("hooksConfig"), settings.get("hooks"))
        return any(isinstance(section, dict) and section.get("enabled") is False for section in sections)

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        # The client shows the name while the hook runs, and otherwise the whole command.
        hook = {"name": "session-browser", "type": "command", "command": command}
        return matcher | {"hooks": [hook | {"timeout": TIMEOUT_SECONDS * 1000}]}


class CopilotCli(Agent):
    """Events that are named as Claude Code's get payloads and tool names like its own."""

    name, label, folder = "copilot-cli", "Copilot CLI", ("COPILOT_HOME", ".copilot")
    file, preamble = "hooks/session-browser.json", {"version": 1}
    other_writers, names_calls = r".+-.+", False  # an MCP tool is named server-tool

    def event(self, payload: Json) -> Event | None:
        session, arguments = text_in(payload, "parent_agent_id", "session_id"), payload.get("tool_input")
        patch = arguments if isinstance(arguments, str) else text_in(arguments, "input", "patch")
        return _with_patched_files(super().event(payload | {"session_id": session}), patch)

    def outlasts(self, arguments: object) -> bool:
        return text_in(arguments, "mode") in ("async", "background")

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        return matcher | {"type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS}


class Cursor(Agent):
    name, label, folder, file = "cursor", "Cursor", ("", ".cursor"), "hooks.json"
    preamble, edit_tools, shells, other_writers = {"version": 1}, ("Write", "Delete"), ("Shell",), "MCP:.*"
    kinds: Mapping[str, str] = {
        "beforeSubmitPrompt": PROMPT,
        "preToolUse": BEFORE,
        "postToolUse": AFTER,
        "postToolUseFailure": AFTER,
        "stop": STOP,
    }
    background = "is_background"

    def event(self, payload: Json) -> Event | None:
        folder = next(iter(payload.get("workspace_roots") or ()), None)
        session, turn = payload.get("conversation_id"), payload.get("generation_id")
        return super().event(payload | {"session_id": session, "turn_id": turn, "cwd": folder})

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        return matcher | {"command": command, "timeout": TIMEOUT_SECONDS}


class QwenCode(Agent):
    name, label, folder = "qwen-code", "Qwen Code", ("QWEN_HOME", ".qwen")
    edit_tools, shells, launchers = ("edit", "write_file"), ("run_shell_command",), ("agent",)
    background, options = "is_background", ("enabled", "notifications")

    def event(self, payload: Json) -> Event | None:
        # The prompt's hook is also called each time results are sent to the model.
        goes_on = payload.get("hook_event_name") == "UserPromptSubmit" and "submitted_prompt" not in payload
        return None if goes_on else super().event(payload)

    def prompt(self, payload: Json) -> str:
        return text_in(payload, "submitted_prompt") or ""


class Kimi(Agent):
    name, label, folder, file = "kimi", "Kimi Code", ("KIMI_CODE_HOME", ".kimi-code"), "config.toml"
    listed_by = "event"

    def prompt(self, payload: Json) -> str:
        parts = payload.get("prompt")
        return "".join(text_in(part, "text") or "" for part in parts) if isinstance(parts, list) else ""

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        return {"event": event, **matcher, "command": command, "timeout": TIMEOUT_SECONDS}


class MistralVibe(Agent):
    """It has no hook for a prompt, and its record has other ids for calls than its hooks give."""

    names_calls, dates_calls_late = False, True
    name, label, folder, file = "mistral-vibe", "Mistral Vibe", ("VIBE_HOME", ".vibe"), "hooks.toml"
    listed_by, kinds = "type", {"pre_tool": BEFORE, "post_tool": AFTER, "post_agent": STOP}
    edit_tools, shells, other_writers = (
        ("file_system.write_file", "file_system.search_replace"),
        ("file_system.bash",),
        "mcp.*",
    )

    def entry(self, event: str, command: str, matcher: Json) -> Json:
        match = {"match": f"re:{matcher['matcher']}"} if matcher else {}
        name = f"session-browser-{event}"
        return {"name": name, "type": event, **match, "command": command, "timeout": TIMEOUT_SECONDS}


class Goose(Agent):
    """Hooks come in a plugin. A subagent is a session of its own, and is recorded as one."""

    name, label, folder = "goose", "Goose", ("", ".agents")
    file, launchers = "plugins/session-browser/hooks/hooks.json", ("delegate",)
    edit_tools, shells, other_writers, names_calls = ("edit", "write"), ("shell",), ".+__.+", False
    dates_calls_late = True


class OpenHands(Agent):
    name, label, folder, file = "openhands", "OpenHands", ("", ".openhands"), "hooks.json"
    advice = "A project's own .openhands/hooks.json takes the place of this one."
    kinds, names_calls = _COMMON_KINDS, False
    # A subagent calls no hooks, so its launch stands for all that it does.
    edit_tools, shells = ("file_editor",), ("terminal", "task")

    def holds_hooks_at_top(self, settings: Json) -> bool:
        return bool(settings) and "hooks" not in settings

    def hooks(self, command: str, settings: Json) -> dict[str, Json]:
        """An event may be spelled in two ways, and the client refuses a file that has both."""
        present = {name.replace("_", "").lower(): name for name in settings.get("hooks", settings)}
        return {
            present.get(name.lower(), name): hook for name, hook in super().hooks(command, settings).items()
        }


_KNOWN = (ClaudeCode, Codex, GeminiCli, CopilotCli, Cursor, QwenCode, Kimi, MistralVibe, Goose, OpenHands)
AGENTS: dict[str, Agent] = {agent.name: agent() for agent in _KNOWN}
