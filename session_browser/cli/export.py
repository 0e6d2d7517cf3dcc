"""The `diff` and `export` commands."""

import io
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from session_browser.cli import output
from session_browser.cli.options import session_filter
from session_browser.domain.errors import Invalid
from session_browser.domain.text import count
from session_browser.export.formats import FORMATS, Report, export, export_to_file, export_to_folder
from session_browser.export.job import Choices, Detail, Progress, parse_turns
from session_browser.export.masking.mask import CAVEAT, summary
from session_browser.export.patch import patch_of
from session_browser.revert.request import select_paths
from session_browser.store import edits, messages, sessions
from session_browser.store.archive import Archive

_MOST_FINDINGS = 20


def run_diff(archive: Archive, options: Namespace) -> int:
    with archive.reading():
        session = sessions.resolve(options.session)
        turn_ids = [messages.turn(session, options.turn).id] if options.turn else None
        loaded = select_paths(edits.load(edits.of_turns(session, turn_ids)), options.path, session)
    patch, warnings = patch_of([edit.change for edit in loaded])
    output.emit_bytes(patch)
    for warning in warnings:
        output.warn(warning)
    return output.DONE


def run_export(archive: Archive, options: Namespace) -> int:
    many = options.listed or len(options.sessions) > 1
    try:
        choices = _choices(options, many)
    except Invalid as error:
        output.note(f"error: {error}")
        return output.USAGE
    if options.format == "cognee":
        _to_redis(archive, options)
        return output.DONE
    if many:
        _to_folder(archive, options, choices)
    else:
        _tell(_one(archive, options, choices), options.format)
    if choices.masked and FORMATS[options.format].masks:
        output.note(CAVEAT)
    return output.DONE


def _choices(options: Namespace, many: bool) -> Choices:
    if options.listed == bool(options.sessions):
        raise Invalid("Name one or more sessions, or give --listed.")
    if not options.listed and (options.all or options.agent or options.workspace):
        raise Invalid("--all, --agent and --workspace go with --listed.")
    if options.format == "cognee" and (many or options.turns is not None or options.without):
        raise Invalid("--format cognee takes one whole session.")
    if many and (options.output in (None, "-") or options.turns is not None):
        raise Invalid("Many sessions need -o FOLDER, and take no --turns.")
    without = frozenset(map(Detail, options.without))
    if without and (fixed := without - FORMATS[options.format].optional):
        raise Invalid(f"--format {options.format} does not go with --without {min(fixed)}.")
    turns = None if options.turns is None else parse_turns(options.turns)
    return Choices(not options.no_redact, turns, without)


def _one(archive: Archive, options: Namespace, choices: Choices) -> Report:
    asked = (archive, options.sessions[0], options.format)
    if options.output not in (None, "-"):
        with _showing(Progress()) as progress:
            return export_to_file(*asked, Path(os.path.expanduser(options.output)), choices, progress)
    if not sys.stdout.isatty():
        return export(*asked, sys.stdout.buffer, choices)
    report = export(*asked, held := io.BytesIO(), choices)
    output.emit_bytes(held.getvalue())
    return report


def _to_folder(archive: Archive, options: Namespace, choices: Choices) -> None:
    with archive.reading():
        found = [sessions.resolve(name) for name in options.sessions] or sessions.listing(
            session_filter(options), everything=options.all
        )
    uids, folder = list(dict.fromkeys(s.uid for s in found)), Path(os.path.expanduser(options.output))
    progress = Progress(len(uids))
    for path, report in export_to_folder(archive, uids, options.format, folder, choices, progress):
        output.say(str(path))
        _tell(report, options.format)
    output.note(f"Exported {count(progress.finished, 'session')}.")


def _to_redis(archive: Archive, options: Namespace) -> None:
    from session_browser.export.cognee import export_to_redis  # redis-py is slow to load

    result = export_to_redis(archive, options.sessions[0], options.output)
    output.say("\n  ".join([result.summary, *result.keys]))
    for warning in result.warnings:
        output.warn(warning)
    if not options.no_redact:
        output.warn("What is written to Redis is not masked, since it is merged with the server's own copy.")


def _tell(report: Report, format_name: str) -> None:
    for warning in report.warnings:
        output.warn(warning)
    if findings := report.findings:
        lead = "Masked" if FORMATS[format_name].masks else "Not masked:"
        more = [f"and {len(findings) - _MOST_FINDINGS:,} more"] * (len(findings) > _MOST_FINDINGS)
        output.note("\n  ".join([f"{lead} {summary(findings)}", *map(str, findings[:_MOST_FINDINGS]), *more]))


@contextmanager
def _showing(progress: Progress) -> Iterator[Progress]:
    """Keeps a percentage on the terminal while a long export runs."""
    over = threading.Event()

    def show() -> None:
        while sys.stderr.isatty() and not over.wait(0.5):
            print(f"Exporting… {progress.fraction:4.0%}", end="\r", file=sys.stderr, flush=True)
        if sys.stderr.isatty():
            print(" " * 16, end="\r", file=sys.stderr, flush=True)

    (thread := threading.Thread(target=show)).start()
    try:
        yield progress
    finally:
        over.set()
        thread.join()
