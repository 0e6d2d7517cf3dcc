"""The `hook` command. It never opens the archive, and `__main__` handles `hook event` without the parser."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, Argument, command
from session_browser.locations import archive_path

if TYPE_CHECKING:
    from session_browser.recorder.install import Status


@command(
    "hook",
    "Set up the recorder, which makes shell commands' edits revertible.",
    Argument(
        "action",
        choices=("install", "uninstall", "status", "event"),
        help="event is what the agent calls, with JSON as input",
    ),
    Argument("agent", metavar="AGENT", help="its name, as `list` shows it"),
    JSON,
)
def hook(options: Namespace) -> int:
    from session_browser.recorder import install

    agent, archive, home = options.agent, archive_path(options.db), Path.home()
    changed = False
    if options.action == "install":
        changed = install.install(agent, archive, home, os.environ)
    elif options.action == "uninstall":
        changed = install.uninstall(agent, home, os.environ)
    status = install.status(agent, archive, home, os.environ)
    if status.installed and status.disabled:
        output.warn(f"{status.label} runs no hooks because of the setting {status.switch}.")
    if options.json:
        output.emit_json(status._asdict())
    else:
        output.say(_describe(status, changed))
    return output.DONE


def _describe(status: Status, changed: bool) -> str:
    if not status.installed:
        if changed:
            return f"Removed the recorder from {status.settings}. What it recorded stays."
        return f"The recorder is not installed for {status.label} (looked in {status.settings})."
    if not status.current:
        return (
            f"The recorder in {status.settings} is incomplete, or is for another installation or archive.\n"
            f"To renew it: session-browser hook install {status.agent}"
        )
    state = "Added the recorder to" if changed else "The recorder is installed in"
    restart = f"\nIt records {status.label} sessions that start from now on." if changed else ""
    advice = f"\n{status.advice}" if status.advice else ""
    silent = (
        ""
        if changed or status.has_fired
        else f"\n{status.label} has never called it, so nothing is recorded yet."
    )
    return f"{state} {status.settings}.\nSnapshots are kept in {status.storage}.{restart}{silent}{advice}"
