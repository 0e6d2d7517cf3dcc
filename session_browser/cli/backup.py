"""The `backup` command."""

from argparse import Namespace
from pathlib import Path

from session_browser.cli import output
from session_browser.store.archive import Archive, back_up


def run(archive: Archive, options: Namespace) -> int:
    back_up(archive, Path(options.file))
    output.say(f"Copied the archive to {options.file}. Open that with --db.")
    return output.DONE
