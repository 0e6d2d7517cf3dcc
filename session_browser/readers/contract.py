"""What every reader provides. A reader knows one agent's files and never writes."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from session_browser.domain.records import Record
from session_browser.domain.urls import Url
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json

CUT_SHORT = "the last line is cut short"  # starts the message of a problem that a later append can resolve
_STILL_WRITING_SECONDS = 10
_MAX_EMPTY_SESSION_BYTES = 2**14


def recently_written(path: Path) -> bool:
    """Whether a half-written end is more likely work in progress than damage."""
    return abs(time.time() - path.stat().st_mtime) <= _STILL_WRITING_SECONDS


@dataclass(frozen=True)
class Home:
    """A home folder to look in. The environment's overrides apply only to the user's own."""

    path: Path
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def current(cls) -> "Home":
        return cls(Path.home(), os.environ)

    def folder(self, variable: str, default: str) -> Path:
        override = self.environment.get(variable)
        return Path(os.path.expanduser(override)) if override else self.path / default

    def data_folders(self, name: str) -> list[Path]:
        return self._application_folders(self.folder("XDG_DATA_HOME", ".local/share"), name)

    def config_folders(self, name: str) -> list[Path]:
        return self._application_folders(self.folder("XDG_CONFIG_HOME", ".config"), name)

    def _application_folders(self, on_linux: Path, name: str) -> list[Path]:
        """This system's folder, then other systems' if they exist: a home may be from another machine."""
        places = {
            "linux": on_linux / name,
            "darwin": self.path / "Library/Application Support" / name,
            "win32": self.folder("APPDATA", "AppData/Roaming") / name,
        }
        own = places.get(sys.platform, places["linux"])
        return list(dict.fromkeys([own, *filter(os.path.isdir, places.values())]))


class Reader(ABC):
    agent: str  # the name on the command line
    label: str  # the name shown to people
    version: int  # increase it to have existing files imported again
    tools = ToolTable({})  # what the agent's tools do; every `ToolCall` gets its action and effects from it
    schemes: tuple[str, ...] = ()  # of the URLs that `read_url` takes
    secret_files: tuple[str, ...] = ()  # names of the agent's files that must never be opened
    hides_forks = False  # a fork may reuse its original's turn keys without naming the original
    tried = ""  # the newest version of the agent whose files were tried
    tables = ""  # the tables of its database that are read or known to add nothing, separated by spaces

    @abstractmethod
    def roots(self, home: Home) -> list[Path]:
        """The folders or files in which this agent keeps sessions, whether or not they exist."""

    def enters(self, root: Path, folder: Path) -> bool:
        """Whether a folder under a root can hold sessions. Agents keep large caches beside them."""
        return True

    def watched(self, root: Path) -> list[Path]:
        """What to watch, with all that is under it, to notice a change in this root."""
        return [root, root.with_name(f"{root.name}-wal")] if root.suffix else [root]

    @abstractmethod
    def wants(self, path: Path) -> bool:
        """Whether a file under one of the roots is worth reading, judged by its path alone."""

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether a file is this agent's, judged by its content alone."""

    def recognises_document(self, document: Json) -> bool:
        """Asked if no reader knew a JSON document by its start, as after its keys were sorted."""
        return False

    def passes_over(self, path: Path) -> bool:
        """Whether a file under one of the roots that is not wanted is known to hold no session."""
        return False

    def is_log(self, path: Path) -> bool:
        """Whether the agent only appends to it, so that a turn there is always whole."""
        return False

    @abstractmethod
    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        """Yield what is new since `cursor`, ending with a `Checkpoint`.

        Reading in steps must store the same as reading at once. Damage is yielded as a `Problem`;
        only a file that cannot be read at all raises (`SourceError` or `OSError`).
        """

    def read_url(self, url: Url) -> Iterator[Record]:
        """As `read`, for all that a server holds. No record or error may quote the URL's secrets."""
        raise NotImplementedError

    def with_key(self, key: str) -> "Reader":
        """A reader that can open this agent's encrypted stores. Without one, `read` raises `KeyNeeded`."""
        return self

    def companions(self, path: Path) -> list[Path]:
        """Other sources of the same session, such as its subagents, for when one file is opened by name."""
        return []

    def affected_by(self, path: Path) -> list[Path]:
        """The sources to look at again when this file under one of the roots has changed."""
        source = path.with_name(path.name.removesuffix("-wal") or path.name)
        return [source] if self.wants(source) else []

    def resume_command(self, session: str) -> list[str] | None:
        """What continues a session in the agent's own client, when run in its workspace."""
        return None

    def is_expected_empty(self, path: Path) -> bool:
        """Whether it is normal for this file to give no session, so that no warning is needed."""
        # Agents leave small files of their own with no conversation: a warm-up, a session never used.
        size = path.stat().st_size
        return size == 0 or (size <= _MAX_EMPTY_SESSION_BYTES and self.recognises(path))

    def fingerprint(self, path: Path) -> str:
        """Changes whenever reading again could give something new."""
        status = path.stat()
        # A half-written line is skipped silently at first, and reported if it is never finished.
        unfinished = status.st_size > 0 and recently_written(path) and not _ends_a_line(path, status.st_size)
        suffix = "+" if unfinished else ""
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}{suffix}"


def _ends_a_line(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        file.seek(size - 1)
        return file.read(1) == b"\n"
