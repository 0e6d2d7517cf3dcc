"""Parses the command line, runs one command, and turns its failures into a message and an exit code."""

import argparse
import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from session_browser import __version__
from session_browser.cli import (
    blame,
    erasing,
    export,
    hooks,
    imports,
    maintenance,
    output,
    revert,
    review,
    search,
    serve,
    sessions,
    usage,
)
from session_browser.cli.command import Argument, OneOf, positive_number
from session_browser.domain.errors import Refused, SessionBrowserError, WorkspaceMissing

PROGRAM = "session-browser"
COMMANDS = (
    imports.import_sessions,
    sessions.list_sessions,
    sessions.show,
    export.diff,
    export.export,
    search.search,
    usage.usage,
    revert.revert,
    revert.undo,
    revert.history,
    revert.reapply,
    revert.stage,
    revert.commit,
    review.changes,
    review.trace,
    review.comment,
    review.mcp,
    blame.blame,
    hooks.hook,
    erasing.delete,
    erasing.erase,
    erasing.purge,
    serve.serve,
    maintenance.doctor,
    maintenance.backup,
)
DB = Argument(
    "--db", metavar="PATH", help="the archive (default: $SESSION_BROWSER_DB, else your user data folder)"
)
WINDOW_ARGUMENTS = (
    Argument("--demo", action="store_true", help="open a sample session in a temporary folder"),
    Argument("--open", metavar="SESSION", help="start on this session"),
    Argument("--turn", metavar="N", type=positive_number, help="and on this turn of it"),
    Argument("--screenshot", metavar="FILE", help="save the window as a PNG and quit; needs no display"),
)


def parse(arguments: list[str]) -> Namespace:
    """The result's `command` is the `Command` to run, or None for the window. Wrong usage exits with 2."""
    parser = _build_parser()
    options, unknown = parser.parse_known_args(arguments)
    if options.command is not None and options.command.takes_rest:
        setattr(options, options.command.takes_rest, getattr(options, options.command.takes_rest) + unknown)
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if mistake := _usage_mistake(options):
        parser.error(mistake)
    return options


def run(options: Namespace) -> int:
    _prepare_streams()
    try:
        code: int = options.command.handler(options)
        sys.stdout.flush()
    except WorkspaceMissing as error:
        output.note(f"error: {error} Say where it is now with --workspace DIR.")
        for folder in error.likely:
            output.note(f"  It may be {folder}")
        if error.machine:
            output.note("To take a turn back there, give the patch from `diff --turn N` to `git apply -R`.")
        return output.FAILED
    except SessionBrowserError as error:
        output.note(f"error: {error}")
        return output.REFUSED if isinstance(error, Refused) else output.FAILED
    except OSError as error:
        _flush_or_discard_output()
        if not isinstance(error, BrokenPipeError):
            output.note(f"error: {error.filename or 'cannot write the result'}: {error.strerror or error}")
        return output.FAILED
    except KeyboardInterrupt:
        output.note("Interrupted.")
        return output.FAILED
    return code


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog=PROGRAM,
        description="See what a coding agent did, and take back one turn. With no command, opens the window.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    _add_arguments(parser, (DB, *WINDOW_ARGUMENTS))
    parser.set_defaults(command=None)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        subparser.set_defaults(command=command)
        # With a default, this would overwrite a --db given before the command's name.
        subparser.add_argument(*DB.names, default=argparse.SUPPRESS, **DB.settings)
        _add_arguments(subparser, command.arguments)
    return parser


def _add_arguments(parser: ArgumentParser, arguments: Iterable[Argument | OneOf]) -> None:
    for argument in arguments:
        if isinstance(argument, OneOf):
            group = parser.add_mutually_exclusive_group(required=argument.required)
            for choice in argument.arguments:
                group.add_argument(*choice.names, **choice.settings)
        else:
            parser.add_argument(*argument.names, **argument.settings)


def _usage_mistake(options: Namespace) -> str | None:
    if options.command is None:
        if options.turn and not (options.open or options.demo):
            return "--turn needs --open or --demo"
        return None
    if options.demo or options.open or options.screenshot:
        return "--demo, --open and --screenshot are for the window, and take no command"
    return options.command.check(options) if options.command.check else None


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", closefd=False))
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
            if sys.platform == "win32":  # where a pipe or a file would get the old code page
                stream.reconfigure(encoding="utf-8", errors="replace")


def _flush_or_discard_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        output.silence(sys.stdout)
