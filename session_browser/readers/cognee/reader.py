"""Finds cognee's stores, and picks the back end for each."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record
from session_browser.domain.urls import Url
from session_browser.readers import sqlite
from session_browser.readers.cognee import layout, local
from session_browser.readers.cognee.layout import AGENT, Owner
from session_browser.readers.contract import Home, Reader

_SYSTEM = ".cognee_system"
# By default the cache lies inside the installed package. These are pip --user, pipx and uv.
_INSTALLATIONS = (".local", ".local/pipx/venvs/*", ".local/share/pipx/venvs/*", ".local/share/uv/tools/*")
_ITEMS_PER_COMMIT = 2000
_DUMP_ADVICE = (
    "is a Redis dump, which only a server can read. In a folder with a copy of it named dump.rdb, run"
    " `redis-server --bind 127.0.0.1 --port 6390`, then import redis://127.0.0.1:6390."
    " The server drops expired keys as it loads"
)


class CogneeReader(Reader):
    agent = AGENT
    label = "cognee"
    version = 1
    schemes = ("redis", "rediss", "unix")

    def roots(self, home: Home) -> list[Path]:
        patterns = (f"{prefix}/lib/python*/site-packages/cognee/{_SYSTEM}" for prefix in _INSTALLATIONS)
        installed = sorted(folder for pattern in patterns for folder in home.path.glob(pattern))
        return [root / "databases" for root in (home.folder("SYSTEM_ROOT_DIRECTORY", _SYSTEM), *installed)]

    def wants(self, path: Path) -> bool:
        return path.name == "cache.db" and path.parent.name == "databases"

    def recognises(self, path: Path) -> bool:
        return _is_dump(path) or local.key_kind_of_file(path) is not None or local.is_cache_database(path)

    def companions(self, path: Path) -> list[Path]:
        return local.companion_files(path)

    def is_expected_empty(self, path: Path) -> bool:
        return path.stat().st_size == 0 or local.is_cache_database(path)

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if _is_dump(path):
            raise SourceError(_DUMP_ADVICE)
        found = local.read_file(path) if local.key_kind_of_file(path) else local.read_database(path)
        yield from _records(str(path), found.items())

    def read_url(self, url: Url) -> Iterator[Record]:
        from session_browser.readers.cognee import server

        return _records(url.address, server.read_server(url))


def _records(source: str, found: Iterable[tuple[Owner, layout.Items] | Problem]) -> Iterator[Record]:
    pending = 0
    for each in found:
        if isinstance(each, Problem):
            yield each
            continue
        if pending >= _ITEMS_PER_COMMIT:
            yield Checkpoint()
            pending = 0
        owner, items = each
        yield from layout.session_records(source, owner, items)
        pending += sum(map(len, items.values()))
    yield Checkpoint()


def _is_dump(path: Path) -> bool:
    with path.open("rb") as file:
        return re.fullmatch(rb"REDIS\d{4}|VALKEY\d{3}", file.read(9)) is not None
