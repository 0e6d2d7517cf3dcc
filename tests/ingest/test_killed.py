"""An import that is killed anywhere goes on to the archive that an unbroken one gives."""

import subprocess
import sys

import pytest

from session_browser.ingest import read_ahead
from session_browser.search.hits import search_words
from session_browser.search.query import Query
from session_browser.store import sql
from session_browser.store.archive import Archive
from tests.ingest.support import ROOT, contents, long_log, take_in, turns, write

# Dies without any clean-up at the Nth of the statements that write many rows, inside a transaction.
KILLED = """
import os, sys
from pathlib import Path
from session_browser.ingest import read_ahead
from session_browser.store import sql
from session_browser.store.archive import Archive
from tests.ingest.support import take_in

read_ahead.WORTHWHILE_BYTES, left, write = 0, int(sys.argv[3]), sql.execute_many

def dying(statement, rows):
    global left
    write(statement, rows)
    left -= bool(rows)
    if not left:
        os._exit(9)

sql.execute_many = dying
take_in(Archive(Path(sys.argv[1])), Path(sys.argv[2]))
"""


@pytest.fixture
def history(tmp_path):
    long_log(tmp_path / "history/one.jsonl", 250)
    for number in range(6):
        write(tmp_path / f"history/{number}.jsonl", turns(1, 2, session=f"s{number}"))
    return tmp_path / "history"


def searchable(archive):
    with archive.writing():
        sql.execute("INSERT INTO message_text (message_text) VALUES ('integrity-check')")
        return sorted((hit.session, hit.turn) for hit in search_words(Query("prompt", limit=1000)))


def test_an_import_killed_again_and_again_ends_as_an_unbroken_one(archive, history, tmp_path):
    take_in(archive, history)
    path, codes = tmp_path / "killed.db", []
    for statement in (1, 3, 4, 6, 9, 13, 7, 10**6):
        done = subprocess.run(
            [sys.executable, "-c", KILLED, path, history, str(statement)], cwd=ROOT, capture_output=True
        )
        assert done.stderr == b""
        codes.append(done.returncode)

    assert codes[:5] == [9] * 5
    assert codes[-1] == 0
    with Archive(path) as resumed:
        assert contents(resumed) == contents(archive)
        assert searchable(resumed) == searchable(archive)
        assert len(searchable(resumed)) == 262


def test_reading_in_a_second_process_stores_and_reports_the_same(archive, history, tmp_path, monkeypatch):
    write(history / "bad.jsonl", turns(1, session="bad") + b"{oops\n")
    expected = take_in(archive, history)
    monkeypatch.setattr(read_ahead, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(read_ahead.os, "cpu_count", lambda: 2)

    with Archive(tmp_path / "ahead.db") as other:
        assert take_in(other, history) == expected
        assert contents(other) == contents(archive)


def test_a_file_that_cannot_be_stored_spares_those_in_its_commit(archive, history, monkeypatch):
    write_rows = sql.execute_many

    def failing(statement, rows):
        if any("s3-4" in row for row in rows):
            raise ValueError("surprise")
        write_rows(statement, rows)

    monkeypatch.setattr(sql, "execute_many", failing)
    report = take_in(archive, history)

    assert report.added == 6
    assert [(each.path, each.message) for each in report.problems] == [
        (str(history / "3.jsonl"), "could not be imported (ValueError: surprise)")
    ]
    assert len(searchable(archive)) == 260
