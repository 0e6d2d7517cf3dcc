import os
import sqlite3
from contextlib import closing

import pytest

from session_browser.domain.annotations import Fact
from session_browser.store import facts, sessions
from session_browser.store.archive import Archive
from tests.cli.running import CommandLine
from tests.ingest.support import contents, take_in, turns, write


@pytest.fixture
def run(archive, tmp_path, capsys):
    for name in ("one", "two"):
        take_in(archive, write(tmp_path / f"{name}.jsonl", turns(1, 2, session=name, reply=f"Walrus {name}")))
    with archive.writing():
        facts.put(sessions.resolve("one").id, Fact.NOTE, "My own note")
    archive.close()
    return CommandLine(archive.path, capsys)


def spoil(archive):
    archive.close()
    with closing(sqlite3.connect(archive.path)) as db, db:
        db.execute("UPDATE chunk SET data = randomblob(length(data)) WHERE session_id = 1")


def test_a_bad_chunk_spares_the_rest_and_is_read_again(archive, run, tmp_path):
    sound = contents(archive)
    spoil(archive)

    found = run("search", "walrus")
    assert (found.code, "Walrus two" in found.out, "Damaged" in found.err) == (0, True, True)
    run("export", "--listed", "--format", "md", "-o", tmp_path / "out")
    assert any("Walrus two" in file.read_text() for file in (tmp_path / "out").iterdir())

    report = take_in(archive, tmp_path / "one.jsonl")
    assert "was damaged" in report.problems[0].message
    assert contents(archive) == sound


def test_a_damaged_session_can_be_deleted(archive, run):
    spoil(archive)
    assert run("delete", "one", "--yes").code == 0
    assert [hit["snippet"] for hit in run.json("search", "walrus")] == ["Walrus two"] * 2


@pytest.mark.parametrize("kept", [1.0, 0.9, 0.6, 0.01])
def test_a_truncated_archive_is_salvaged_and_the_old_file_kept(archive, run, kept, tmp_path):
    sound = contents(archive)
    archive.close()
    os.truncate(archive.path, int(archive.path.stat().st_size * kept))
    left = archive.path.read_bytes()

    assert run("doctor", "--repair").code == 0

    assert [copy.read_bytes() for copy in archive.copies("damaged")] == [left]
    take_in(archive, tmp_path / "one.jsonl", tmp_path / "two.jsonl")
    assert contents(archive) == sound
    with archive.reading():
        assert kept < 0.9 or facts.get(sessions.resolve("one").id, Fact.NOTE) == "My own note"


def test_a_write_protected_archive_opens_for_reading(archive, run, monkeypatch):
    monkeypatch.setattr(Archive, "is_read_only", True)  # file modes do not bind the root user
    before = {file: file.read_bytes() for file in archive.path.parent.iterdir() if file.is_file()}
    assert (len(run.json("list")), len(run.json("search", "walrus"))) == (2, 4)
    assert "read-only" in run("delete", "one", "--yes").err
    assert {file: file.read_bytes() for file in archive.path.parent.iterdir() if file.is_file()} == before


def test_a_regular_expression_that_never_ends_is_stopped(archive, run, tmp_path):
    take_in(archive, write(tmp_path / "three.jsonl", turns(1, session="three", reply="a" * 60 + "!")))
    result = run.process("search", "--regex", "(a|aa)+$", "--timeout", 1)
    assert (result.code, "after 1 s" in result.err) == (1, True)
