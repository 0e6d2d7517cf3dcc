import json
from pathlib import Path

import pytest

from session_browser.domain.changes import Change, Content, Doubt, Hunk, Kind, Side
from session_browser.domain.messages import (
    Action,
    Attachment,
    Effects,
    MessageKind,
    Reasoning,
    Text,
    Tokens,
    ToolCall,
)
from session_browser.domain.records import (
    EditRecord,
    MessageRecord,
    Relation,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.own_export import OwnExportReader
from session_browser.store import edits, messages, sessions
from session_browser.store.models import Session
from tests.export.building import RECORDINGS, changed, exported, import_bytes, import_recording, store

VERSION_1 = (Path(__file__).parent / "version-1.json").read_bytes().replace(b"\r\n", b"\n")
T = 1_800_000_000_123
CALL = ToolCall("run", "c", {"z": [1.0, 2**70], "a": None}, "", "no", Action.RUN, "ls", Effects.WATCHED, 5)
HUNK = Hunk(None, None, (b"   a\n", b"-caf\xe9\n", b"+b"), vague=(0,))
CHANGES = [
    changed("run.sh", Side.of(b"\0\xff", 0o755), Side.of(b"", 0o644), doubts=(Doubt.MODE,)),
    changed("new", None, Side(Content.TEXT, "é\n".encode())),
    Change("b", Kind.RENAME, hunks=(HUNK,), normalised=True, original_path="a"),
    Change("d", Kind.RENAME, hunks=(), original_path="c"),
    Change("/outside", Kind.EDIT),
]


def store_everything(archive):
    store(
        archive,
        SessionRecord("s", None, "Theirs", "/p", "model", "main", "abc", "old", Relation.FORK, "Mine", True),
        MessageRecord("s", "0", None, "system", MessageKind.NOTICE, [Text("hello []")]),
        TurnRecord("s", "t1", T, copied=True),
        TurnRecord("s", "t2", abandoned=True),
        MessageRecord("s", "1", "t1", "user", MessageKind.PROMPT, [Text("a\0\u2028😀"), Attachment("i")], T),
        MessageRecord("s", "2", "t2", "assistant", MessageKind.THINKING, [Reasoning("hm")]),
        MessageRecord("s", "3", "t1", "assistant", MessageKind.TOOL, [CALL], T + 1, child="sub"),
        *(EditRecord("s", "t1", "3", change, T) for change in CHANGES[:-1]),
        UsageRecord("s", "response", "t1", Tokens(1, 2, 3, 4), "model", T),
        SessionRecord("sub", workspace="/p", parent="s", relation=Relation.SUBAGENT),
        TurnRecord("sub", "t", started_by="3"),
        EditRecord("sub", "t", "x", CHANGES[-1], T + 2),
    )


def keeps(new, old):
    """Whether `new` is `old` with, at most, fields added."""
    if isinstance(old, dict):
        return all(name in new and keeps(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(keeps, new, old))
    return new == old


def test_version_1_is_written_with_every_field_it_always_had(archive):
    store_everything(archive)
    assert keeps(json.loads(exported(archive, "json")), json.loads(VERSION_1))


def test_a_fresh_archive_gets_everything_and_exports_the_same(fresh, tmp_path):
    report = import_bytes(fresh, tmp_path / "any.name", VERSION_1)

    assert (report.added, report.problems) == (2, [])
    assert keeps(json.loads(exported(fresh, "json")), json.loads(VERSION_1))
    with fresh.reading():
        session = sessions.resolve("s")
        first = messages.turn(session, 1)
        assert (session.title, session.archived) == ("Mine", True)
        assert edits.changes(edits.of_turns(session, [first.id])) == CHANGES
        assert messages.of_turn(session, first.id)[-1].parts == [CALL]
        assert sessions.usage(session) == Tokens(1, 2, 3, 4)
        assert sessions.resolve("sub").parent_id == session.id


@pytest.mark.parametrize("recording", RECORDINGS)
def test_recorded_sessions_survive_the_trip_and_change_nothing_at_home(archive, fresh, tmp_path, recording):
    names = import_recording(archive, recording)
    assert names
    for name in names:
        data = exported(archive, "json", name)
        import_bytes(fresh, tmp_path / name, data)
        at_home = import_bytes(archive, tmp_path / name, data)

        assert (at_home.added, at_home.updated, at_home.problems) == (0, 0, [])
        assert exported(fresh, "json", name) == data
        assert exported(fresh, "md", name) == exported(archive, "md", name)


def test_the_receivers_own_title_and_archiving_stand(archive, tmp_path):
    store_everything(archive)
    import_bytes(archive, tmp_path / "earlier", VERSION_1)
    with archive.writing():
        Session.update(custom_title="Better", archived=False).execute()

    assert import_bytes(archive, tmp_path / "x", VERSION_1).updated == 0
    with archive.reading():
        assert (sessions.resolve("s").title, sessions.resolve("s").archived) == ("Better", False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("order", ["sorted", "reversed"])
def test_a_reformatted_export_is_still_read(fresh, tmp_path, encoding, order):
    turned = dict(reversed(json.loads(VERSION_1).items()))
    text = json.dumps(turned, indent=4, sort_keys=order == "sorted").replace("\n", "\r\n")
    import_bytes(fresh, tmp_path / "x.txt", text.encode(encoding))
    assert keeps(json.loads(exported(fresh, "json")), turned)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"format": "session-browser", "version": 2, "sessions": {}}', "newer session-browser"),
        (VERSION_1[:-200], "truncated"),
        (VERSION_1.replace(b'"kind": "rename"', b'"kind": 7'), "edits[2].kind"),
        (VERSION_1.replace(b'"data": ""', b'"data": null'), "run.sh has lost its content"),
        (VERSION_1.replace(b'"+b"', b'"b"'), "malformed diff line"),
        (VERSION_1.replace(b"Theirs", b"\xff"), "utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_newer_or_damaged_export_names_the_cause_and_stores_nothing(fresh, tmp_path, data, cause):
    report = import_bytes(fresh, tmp_path / "x", data)
    assert report.sessions == []
    assert cause in report.problems[0].message


def test_a_transcript_that_quotes_an_export_is_not_taken_for_one(tmp_path):
    (tmp_path / "x").write_text('{"type": "user", "input": {"format": "session-browser", "version": 1}}\n')
    assert not OwnExportReader().recognises(tmp_path / "x")
