"""The `diff` and `export` commands."""

import io
import os
import sys
from argparse import Namespace
from pathlib import Path

from session_browser.cli import output
from session_browser.export.formats import export, export_to_file
from session_browser.export.patch import patch_of
from session_browser.revert.scope import select_paths
from session_browser.store import edits, messages, sessions
from session_browser.store.archive import Archive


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
    if options.format == "cognee":
        from session_browser.export.to_redis import export_to_redis  # redis-py is slow to load

        result = export_to_redis(archive, options.session, options.output)
        output.say("\n  ".join([result.summary, *result.keys]))
        warnings = result.warnings
    elif options.output not in (None, "-"):
        target = Path(os.path.expanduser(options.output))
        warnings = export_to_file(archive, options.session, options.format, target)
    elif sys.stdout.isatty():
        warnings = export(archive, options.session, options.format, held := io.BytesIO())
        output.emit_bytes(held.getvalue())
    else:
        warnings = export(archive, options.session, options.format, sys.stdout.buffer)
    if not options.no_redact:
        warnings.append("Exports are not masked: check this one for secrets before sharing it.")
    for warning in warnings:
        output.warn(warning)
    return output.DONE
