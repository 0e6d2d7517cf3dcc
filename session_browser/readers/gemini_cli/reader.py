"""Finds and reads Gemini CLI's files: a log, or in the older layout one JSON document that is saved whole."""

import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Checkpoint, Problem, Record, Restart
from session_browser.readers import documents
from session_browser.readers.contract import CUT_SHORT, Home, Reader, recently_written
from session_browser.readers.gemini_cli import layout
from session_browser.readers.gemini_cli.parser import ChatParser
from session_browser.readers.gemini_cli.tools import TOOLS
from session_browser.readers.json_lines import Line, decode_json, first_objects
from session_browser.readers.log import read_log
from session_browser.readers.values import Json, as_list, as_object, as_text

CURSOR = b"document"
_OPENING = re.compile(rb'\s*\{(?:[ \t\r]*\n|(?:\s*"\w+"\s*:\s*"(?:[^"\\]|\\.)*+"\s*,)*+\s*"messages"\s*:)')
_MESSAGES = re.compile(rb'"messages"\s*:\s*\[')
_SPEAKER = re.compile(rb'"type"\s*:\s*"(gemini|qwen)"')  # Qwen Code began as a fork, with the same header
# The client indents by two, so only a message opens and closes at this depth.
_MESSAGE_START = re.compile(rb"^ {4}\{\r?$", re.MULTILINE)
_MESSAGE_END = re.compile(rb"^ {4}\}", re.MULTILINE)


def is_document(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def is_gemini_document(head: bytes) -> bool:
    if not _MESSAGES.search(head):
        return False
    if speaker := _SPEAKER.search(head):
        return speaker[1] == b"gemini"
    return b'"sessionId"' in head and b'"projectHash"' in head


def read_document(path: Path, cursor: bytes | None) -> Iterator[Record]:
    data, parser = documents.read_bytes(path), ChatParser(path, None)
    whole = _decoded(data, 0)
    if whole.value is not None or not recently_written(path):
        if cursor is not None:
            yield Restart()
        yield from (
            _salvage(parser, data, whole.fault) if whole.value is None else parser.feed(whole.value, whole)
        )
    yield Checkpoint(CURSOR)


def _decoded(raw: bytes, number: int) -> Line:
    line = Line(number, 0, raw)
    try:
        value, line.repaired = decode_json(raw)
    except ValueError as error:
        line.fault = str(error)
    else:
        line.value, line.fault = (value, "") if isinstance(value, dict) else (None, "not a JSON object")
    return line


def _salvage(parser: ChatParser, data: bytes, fault: str) -> Iterator[Record]:
    """Takes the messages of a damaged document one at a time."""
    opening = _MESSAGES.search(data)
    lines = [_decoded(data[: opening.end()] + b"]}", 1)] if opening else []
    starts = [found.start() for found in _MESSAGE_START.finditer(data)]
    number, counted = 1, 0
    for start, limit in zip(starts, [*starts[1:], len(data)], strict=False):
        number, counted = number + data.count(b"\n", counted, start), start
        end = _MESSAGE_END.search(data, start, limit)
        lines.append(line := _decoded(data[start : end.end() if end else limit], number))
        if end is None and limit == len(data):
            line.fault = f"{CUT_SHORT}: {line.fault}"
    for line in lines:
        if line.value is not None:
            yield from parser.feed(line.value, line)
        else:
            yield Problem(str(parser.path), line.number, line.fault)
            yield from () if line.fault.startswith(CUT_SHORT) else parser.keep_raw(line)
    if all(line.value is not None for line in lines):
        yield Problem(str(parser.path), None, f"is {fault}")


class GeminiCliReader(Reader):
    agent = "gemini-cli"
    tools = TOOLS
    label = "Gemini CLI"
    version = 2

    def roots(self, home: Home) -> list[Path]:
        base = home.folder("GEMINI_CLI_HOME", "")
        sandboxed = base / ".cache/.gemini/tmp"  # under the macOS sandbox
        return [base / ".gemini/tmp", *filter(Path.is_dir, [sandboxed])]

    def wants(self, path: Path) -> bool:
        return path.suffix in layout.SUFFIXES and layout.project_folder(path) is not None

    def recognises(self, path: Path) -> bool:
        head = documents.head(path)
        if is_document(head):
            return is_gemini_document(head)
        hinted = b'"projectHash"' in head or b'"gemini"' in head
        return hinted and any(map(_is_ours, first_objects(path)))

    def recognises_document(self, document: Json) -> bool:
        speakers = {as_text(as_object(each).get("type")) for each in as_list(document.get("messages"))}
        return _is_ours(document) and "qwen" not in speakers

    def companions(self, path: Path) -> list[Path]:
        return layout.subagent_files(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        head = documents.head(path)
        # A document is emptied for a moment each time it is saved.
        if is_document(head) or (cursor == CURSOR and not head.strip()):
            return read_document(path, cursor)
        return read_log(path, cursor, ChatParser)

    def resume_command(self, session: str) -> list[str] | None:
        return ["gemini", "--resume", session]

    def is_expected_empty(self, path: Path) -> bool:
        return super().is_expected_empty(path) or _may_be_half_saved(path)

    def fingerprint(self, path: Path) -> str:
        return super().fingerprint(path) + "~" * _may_be_half_saved(path)


def _may_be_half_saved(path: Path) -> bool:
    return recently_written(path) and is_document(documents.head(path, 4096))


def _is_ours(record: Json) -> bool:
    match record:
        case {"sessionId": str(), "projectHash": str()} | {"type": "gemini", "id": str(), "content": _}:
            return True
        case _:
            return False
