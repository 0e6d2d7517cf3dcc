"""Recognises trajectories, which have no place of their own."""

import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers import documents
from session_browser.readers.atif import files
from session_browser.readers.atif.session import Family
from session_browser.readers.atif.tools import TOOLS
from session_browser.readers.contract import Home, Reader, recently_written

_NAME = re.compile(r"(?:.*[._-])?(?:trajectory|atif)(?:[._-].*)?\.json", re.I)


class AtifReader(Reader):
    agent = "atif"
    label = "ATIF"
    version = 1
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return []

    def wants(self, path: Path) -> bool:
        return _NAME.fullmatch(path.name) is not None

    def recognises(self, path: Path) -> bool:
        return files.recognises(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        trajectory = files.load(path)
        if trajectory is None or (not trajectory.has_begun and recently_written(path)):
            yield Checkpoint(cursor)
            return
        if cursor is not None:
            yield Restart()
        yield from Family(path.parent).records(files.first_part(trajectory))
        yield Checkpoint(documents.READ)

    def is_expected_empty(self, path: Path) -> bool:
        return recently_written(path) or super().is_expected_empty(path)

    def fingerprint(self, path: Path) -> str:
        return documents.fingerprint(path)
