"""Finds echo-agent's two kinds of store, and tells them apart."""

from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Record
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.echo_agent import database, file_store
from session_browser.readers.echo_agent.tools import TOOLS


class EchoAgentReader(Reader):
    agent = "echo-agent"
    label = "echo-agent"
    version = 3
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return [home.path / ".echo-agent"]

    def wants(self, path: Path) -> bool:
        if path.parent.name == "conversations":
            return path.suffix == ".json" and path.name != "_meta.json"
        return path.name == "conversations.db"

    def recognises(self, path: Path) -> bool:
        return database.recognises(path) or file_store.recognises(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return database.read(path, cursor) if sqlite.is_sqlite(path) else file_store.read(path)

    def is_expected_empty(self, path: Path) -> bool:
        return self.recognises(path)

    def fingerprint(self, path: Path) -> str:
        # In the file store a save ends by rewriting `<key>.json`, so its log need not be watched.
        return sqlite.fingerprint(path)
