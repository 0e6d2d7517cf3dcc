"""Every reader. Adding an agent is one more line here."""

from functools import cache
from importlib import import_module
from pathlib import Path

from session_browser.domain.export_schema import FORMAT
from session_browser.domain.records import NATIVE
from session_browser.readers import documents
from session_browser.readers.contract import Reader

# By agent. They are imported on first use: loading them all would delay the window by 100 ms.
_READERS = {
    FORMAT: "own_export.OwnExportReader",
    "claude-code": "claude_code.ClaudeCodeReader",
    "codex": "codex.CodexReader",
    "gemini-cli": "gemini_cli.GeminiCliReader",
    "opencode": "opencode.OpenCodeReader",
    "kilo": "opencode.KiloReader",
    "copilot-cli": "copilot_cli.CopilotCliReader",
    "vscode-chat": "vscode_chat.VsCodeChatReader",
    "cursor": "cursor.CursorReader",
    "cline": "cline.ClineReader",
    "aider": "aider.AiderReader",
    "pi": "pi.PiReader",
    "qwen-code": "qwen_code.QwenCodeReader",
    "kimi": "kimi.KimiReader",
    "mistral-vibe": "mistral_vibe.MistralVibeReader",
    "goose": "goose.GooseReader",
    "openhands": "openhands.OpenHandsReader",
    "antigravity": "antigravity.AntigravityReader",
    "zed": "zed.ZedReader",
    "atif": "atif.AtifReader",
    "aidaemon": "aidaemon.AidaemonReader",
    "cognee": "cognee.CogneeReader",
    "echo-agent": "echo_agent.EchoAgentReader",
    "tandem": "tandem.TandemReader",
    "vscode-agent-host": "vscode_agent_host.VsCodeAgentHostReader",
}


@cache
def _load(agent: str) -> Reader:
    module, name = _READERS[agent].split(".")
    reader: Reader = getattr(import_module(f"{__package__}.{module}"), name)()
    return reader


def reader_of(agent: str) -> Reader | None:
    return _load(agent) if agent in _READERS else None


def readers() -> list[Reader]:
    return list(map(_load, _READERS))


def label(agent: str, agent_type: str | None = None) -> str:
    if agent == NATIVE:
        return agent_type or "Native"
    return reader.label if (reader := reader_of(agent)) else agent


def by_scheme() -> dict[str, Reader]:
    return {scheme: reader for reader in readers() for scheme in reader.schemes}


def recognise(path: Path) -> Reader | None:
    if any(path.name in reader.secret_files for reader in readers()):  # each would open it to look
        return None
    if found := next((reader for reader in readers() if reader.recognises(path)), None):
        return found
    document = documents.likely_session(path)
    return next((reader for reader in readers() if document and reader.recognises_document(document)), None)
