"""Sessions of VS Code's agent host. Written from its source, schema 1 to 14, in December 2026."""

from session_browser.readers.vscode_agent_host.reader import VsCodeAgentHostReader

__all__ = ["VsCodeAgentHostReader"]
