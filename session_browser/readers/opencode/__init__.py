"""OpenCode: one database, or before 1.2 a tree of JSON files, and git snapshots beside either."""

from session_browser.readers.opencode.reader import KiloReader, OpenCodeReader

__all__ = ["KiloReader", "OpenCodeReader"]
