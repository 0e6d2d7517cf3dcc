"""The layout before 1.2: under `storage/`, a JSON file for each session, message and part."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.readers import documents
from session_browser.readers.contract import recently_written
from session_browser.readers.opencode.database import (
    Entry,
    Header,
    Message,
    Part,
    Storage,
    could_be_author,
    digest,
    relatives,
    time_of,
)
from session_browser.readers.values import Json, as_object, as_text

_NAME = re.compile(r"[\w-]{1,200}", re.ASCII)
_SESSION_ID = re.compile(rb'"id"\s*:\s*"ses')


def storage_of(path: Path, kind: str = "session") -> Path | None:
    """The `storage` folder, if `path` is where a file of this kind would be in one."""
    fits = path.suffix == ".json" and path.parts[-4:-2] == ("storage", kind)
    return path.parents[2] if fits else None


def is_session(path: Path) -> bool:
    head = documents.head(path, 4096)
    if not (head.lstrip().startswith(b"{") and _SESSION_ID.search(head)):
        return False
    return {"id", "projectID", "directory", "time"} <= _ignoring_errors(path).keys()


def session_files_of(path: Path) -> list[Path]:
    """The file of the session that a message's or part's file belongs to."""
    if storage := storage_of(path, "message"):
        name = path.parent.name
    elif storage := storage_of(path, "part"):
        name = as_text(_ignoring_errors(path).get("sessionID")) or ""
    else:
        return []
    return sorted(storage.glob(f"session/*/{name}.json")) if _NAME.fullmatch(name) else []


def fingerprint(path: Path) -> str:
    storage = storage_of(path)
    name = as_text(_ignoring_errors(path).get("id")) or path.stem
    messages = _children(storage, "message", name)
    parts = [part for message in messages for part in _children(storage, "part", message.stem)]
    stats = list(_stats([path, *messages, *parts]))
    newest = max(stats, key=lambda each: each[2], default=None)
    # A half-written file is held back in silence at first, and reported if it is never finished.
    unfinished = newest is not None and recently_written(newest[0]) and not _ignoring_errors(newest[0])
    return digest((path.stat().st_size, stats, unfinished)).hex()


def header_of(path: Path) -> Header:
    """Raises `SourceError`."""
    return header_from(as_object(documents.read_json(path)[0]))


def header_from(data: Json) -> Header:
    if not (name := as_text(data.get("id"))):
        raise SourceError("is not a session: it has no id")
    return Header(
        name,
        as_text(data.get("projectID")),
        as_text(data.get("parentID")) or None,
        as_text(data.get("directory")) or None,
        as_text(data.get("title")),
        time_of(data, "created"),
        time_of(data, "archived") is not None,
        as_text(as_object(data.get("revert")).get("messageID")),
        root=as_text(data.get("directory")),
        version=as_text(data.get("version")),
    )


class JsonFiles(Storage):
    """One session, and its neighbours as far as it needs them."""

    def __init__(self, path: Path, header: Header) -> None:
        super().__init__()
        self._path, self._storage = path, storage_of(path)
        self.headers = {header.id: header}
        self.held_back = False

    def stamps(self) -> dict[str, bytes]:
        return {name: digest((header, self.entries(name))) for name, header in self.headers.items()}

    def entries(self, session: str) -> list[Entry]:
        found, time = [], None
        for file in _children(self._storage, "message", session):
            own = time_of(_ignoring_errors(file), "created")
            time = own or time  # a damaged message stays where its id puts it
            stamp = digest(list(_stats([file, *_children(self._storage, "part", file.stem)])))
            found.append((time or 0, Entry(file.stem, own, stamp)))
        return [entry for _, entry in sorted(found, key=lambda each: each[0])]

    def load(self, session: str, entry: Entry) -> Message:
        assert self._storage
        data, raw = self._parse(session, self._storage / "message" / session / f"{entry.id}.json")
        files = _children(self._storage, "part", entry.id)
        parts = [Part(file.stem, *self._parse(session, file)) for file in files]
        return Message(entry.id, entry.time, data, [p for p in parts if p.data or p.raw is not None], raw)

    def family(self, header: Header) -> list[str]:
        return relatives(header, self._neighbours)

    def author(self, fork: Header, time: int) -> str | None:
        others = (other.id for other in self._neighbours.values() if could_be_author(other, fork, time))
        return next((name for name in others if time in self._times(name)), None)

    def _times(self, session: str) -> Iterator[int | None]:
        return (
            time_of(_ignoring_errors(file), "created")
            for file in _children(self._storage, "message", session)
        )

    @cached_property
    def _neighbours(self) -> dict[str, Header]:
        found = {}
        for file in _children(self._storage, "session", self._path.parent.name):
            with suppress(OSError, SourceError):
                header = header_of(file)
                found[header.id] = header
        return found

    def _parse(self, session: str, file: Path) -> tuple[Json, str | None]:
        try:
            try:
                value, _ = documents.read_json(file)
                if not isinstance(value, dict):
                    raise SourceError("is not a JSON object")
            except SourceError as error:
                if recently_written(file):
                    self.held_back = True
                    return {}, None
                self.report(file, 1, str(error), session)
                return {}, documents.head(file).decode(errors="replace")
        except OSError as error:
            self.report(file, 1, f"cannot be read: {error.strerror}", session)
            return {}, None
        return value, None


def _children(storage: Path | None, kind: str, owner: str) -> list[Path]:
    if storage is None or not _NAME.fullmatch(owner):
        return []
    return sorted(filter(Path.is_file, (storage / kind / owner).glob("*.json")))


def _stats(files: list[Path]) -> Iterator[tuple[Path, int, int]]:
    for file in files:
        with suppress(FileNotFoundError):
            status = file.stat()
            yield file, status.st_size, status.st_mtime_ns


def _ignoring_errors(path: Path) -> Json:
    try:
        return as_object(documents.read_json(path)[0])
    except (OSError, SourceError):
        return {}
