"""Other programs' databases, and what the archive makes of them."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import plain_text
from session_browser.store import edits, facts, messages, sessions

WRITER = """
import importlib, sys
connection = importlib.import_module(sys.argv[1]).connect(sys.argv[2], timeout=0, isolation_level=None)
for statement in sys.stdin:
    connection.execute(statement).fetchall()
    print("done", flush=True)
"""


@contextmanager
def running_writer(path, library="sqlite3"):
    """Gives a function that runs a statement in another process, which fails rather than wait for a lock."""
    command = [sys.executable, "-c", WRITER, library, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(statement):
            print(statement, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        run.kill = process.kill
        yield run


def execute(path, statement, *values):
    earlier = path.stat().st_mtime_ns
    with closing(sqlite3.connect(path)) as connection, connection:
        rows = connection.execute(statement, values).fetchall()
    os.utime(path, ns=(max(earlier + 10**6, path.stat().st_mtime_ns),) * 2)  # the clock is coarse
    return rows


def folder_state(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def truth_of(folder):
    return json.loads((folder / "truth.json").read_bytes())


def timeline(archive, name):
    with archive.reading():
        session = sessions.resolve(name)
        turn_ids = [None, *(turn.id for turn in messages.turns(session))]
        return [message for turn_id in turn_ids for message in messages.of_turn(session, turn_id)]


def described(archive, name):
    """A session in the terms of `truth.json`."""
    shown = timeline(archive, name)
    with archive.reading():
        session = sessions.resolve(name)
        numbers = {turn.id: turn.number for turn in messages.turns(session)}
        usage, summary = sessions.usage(session), facts.get(session.id, Fact.SUMMARY) or {}
        spoken = [message.key for message in shown if message.kind not in ("notice", "unrecognised")]
        return {
            "id": session.source_id,
            "title": session.source_title,
            "user": session.user,
            "prompts": [plain_text(message.parts) for message in shown if message.kind == "prompt"],
            "turns": session.turns,
            "messages": session.messages,
            "edits": [
                {
                    "turn": numbers[edit.turn_id],
                    "path": edit.path,
                    "kind": edit.kind,
                    "fidelity": edit.fidelity,
                }
                | ({"original_path": edit.original_path} if edit.original_path else {})
                for edit in edits.of_turns(session)
            ],
            "summary": summary.get("text"),
            "summary_covers_messages": summary.get("boundary") and spoken.index(summary["boundary"]) + 1,
            "usage": usage and {"input_tokens": usage.input, "output_tokens": usage.output},
        }


def assert_as_true(archive, truth):
    for expected in truth["sessions"]:
        found = described(archive, expected["id"])
        assert {name: found[name] for name in expected} == expected, found
