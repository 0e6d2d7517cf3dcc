"""How a command is declared: `@command(name, summary, *arguments)` above the function that runs it.

`--help` loads every command's module, so those import nothing slow until their handler runs.
"""

from __future__ import annotations

import argparse
import functools
import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from session_browser.cli import output
from session_browser.locations import archive_path

if TYPE_CHECKING:
    from session_browser.store.archive import Archive

Handler = Callable[[Namespace], int]

_MAX_NUMBER = 2**31 - 1
_MAX_PORT = 65535


class Argument:
    """Takes what `ArgumentParser.add_argument` takes."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names = names
        self.settings = settings


class OneOf:
    """Arguments that exclude each other."""

    def __init__(self, *arguments: Argument, required: bool = False) -> None:
        self.arguments = arguments
        self.required = required


class Command(NamedTuple):
    name: str
    summary: str
    arguments: tuple[Argument | OneOf, ...]
    handler: Handler
    check: Callable[[Namespace], str | None] | None  # returns what is wrong with a combination of options
    takes_rest: str  # the list that gets what the parser has left over, which is then no mistake


def command(
    name: str,
    summary: str,
    *arguments: Argument | OneOf,
    check: Callable[[Namespace], str | None] | None = None,
    takes_rest: str = "",
) -> Callable[[Handler], Command]:
    """Turn a handler into a command. It must also be listed in `main.COMMANDS`."""
    return lambda handler: Command(name, summary, arguments, handler, check, takes_rest)


def with_archive(handler: Callable[[Archive, Namespace], int]) -> Handler:
    """Open the archive for a handler, after recovering any revert that was interrupted."""

    @functools.wraps(handler)
    def run(options: Namespace) -> int:
        from session_browser.store.archive import Archive
        from session_browser.store.bodies import noticed_damage

        with Archive(archive_path(options.db)) as archive:
            recover_reverts(archive)
            code = handler(archive, options)
            if noticed_damage(archive.path):
                output.warn(
                    "Damaged text in the archive was skipped. `import` reads it again from its source."
                )
            return code

    return run


def recover_reverts(archive: Archive) -> None:
    from session_browser.revert.recovery import recover

    for report in recover(archive):
        output.note(report)


def folder_of(options: Namespace) -> str | None:
    """`--workspace`, as an absolute path."""
    return os.path.abspath(os.path.expanduser(options.workspace)) if options.workspace else None


def positive_number(text: str) -> int:
    return _whole_number(text, minimum=1)


def natural_number(text: str) -> int:
    return _whole_number(text, minimum=0)


def port_number(text: str) -> int:
    port = natural_number(text)
    if port > _MAX_PORT:
        raise argparse.ArgumentTypeError(f"expected a port up to {_MAX_PORT}, not {text!r}")
    return port


def _whole_number(text: str, minimum: int) -> int:
    if not (text.isascii() and text.isdigit() and minimum <= int(text) <= _MAX_NUMBER):
        raise argparse.ArgumentTypeError(f"expected a whole number from {minimum} up, not {text!r}")
    return int(text)


def _day(text: str) -> date:
    with suppress(ValueError):
        day = date.fromisoformat(text)
        if 1971 <= day.year < 3000:  # what every platform can convert to local time
            return day
    raise argparse.ArgumentTypeError(f"expected a day such as 2026-01-31, not {text!r}")


SESSION_HELP = "our id, the agent's own session id, or a unique prefix of either"
SESSION = Argument("session", metavar="SESSION", help=SESSION_HELP)
JSON = Argument("--json", action="store_true", help="print one JSON value")
PATH = Argument("--path", metavar="P", action="append", default=[], help="only this file or folder")
SINCE = Argument("--since", metavar="DAY", type=_day, help="from this day on, as YYYY-MM-DD")
UNTIL = Argument("--until", metavar="DAY", type=_day, help="up to and including this day")
