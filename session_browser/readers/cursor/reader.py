"""Tells Cursor's three kinds of file apart."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.cursor import cli_store, editor, layout, transcript
from session_browser.readers.cursor.tools import TOOLS
from session_browser.readers.log import read_log


class CursorReader(Reader):
    agent = "cursor"
    label = "Cursor"
    version = 3
    hides_forks = True
    tables = "composerHeaders"
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return layout.roots(home)

    def enters(self, root: Path, folder: Path) -> bool:
        return layout.enters(root, folder)

    def wants(self, path: Path) -> bool:
        if path.name == layout.DATABASE:
            return path.parent.name == "globalStorage"
        return path.name == layout.STORE or layout.is_transcript(path)

    def recognises(self, path: Path) -> bool:
        if sqlite.is_sqlite(path):
            tables = sqlite.schema(path)
            return editor.has_tables(tables) or cli_store.has_tables(tables)
        return transcript.is_json_transcript(path) or transcript.is_plain_transcript(path)

    def companions(self, path: Path) -> list[Path]:
        return layout.subagents_of(path)

    def resume_command(self, session: str) -> list[str]:
        return ["cursor-agent", "--resume", session]

    def is_expected_empty(self, path: Path) -> bool:
        if not self.wants(path):
            return False
        return sqlite.is_sqlite(path) or recently_written(path) or super().is_expected_empty(path)

    def fingerprint(self, path: Path) -> str:
        if not sqlite.is_sqlite(path):
            return super().fingerprint(path)
        return sqlite.fingerprint(path) + "+" * editor.is_busy(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if path.name in (layout.DATABASE, layout.STORE) or sqlite.is_sqlite(path):
            yield from _read_database(path, cursor)
        elif fuller := _from_more_complete_store(path):
            yield from fuller
            yield Checkpoint()
        elif transcript.is_plain_transcript(path):
            yield from transcript.read_plain_transcript(path)
        else:
            yield from read_log(path, cursor, transcript.Parser)


def _read_database(path: Path, cursor: bytes | None) -> Iterator[Record]:
    with sqlite.opened(path) as connection:
        tables = sqlite.columns(connection)
        if editor.has_tables(tables):
            cursor = yield from editor.Database(path, connection).changed(cursor)
        elif cli_store.has_tables(tables):
            cursor = yield from cli_store.Store(path, connection).changed(cursor)
        elif tables:  # with none, Cursor has only just made it
            raise SourceError("does not have the tables of Cursor's conversations")
    yield Checkpoint(cursor)


def _from_more_complete_store(path: Path) -> list[Record]:
    """A transcript has no results or earlier contents, so it stands for a database's copy if there is one."""
    for store in layout.more_complete_stores(path):
        records: list[Record] = []
        # That store's faults are reported when it is read for itself.
        with suppress(OSError, SourceError), sqlite.opened(store) as connection:
            tables = sqlite.columns(connection)
            if editor.has_tables(tables):
                records = editor.Database(store, connection).conversation(path.stem)
            elif cli_store.has_tables(tables):
                records = cli_store.Store(store, connection).conversation(path.stem)
        if records:
            return [record for record in records if not isinstance(record, Problem)]
    return []
