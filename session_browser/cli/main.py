"""Runs one command, and turns its failures into a message and an exit code."""

import importlib
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.domain.errors import Refused, SessionBrowserError, WorkspaceMissing
from session_browser.locations import archive_path

if TYPE_CHECKING:
    from session_browser.store.archive import Archive

_Command = Callable[["Archive", Namespace], int]
# Each is imported only when it runs.
_COMMANDS = {
    "import": "importing:run",
    "list": "sessions:run_list",
    "show": "sessions:run_show",
    "usage": "usage:run",
    "search": "searching:run",
    "diff": "exporting:run_diff",
    "export": "exporting:run_export",
    "revert": "reverting:run_revert",
    "undo": "reverting:run_undo",
    "history": "reverting:run_history",
    "backup": "backup:run",
    "blame": "blame:run",
    "doctor": "doctor:run",
    "serve": "serving:run",
}


def run(options: Namespace) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", closefd=False))
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
            if sys.platform == "win32":  # where a pipe or a file would get the old code page
                stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        code = _dispatch(options)
        sys.stdout.flush()
    except WorkspaceMissing as error:
        output.note(f"error: {error} Say where it is now with --workspace DIR.")
        return output.FAILED
    except SessionBrowserError as error:
        output.note(f"error: {error}")
        return output.REFUSED if isinstance(error, Refused) else output.FAILED
    except OSError as error:
        _drop_output()
        if not isinstance(error, BrokenPipeError):
            output.note(f"error: {error.filename or 'cannot write the result'}: {error.strerror or error}")
        return output.FAILED
    except KeyboardInterrupt:
        output.note("Interrupted.")
        return output.FAILED
    return code


def _dispatch(options: Namespace) -> int:
    if options.command == "hook":
        from session_browser.cli import hooks

        return hooks.run(options)
    from session_browser.revert.apply import recover
    from session_browser.store.archive import Archive

    module, name = _COMMANDS[options.command].split(":")

    command: _Command = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    with Archive(archive_path(options.db)) as archive:
        try:
            for report in recover(archive):
                output.note(report)
        except SessionBrowserError:
            if options.command != "doctor":  # whose job is to describe a bad archive
                raise
        return command(archive, options)


def _drop_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        output.silence(sys.stdout)
