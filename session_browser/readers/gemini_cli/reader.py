"""Finds and recognises Gemini CLI's files, and hands each to the reading that fits its content."""

from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Record
from session_browser.readers import documents
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.gemini_cli import document, layout
from session_browser.readers.gemini_cli.parser import ChatParser
from session_browser.readers.gemini_cli.tools import TOOLS
from session_browser.readers.json_lines import first_objects
from session_browser.readers.log import read_log
from session_browser.readers.values import Json


class GeminiCliReader(Reader):
    agent = "gemini-cli"
    tools = TOOLS
    label = "Gemini CLI"
    version = 1

    def roots(self, home: Home) -> list[Path]:
        base = home.folder("GEMINI_CLI_HOME", "")
        sandboxed = base / ".cache/.gemini/tmp"  # under the macOS sandbox
        return [base / ".gemini/tmp", *filter(Path.is_dir, [sandboxed])]

    def wants(self, path: Path) -> bool:
        return path.suffix in layout.SUFFIXES and layout.project_folder(path) is not None

    def recognises(self, path: Path) -> bool:
        head = documents.head(path)
        if document.is_document(head):
            return document.is_ours(head)
        hinted = b'"projectHash"' in head or b'"gemini"' in head
        return hinted and any(map(_is_ours, first_objects(path)))

    def companions(self, path: Path) -> list[Path]:
        return layout.subagent_files(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        head = documents.head(path)
        # A document is emptied for a moment each time it is saved.
        if document.is_document(head) or (cursor == document.CURSOR and not head.strip()):
            return document.read(path, cursor)
        return read_log(path, cursor, ChatParser)

    def resume_command(self, session: str) -> list[str] | None:
        return ["gemini", "--resume", session]

    def is_expected_empty(self, path: Path) -> bool:
        return super().is_expected_empty(path) or _may_be_half_saved(path)

    def fingerprint(self, path: Path) -> str:
        return super().fingerprint(path) + "~" * _may_be_half_saved(path)


def _may_be_half_saved(path: Path) -> bool:
    return recently_written(path) and document.is_document(documents.head(path, 4096))


def _is_ours(record: Json) -> bool:
    match record:
        case {"sessionId": str(), "projectHash": str()} | {"type": "gemini", "id": str(), "content": _}:
            return True
        case _:
            return False
