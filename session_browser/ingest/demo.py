"""The demo: a small project and its history, unpacked where a revert can really change files."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from session_browser.domain.errors import WriteFailed
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import run_import
from session_browser.locations import resource
from session_browser.readers.contract import Home
from session_browser.store.archive import Archive

_PROJECT = "shop-api"
_RECORDED_IN = b"/home/dev/shop-api"
_MAIN_SESSION = "1a358ca0-0d75-485d-99c9-4309570dc195"
_BAD_TURN = 3
_RECORDED_AT = datetime(2026, 12, 16, 10, 40, tzinfo=UTC)
_TIME = re.compile(rb"2026-12-1\dT[\d:.]+Z")


class Sample(NamedTuple):
    archive: Path
    project: Path
    session: str
    turn: int  # the one worth reverting


def unpack_sample(folder: Path) -> Sample:
    """Copy the sample into a new or empty folder, and import it into an archive there."""
    folder = folder.resolve()
    sample = Sample(folder / "archive.db", folder / _PROJECT, _MAIN_SESSION, _BAD_TURN)
    try:
        _copy(resource("sample"), folder, json.dumps(str(sample.project))[1:-1].encode())
    except OSError as error:
        raise WriteFailed(f"The sample could not be unpacked into {folder}: {error.strerror}.") from error
    with Archive(sample.archive) as archive:
        run_import(archive, discover(home=Home(folder / "home")))
    return sample


def _copy(shipped: Path, folder: Path, project: bytes) -> None:
    shift = datetime.now(UTC) - _RECORDED_AT
    for file in filter(Path.is_file, shipped.rglob("*")):
        # The shipped names keep packaging tools from skipping folders, and test runners from finding tests.
        parts = [part.replace("dot-", ".") for part in file.relative_to(shipped).parts]
        target = folder.joinpath(*parts[:-1], parts[-1].removesuffix(".txt"))
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            copy.write(_made_recent(file.read_bytes().replace(_RECORDED_IN, project), shift))


def _made_recent(data: bytes, shift: timedelta) -> bytes:
    """Only recent sessions have a state."""

    def moved(time: re.Match[bytes]) -> bytes:
        return f"{datetime.fromisoformat(time[0].decode()) + shift:%Y-%m-%dT%H:%M:%S.%fZ}".encode()

    return _TIME.sub(moved, data)
