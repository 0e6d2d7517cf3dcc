"""Transcripts to import, and a way to compare archives."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import msgspec

from session_browser.api import Store
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import run_import
from session_browser.readers.contract import Home
from session_browser.store import edits, maintenance, messages, sessions, sql

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def turn(number, *, session="one", prompt=None, reply="Done.", cwd="/work/shop"):
    """The four lines of a Claude Code turn that creates a file."""
    path, call = f"{cwd}/file{number}.txt", f"call-{number}"
    written = {"file_path": path, "content": f"{number}\n"}
    created = {"type": "create", "filePath": path, "content": f"{number}\n"}
    steps = [
        ("user", prompt or f"Prompt {number}", {}),
        ("assistant", [{"type": "tool_use", "id": call, "name": "Write", "input": written}], {}),
        ("user", [{"type": "tool_result", "tool_use_id": call, "content": "ok"}], {"toolUseResult": created}),
        ("assistant", [{"type": "text", "text": reply}], {}),
    ]
    lines = []
    for index, (role, content, more) in enumerate(steps, start=4 * number):
        record = {
            "type": role,
            "uuid": f"{session}-{index}",
            "parentUuid": f"{session}-{index - 1}" if index > 4 else None,
            "sessionId": session,
            "cwd": cwd,
            "timestamp": f"2026-01-01T{index // 3600:02}:{index // 60 % 60:02}:{index % 60:02}Z",
            "message": {"role": role, "content": content},
        }
        lines.append(json.dumps(record | more).encode() + b"\n")
    return lines


def turns(*numbers, **details):
    return b"".join(line for number in numbers for line in turn(number, **details))


def long_log(path, count=400):
    """A transcript that takes several commits to import."""
    return write(path, turns(*range(1, count + 1), reply="x" * 16_000))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    earlier = path.stat().st_mtime_ns if path.exists() else 0
    path.write_bytes(data)
    if path.stat().st_mtime_ns <= earlier:  # the file system's clock is coarse
        os.utime(path, ns=(earlier + 10**6,) * 2)
    return path


def copy_home(name, folder):
    return Path(shutil.copytree(FIXTURES / name / "home", folder / "home"))


def take_in(archive, *paths, home=None, **hooks):
    archive.close()
    return run_import(archive, discover(paths, home and Home(home)), **hooks)


def with_store(archive, act):
    """Awaits `act(store)` on the public store of the same file."""

    async def run():
        async with Store(archive.path) as store:
            return await act(store)

    return asyncio.run(run())


def turns_of(archive, name="one"):
    with archive.reading():
        return messages.turns(sessions.resolve(name))


def session_of(archive, name="one"):
    with archive.reading():
        return sessions.resolve(name)


def contents(archive):
    """All that an archive says of its sessions, without the row ids that depend on the order of import."""
    with archive.reading():
        assert maintenance.find_damage() == []
        return {session.uid: _session(session) for session in sessions.listing(everything=True)}


def _session(session):
    facts = {
        name: value
        for name, value in session.__data__.items()
        if name not in ("id", "file_id", "unread", "rewrites")
    }
    return facts | {
        "parent_id": sessions.uid_of(session.parent_id),
        "usage": sessions.usage(session),
        "order": [(entry.kind, entry.size) for entry in messages.outline(session)],
        "preamble": _messages(session, None),
        "each turn": [_turn(session, turn) for turn in messages.turns(session)],
    }


def _turn(session, turn):
    return {
        "facts": (turn.number, turn.key, turn.time, turn.title, turn.copied, turn.abandoned, turn.vanished),
        "counts in": sql.scalar("SELECT key FROM turn WHERE id = ?", turn.parent_turn_id),
        "messages": _messages(session, turn.id),
        "edits": edits.changes(edits.of_turns(session, [turn.id])),
    }


def _messages(session, turn_id):
    found = messages.of_turn(session, turn_id)
    return [(m.key, m.role, m.kind, m.time, m.child, msgspec.to_builtins(m.parts)) for m in found]
