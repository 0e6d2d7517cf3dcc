"""Claude Code's transcripts, as written by versions 1.0.98 to 2.1.358 (December 2026)."""

from session_browser.readers.claude_code.reader import ClaudeCodeReader

__all__ = ["ClaudeCodeReader"]
