"""Finds the files and servers to read, and the reader for each."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import zstandard

from session_browser import settings
from session_browser.domain.errors import Invalid, SourceError
from session_browser.domain.paths import display_path
from session_browser.domain.records import Problem
from session_browser.domain.text import count, one_line
from session_browser.domain.urls import Url, scheme_of
from session_browser.hosts import mirror
from session_browser.hosts.host import Host, saved
from session_browser.ingest import checks
from session_browser.readers import documents, registry, sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.store import sources
from session_browser.store.archive import Archive

_NEVER_SEARCHED = frozenset({".git", "node_modules", ".venv", "__pycache__"})
_SESSION_FILE = re.compile(
    r"\.(?:jsonl|ndjson)\b|(?:session|chat|conversation|rollout|thread).*\.(?:db|sqlite3?|json|pb)$"
)
_DAY_SECONDS = 86_400
HOMES, FOLDERS = "extra_homes", "extra_folders"


class Found(NamedTuple):
    path: Path | Url
    reader: Reader

    def with_key(self, key: str) -> "Found":
        return self._replace(reader=self.reader.with_key(key))


class Place(NamedTuple):
    """A folder in which an agent keeps sessions."""

    label: str
    folder: Path
    exists: bool
    files: int

    @property
    def finding(self) -> str:
        return count(self.files, "file") if self.exists else "no such folder"


@dataclass
class Discovery:
    found: list[Found] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    roots: list[tuple[Path, Reader]] = field(default_factory=list)
    added_folders: list[Path] = field(default_factory=list)
    watched: dict[Path, None] = field(default_factory=dict)  # where a change would matter

    def search_home(self, home: Home) -> None:
        for reader in registry.readers():
            for root in reader.roots(Home(home.path.absolute(), home.environment)):
                exists = os.path.lexists(root) or self._hidden(root)
                inside = list(self._walk_root(root, partial(reader.enters, root))) if exists else []
                files = [path for path in filter(reader.wants, inside) if not _is_special(path)]
                self.problems += _unread_files(reader, set(inside).difference(files), files)
                self.found += [Found(path, reader) for path in files]
                self.places.append(Place(reader.label, root, exists, len(files)))
                self.roots.append((root, reader))
                self.watched |= dict.fromkeys(reader.watched(root))

    def search_added_home(self, path: Path) -> None:
        first = len(self.places)
        self.search_home(Home(path))
        there = [place for place in self.places[first:] if place.exists]
        self.places[first:] = there or [Place("Added home", path, os.path.isdir(path), 0)]

    def search_host(self, host: Host, archive: Path) -> None:
        """Its copy, as it is. That is not watched, since a refresh says when it has changed."""
        copy = Discovery()
        copy.search_home(Home(home := host.mirror(archive)))
        self.found += copy.found
        self.problems += filter(None, [mirror.last_problem(host, archive)])
        self.places.append(Place(host.machine, home, True, len(copy.found)))

    def search_added_folder(self, folder: Path, archive: Path) -> None:
        """It may hold whole projects, so only files with a name that some reader expects are opened."""
        exists, holds_projects = os.path.isdir(folder), False

        def noting_projects(inner: Path) -> bool:
            nonlocal holds_projects
            holds_projects |= inner.name in _NEVER_SEARCHED
            return True

        files = self._walk(folder, noting_projects) if exists else ()
        found = dict.fromkeys(each for path in files for each in sources_in_added_folder(path, archive))
        self.found += found
        self.places.append(Place("Added folder", folder, exists, len(found)))
        self.added_folders.append(folder)
        # Watching all of a project would cost a notification for every file that a build writes.
        paths = [each.path for each in found if isinstance(each.path, Path)]
        self.watched |= dict.fromkeys(paths if holds_projects else [folder])

    def finished(self, key: str | None) -> "Discovery":
        self.found = [found.with_key(key) if key else found for found in dict.fromkeys(self.found)]
        return self

    def search_path(self, path: Path) -> None:
        """Add a file, or whatever a folder holds, going by content alone."""
        before = len(self.found), len(self.problems)
        is_folder = os.path.isdir(path)
        for file in self._walk(path) if is_folder else [path]:
            try:
                file.stat()
                if file.is_file() and (reader := registry.recognise(file)):
                    companions = [] if is_folder else reader.companions(file)
                    self.found += [Found(each, reader) for each in (file, *companions)]
            except OSError as error:
                self.problems.append(unreadable(file, error))
        if before == (len(self.found), len(self.problems)):
            self.problems.append(Problem(display_path(path), None, _empty_reason(path, is_folder)))

    def add_url(self, text: str) -> None:
        """Add a server, without contacting it yet."""
        scheme, readers = scheme_of(text.strip()), registry.by_scheme()
        try:
            if scheme not in readers:
                kinds = ", ".join(f"{known}://" for known in readers)
                raise Invalid(f"not a URL of a kind we can read ({kinds})")
            self.found.append(Found(Url.parse(text), readers[scheme]))
        except Invalid as error:
            self.problems.append(Problem(f"{scheme}://…" if scheme else "the address", None, f"is {error}"))

    def _hidden(self, root: Path) -> bool:
        """Whether a folder above `root` keeps us from seeing it."""
        try:
            root.stat()
        except OSError as error:
            return isinstance(error, PermissionError)
        return True

    def _walk_root(self, root: Path, enters: Callable[[Path], bool]) -> Iterator[Path]:
        """A project's folder may be a link to another disk. Deeper links can lead anywhere."""
        if os.path.isfile(root):
            yield root
            return
        links: list[Path] = []

        def noting_links(folder: Path) -> bool:
            entered = enters(folder)
            if entered and folder.parent == root and os.path.islink(folder):
                links.append(folder)
            return entered

        yield from self._walk(root, noting_links)
        walked = [Path(os.path.realpath(root))]
        for link in sorted(links):
            real = Path(os.path.realpath(link))
            if not any(real.is_relative_to(each) or each.is_relative_to(real) for each in walked):
                walked.append(real)
                yield from self._walk(link, enters)

    def _walk(self, root: Path, enters: Callable[[Path], bool] = lambda _: True) -> Iterator[Path]:
        def report(error: OSError) -> None:
            self.problems.append(unreadable(Path(error.filename), error))

        for folder, folders, names in os.walk(root, onerror=report):
            inside = Path(folder).joinpath
            folders[:] = sorted(
                name for name in folders if enters(inside(name)) and name not in _NEVER_SEARCHED
            )
            yield from map(inside, sorted(names))


def sources_in_added_folder(path: Path, archive: Path) -> list[Found]:
    """What to read because of this file. The archive is never opened, since that would drop our locks."""
    named = dict.fromkeys(source for reader in registry.readers() for source in reader.affected_by(path))
    found = []
    for source in named:
        with suppress(OSError):
            ours = os.path.realpath(source).startswith(os.path.realpath(archive))
            if not ours and source.is_file() and (reader := registry.recognise(source)):
                found.append(Found(source, reader))
    return found


def _unread_files(reader: Reader, others: Iterable[Path], read: list[Path]) -> list[Problem]:
    """If an agent has gone on writing sessions in a new kind of file, those are well newer than all that we
    read.
    """
    with suppress(OSError, ValueError):
        likely = (path for path in others if _SESSION_FILE.search(path.name) and not reader.affected_by(path))
        time, newest = max(
            (s.st_mtime, path)
            for path in likely
            if (s := path.stat()).st_size and not reader.passes_over(path)
        )
        if time > max((path.stat().st_mtime + _DAY_SECONDS for path in read), default=0):
            message = f"looks like a session of {reader.label}’s, but is a kind of file that is not read"
            return [Problem(display_path(newest), None, message)]
    return []


def _is_special(path: Path) -> bool:
    """A pipe or a device, which could keep a reader waiting for ever."""
    return os.path.exists(path) and not os.path.isfile(path)


def _empty_reason(path: Path, is_folder: bool) -> str:
    if not is_folder and _is_special(path):
        return "is a pipe or a device. Save its content to a file, and import that"
    if not is_folder and os.path.isfile(path) and not os.path.getsize(path):
        return "is empty"
    if not is_folder and (hint := _unrecognised_reason(path)):
        return hint
    what = "holds no session files" if is_folder else "is not a session file"
    return f"{what} of a kind we can read ({', '.join(reader.label for reader in registry.readers())})"


def _unrecognised_reason(path: Path) -> str | None:
    """Names the cause where a file is damaged, or an editor or a formatter has changed its layout."""
    try:
        start = documents.head(path)
        if start.startswith(sqlite.HEADER):
            with sqlite.opened(path) as connection:
                tables = one_line(", ".join(sqlite.columns(connection)), 200)
            return f"is a database of a kind we cannot read (its tables: {tables or 'none'})"
        if start.startswith(zstandard.FRAME_HEADER):
            zstandard.ZstdDecompressor().decompressobj().decompress(start[:4096])
    except (SourceError, zstandard.ZstdError) as error:
        return str(error) if isinstance(error, SourceError) else f"is a damaged compressed file ({error})"
    except OSError:
        return None
    if b"}\r{" in start and b"\n" not in start:
        return "has records separated by CR alone. Save it with LF or CRLF line ends"
    if re.match(rb"\s*\[\s*\{", start):
        return "is a JSON array of a kind we cannot read. If it was a log, `jq -c '.[]'` makes it one again"
    if re.match(rb'\s*\{\r?\n\s+"', start) and re.search(rb"\n\}\s*\n\{", start):
        return "holds JSON records that span several lines. `jq -c .` puts each on one line again"
    if path.suffix == ".json" and start.lstrip().startswith((b"{", b"[")):
        try:
            documents.read_json(path)
        except (OSError, SourceError) as error:
            return str(error)
    return None


def discover(paths: Iterable[Path | str] = (), home: Home | None = None, key: str | None = None) -> Discovery:
    """Search `paths` only while this process has no archive open. A string among them is a URL.

    A folder may hold the archive, and closing a file drops every POSIX lock that the process has on it.
    """
    discovery = Discovery()
    if home is not None:
        discovery.search_home(home)
    for path in paths:
        if isinstance(path, str):
            discovery.add_url(path)
        else:
            discovery.search_path(Path(os.path.abspath(path)))
    return discovery.finished(key)


def unreadable(path: Path | Url, error: OSError) -> Problem:
    return Problem(display_path(path), None, f"cannot be read: {error.strerror or error}")


class Survey(NamedTuple):
    """Where we look and what is there, and what could not be understood."""

    places: list[Place]
    problems: list[Problem]


def discover_own(archive: Path, key: str | None = None) -> Discovery:
    discovery = Discovery()
    discovery.search_home(Home.current())
    try:
        homes, folders, hosts = _paths(HOMES), _paths(FOLDERS), saved()
    except Invalid as error:  # bad settings must not keep the usual places from being read
        discovery.problems.append(Problem("Settings", None, str(error)))
        homes, folders, hosts = [], [], []
    for home in homes:
        discovery.search_added_home(home)
    for folder in folders:
        discovery.search_added_folder(folder, archive)
    for host in hosts:
        discovery.search_host(host, archive)
    return discovery.finished(key)


def survey(archive: Archive) -> Survey:
    discovery = discover_own(archive.path)
    with archive.reading():
        return Survey(discovery.places, discovery.problems + checks.all_notices() + sources.problems())


def _paths(key: str) -> list[Path]:
    return [Path(os.path.abspath(os.path.expanduser(text))) for text in settings.texts(key) if text.strip()]
