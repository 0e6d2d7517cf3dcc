"""The export formats, and the two ways to ask for one."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, NamedTuple

from session_browser.domain.errors import Invalid
from session_browser.export import destination
from session_browser.store import sessions
from session_browser.store.archive import Archive
from session_browser.store.models import Session

Writer = Callable[[Session, BinaryIO], list[str]]


class Format(NamedTuple):
    label: str
    suffix: str
    module: str  # has a `write` that is a Writer; named, not imported, as some take 100 ms to load


FORMATS: dict[str, Format] = {
    "md": Format("Markdown", ".md", "markdown"),
    "html": Format("HTML", ".html", "page"),
    "json": Format("JSON", ".json", "own_json"),
    "patch": Format("Patch", ".patch", "patch"),
}


def export(archive: Archive, session_name: str, format: str, out: BinaryIO) -> list[str]:  # noqa: A002
    """Write the session to `out`, whose own errors pass through. Gives warnings for a person."""
    write = _writer(format)
    with archive.reading():
        return write(sessions.resolve(session_name), out)


def export_to_file(archive: Archive, session_name: str, format: str, path: Path) -> list[str]:  # noqa: A002
    """As `export`, but the file appears whole or not at all. Raises Refused or WriteFailed."""
    write = _writer(format)
    with archive.reading():
        session = sessions.resolve(session_name)
        with destination.opened(path, archive.path) as out:
            return write(session, out)


def _writer(name: str) -> Writer:
    if name not in FORMATS:
        raise Invalid(f"“{name}” is not an export format. Choose one of {', '.join(FORMATS)}.")
    write: Writer = import_module(f"{__package__}.{FORMATS[name].module}").write
    return write
