"""Codex's rollout files: one log per thread.

Checked in December 2026 against files written by 0.80, 0.120 to 0.130 and 0.177. Most things are
logged twice, as the model saw them (`response_item`) and as the person did (`event_msg`). The earliest
files hold only the former, with no wrapper.
"""

from session_browser.readers.codex.reader import CodexReader

__all__ = ["CodexReader"]
