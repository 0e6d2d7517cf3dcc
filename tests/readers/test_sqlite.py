import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from session_browser.domain.errors import SourceError
from session_browser.readers import sqlite
from tests.readers.databases import execute, folder_state, running_writer


@pytest.fixture
def path():
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "notes #1 100%.db")


@contextmanager
def writing(path, mode="WAL"):
    with running_writer(path) as run:
        for statement in (f"PRAGMA journal_mode = {mode}", "CREATE TABLE t (n)", "INSERT INTO t VALUES (1)"):
            run(statement)
        yield run


@pytest.fixture(params=["running", "closed", "killed", "without its index", "not in WAL mode"])
def source(request, path):
    with writing(path, "DELETE" if request.param == "not in WAL mode" else "WAL") as run:
        if request.param == "running":
            yield path
            return
        if request.param in ("killed", "without its index"):
            run.kill()
    if request.param == "without its index":
        Path(f"{path}-shm").unlink()
    yield path


def numbers(connection):
    return [n for (n,) in connection.execute("SELECT n FROM t")]


def read(path):
    with sqlite.opened(path) as connection:
        return numbers(connection)


def test_every_row_is_seen_and_nothing_in_the_folder_changes(source):
    before = folder_state(source.parent)
    assert read(source) == [1]
    assert sqlite.schema(source) == {"t": {"n"}}
    assert folder_state(source.parent) == before


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
def test_a_read_only_folder_can_be_read(source):
    for file in source.parent.iterdir():
        file.chmod(0o444)
    source.parent.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # permissions do not bind root
    try:
        assert read(source) == [1]
    finally:
        os.seteuid(user)


def test_a_running_writer_is_not_blocked_and_the_view_stays_whole(path, monkeypatch):
    monkeypatch.delattr(shutil, "copyfile")  # its file may be gigabytes
    with writing(path) as run:
        before = sqlite.fingerprint(path)
        with sqlite.opened(path) as connection:
            assert numbers(connection) == [1]
            run("INSERT INTO t VALUES (2)")
            run("PRAGMA wal_checkpoint")
            assert numbers(connection) == [1]
        assert sqlite.fingerprint(path) != before
        run("BEGIN IMMEDIATE")
        run("INSERT INTO t VALUES (3)")
        assert read(path) == [1, 2]


def test_a_writer_that_starts_during_a_read_is_noticed(path):
    with writing(path):
        pass
    with pytest.raises(SourceError, match="changed while"), sqlite.opened(path):
        execute(path, "INSERT INTO t VALUES (2)")
    assert read(path) == [1, 2]


def test_a_damaged_file_is_an_expected_failure(path):
    path.write_bytes(sqlite.HEADER + b"\xff" * 5000)
    assert sqlite.schema(path) == {}
    with pytest.raises(SourceError, match="cannot be read as a database"):
        read(path)


def test_text_that_is_not_utf8_is_replaced(path):
    with writing(path) as run:
        run("UPDATE t SET n = CAST(x'61b2' AS TEXT)")
    assert read(path) == ["a\ufffd"]
