"""`hook install`, `hook uninstall` and `hook status`. None of them opens the archive."""

import os
from argparse import Namespace
from pathlib import Path

from session_browser.cli import output
from session_browser.locations import archive_path
from session_browser.recorder import install


def run(options: Namespace) -> int:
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


def _describe(status: install.Status, changed: bool) -> str:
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
    return f"{state} {status.settings}.\nSnapshots are kept in {status.storage}.{restart}{advice}"
