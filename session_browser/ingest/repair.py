"""Repairs a damaged archive: salvages what it can, and reads the rest again from the sources."""

from pathlib import Path

from session_browser.domain.text import count
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import run_import
from session_browser.store import salvage, sources
from session_browser.store.archive import Archive


def repair_and_import(path: Path) -> str:
    """Says what was done."""
    result = salvage.repair(path)
    with Archive(path) as archive:
        with archive.reading():
            files = [file for file in sources.known() if file.is_file()]
        if files:
            run_import(archive, discover(files))
    lost = f" Parts of these tables could not be read: {', '.join(result.damaged_tables)}." * bool(
        result.damaged_tables
    )
    return (
        f"Saved {count(result.sessions, 'session')} into a new archive, and read "
        f"{count(len(files), 'source')} again.{lost} The old file is kept as {result.old_file}."
    )
