"""aidaemon's state database, as of 0.9.31 (March 2026): one event log for all chats, usually encrypted."""

from session_browser.readers.aidaemon.reader import AidaemonReader

__all__ = ["AidaemonReader"]
