import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import peewee
import pytest

from session_browser.domain.errors import ArchiveError, Busy
from session_browser.store import feed, models, sql
from session_browser.store.archive import Archive
from session_browser.store.schema import MIGRATIONS, latest_version
from tests.ingest.support import ROOT


def opened(path, *more, migrations=MIGRATIONS):
    with Archive(path, migrations=(*migrations, *more)) as archive, archive.reading():
        return sql.scalar("PRAGMA user_version")


def add_colour(migrator):
    return [migrator.add_column("session", "colour", peewee.TextField(default="red"))]


def rename_colour(migrator):
    return [migrator.rename_column("session", "colour", "shade")]


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_every_thread_gets_the_write_ahead_log_and_foreign_keys(archive):
    def settings():
        with archive.reading():
            return sql.scalar("PRAGMA journal_mode"), sql.scalar("PRAGMA foreign_keys")

    with ThreadPoolExecutor(1) as pool:
        assert settings() == pool.submit(settings).result() == ("wal", 1)
    with pytest.raises(peewee.IntegrityError), archive.writing():
        models.Chunk.create(session_id=404, data=b"")


@pytest.mark.skipif(sys.platform == "win32", reason="no permission bits")
def test_only_its_owner_can_read_an_archive(archive):
    with archive.writing():
        feed.announce("a")
    assert {stat.S_IMODE(file.stat().st_mode) for file in archive.path.parent.iterdir()} == {0o600}


def test_a_failed_transaction_leaves_nothing(archive):
    def fail():
        with archive.writing(durable=True):
            feed.announce("a")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with archive.reading():
        assert feed.since(0) == (0, set())


def test_a_query_outside_a_transaction_fails_loudly(archive):
    with pytest.raises(AttributeError, match="no archive transaction"):
        feed.latest()


def test_a_writer_blocks_another_writer_but_no_reader(archive):
    with Archive(archive.path, lock_seconds=0.05) as other, archive.writing():
        feed.announce("a")
        with other.reading():
            assert feed.latest() == 0
        with pytest.raises(Busy, match="stayed locked"), other.writing():
            pass


def test_a_full_archive_says_so_and_keeps_what_it_had(archive):
    with archive.writing():
        feed.announce("kept")
        sql.execute("PRAGMA max_page_count = 1")
    with pytest.raises(ArchiveError, match="disk is full"), archive.writing():
        feed.announce("x" * 100_000)
    with archive.reading():
        assert feed.since(0)[1] == {"kept"}


def test_a_failed_migration_takes_the_earlier_ones_with_it(archive):
    opened(archive.path)
    with pytest.raises(ArchiveError, match=r"could not be upgraded .*duplicate column.* It was not changed"):
        opened(archive.path, add_colour, add_colour)
    assert opened(archive.path) == latest_version()
    assert query(archive.path, "SELECT 1 FROM pragma_table_info('session') WHERE name = 'colour'") == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: opened(path, add_colour), "newer session-browser"),
        (lambda path: (opened(path), query(path, "PRAGMA user_version = 9")), "development version"),
        (lambda path: query(path, "CREATE TABLE session (id)"), "another program's database"),
        (lambda path: query(path, "PRAGMA application_id = 7"), "another program's database"),
        (lambda path: path.write_text("Dear diary\n" * 100), "not an SQLite database"),
        (lambda path: path.write_text("x"), "not an SQLite database"),
    ],
    ids=["newer", "never released", "foreign", "foreign and empty", "text", "one byte"],
)
def test_a_file_that_is_not_ours_to_use_is_refused_untouched(tmp_path, make, message):
    make(path := tmp_path / "file.db")
    before = path.read_bytes()
    with pytest.raises(ArchiveError, match=message):
        opened(path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: before}


_OPENER = """
import sys
from pathlib import Path
from session_browser.store import feed
from session_browser.store.archive import Archive
print(flush=True)
for line in sys.stdin:
    with Archive(Path(line.strip())) as archive, archive.writing():
        feed.announce(sys.argv[1])
    print(flush=True)
"""


def test_several_processes_can_be_the_first_to_open_an_archive(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1, "cwd": ROOT}
    children = [subprocess.Popen([sys.executable, "-c", _OPENER, name], **pipes) for name in "abc"]
    try:
        assert all(child.stdout.readline() for child in children)
        for attempt in range(10):
            path = tmp_path / str(attempt) / "archive.db"
            for child in children:
                print(path, file=child.stdin)
            assert all(child.stdout.readline() for child in children)
            assert query(path, "SELECT count(*) FROM notice") == [(3,)]
    finally:
        for child in children:
            child.communicate()


def test_migrations_run_once_in_order_after_a_copy_is_kept_and_lose_no_rows(archive):
    with archive.writing():
        session = models.Session.create(uid="u", agent="codex", source_id="s")
        models.Chunk.create(session_id=session.id, data=b"kept")
    archive.close()

    for _ in range(2):
        assert opened(archive.path, add_colour, rename_colour) == latest_version() + 2

    assert query(archive.path, "SELECT shade, data FROM session, chunk") == [("red", b"kept")]
    (copy,) = archive.path.parent.glob("*.schema-*")
    assert opened(copy) == latest_version()
