"""Builds sessions from records, and moves them in and out of archives."""

import io
from pathlib import Path

from session_browser.domain.changes import ABSENT, Change, Kind, Side
from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import Batch, EditRecord, MessageRecord, SessionRecord, TurnRecord
from session_browser.export.formats import export
from session_browser.export.job import Choices
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import run_import
from session_browser.readers.contract import Home
from session_browser.store import mirror, sources
from session_browser.store.packing import pack_batch

FIXTURES = Path(__file__).parent.parent / "fixtures"
RECORDINGS = sorted(home.parent.name for home in FIXTURES.glob("*/home"))


def changed(path, before, after, **more):
    kind = Kind.CREATE if before is None else Kind.DELETE if after is None else Kind.EDIT
    sides = [side if isinstance(side, Side) else Side.of(side) for side in (before, after)]
    return Change(path, kind, *sides, **more)


def renamed(old, new, before=ABSENT, after=ABSENT):
    return Change(new, Kind.RENAME, Side.of(before), Side.of(after), original_path=old)


def store(archive, *records, source="/agent/log.jsonl"):
    batches = {}
    for record in records:
        batches.setdefault(record.session, Batch()).add(record)
    with archive.writing():
        file_id = sources.save(Path(source), "codex", 1, "read", None)
        for name, batch in batches.items():
            mirror.write("codex", name, pack_batch(batch), file_id)


def one_turn(archive, prompt="Go", parts=(), changes=(), **turn):
    """Stores the session "s"."""
    store(
        archive,
        SessionRecord("s", workspace="/project"),
        TurnRecord("s", "t", **turn),
        MessageRecord("s", "p", "t", "user", MessageKind.PROMPT, [Text(prompt)]),
        *(MessageRecord("s", f"m{n}", "t", "assistant", MessageKind.TEXT, [p]) for n, p in enumerate(parts)),
        *(EditRecord("s", "t", f"c{n}", change) for n, change in enumerate(changes)),
    )


def exported(archive, kind, name="s", masked=False, **choices):
    out = io.BytesIO()
    export(archive, name, kind, out, Choices(masked, **choices))
    return out.getvalue()


def import_bytes(archive, path, data):
    path.write_bytes(data)
    return run_import(archive, discover([path]))


def import_recording(archive, name):
    home = FIXTURES / name / "home"
    usual = discover(home=Home(home))
    return run_import(archive, usual if usual.found else discover([home])).sessions
