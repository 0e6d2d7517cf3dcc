import asyncio
import os

import pytest

from session_browser.api import ArchiveError, Closed, Conflict, NotFound, Store, WriteFailed
from session_browser.store.schema import latest_version
from tests.api.support import contents, fill, locked, query, said, say


async def test_a_store_touches_no_disk_until_its_first_calls_which_may_be_simultaneous(home):
    async with Store("~/deep/er/archive.db") as store:
        await store.when_idle()
        assert list(home.iterdir()) == []
        await asyncio.gather(store.sessions.find(), store.sessions.create(), store.sessions.get("x"))
        assert len(await store.sessions.find()) == 1
    assert query(home / "deep/er/archive.db", "PRAGMA journal_mode") == [("wal",)]


async def test_without_a_path_it_is_the_archive_that_the_command_line_uses(path, monkeypatch, cli):
    monkeypatch.setenv("SESSION_BROWSER_DB", str(path))
    async with Store() as store:
        await store.sessions.create(title="From an agent")
    assert "From an agent" in cli("list").out


async def test_a_newer_archive_is_refused_untouched(store, s, path):
    await store.close()
    query(path, "PRAGMA user_version = 999")
    before = path.read_bytes()
    async with Store(path) as newer:
        for attempt in (newer.sessions.find(), newer.sessions.create()):
            with pytest.raises(ArchiveError, match="newer"):
                await attempt
    assert path.read_bytes() == before


async def test_idle_comes_after_every_write_even_those_waiting_for_the_open_or_failing(store, path):
    store.sessions.create("s")
    store.messages.append("s", "user", "u1")
    failing = store.messages.append("missing", "user", "x")
    await store.when_idle()
    assert query(path, "SELECT count(*) FROM message") == [(1,)]
    with pytest.raises(NotFound):
        await failing


async def test_idle_waits_for_writes_issued_meanwhile(store, s, path):
    with locked(path):
        store.messages.append(s, "user", "first")
        idle = asyncio.create_task(store.when_idle())
        await store.sessions.find()
        assert not idle.done()
        for _ in range(300):
            store.messages.append(s, "user", "meanwhile")
    await idle
    assert query(path, "SELECT count(*) FROM message") == [(301,)]


async def test_idle_ignores_reads(store, s):
    reads = [store.sessions.find() for _ in range(50)]
    with pytest.raises(StopIteration):  # it returns without once yielding to the loop
        store.when_idle().send(None)
    await asyncio.gather(*reads)


async def test_closing_works_before_opening_and_can_be_repeated(store, path, tmp_path):
    await asyncio.gather(store.close(), store.close())
    await store.close()
    for attempt in (store.sessions.find(), store.sessions.create(), store.backup(tmp_path / "copy")):
        with pytest.raises(Closed):
            await attempt
    assert list(tmp_path.iterdir()) == []


async def test_closing_during_opening_finishes_pending_writes(store, path):
    store.sessions.create("s")
    for _ in range(100):
        store.messages.append("s", "user", "x")
    await store.close()
    assert [file.name for file in path.parent.iterdir()] == [path.name]
    assert query(path, "SELECT count(*) FROM message") == [(100,)]


async def test_a_backup_taken_in_use_is_consistent_and_compact(store, s, tmp_path):
    await fill(store, s)
    await store.sessions.create("busy")
    await store.edits.put("busy", "t", "c", "big", after=os.urandom(2**20))
    store.turns.delete("busy", "t")
    for number in range(200):
        store.messages.append("busy", "user", str(number))
        if number == 99:
            backup = store.backup(tmp_path / "copy.db")
    await backup
    assert (tmp_path / "copy.db").stat().st_size < 2**20
    async with Store(tmp_path / "copy.db") as copy:
        assert await contents(copy, s) == "a b c"
        count = await copy.messages.count("busy")
        assert count >= 100
        assert (await said(copy, "busy")).split() == list(map(str, range(count)))


async def test_a_backup_never_replaces_a_file_and_leaves_nothing_when_it_fails(store, s, path, tmp_path):
    (taken := tmp_path / "taken").write_text("mine")
    before = sorted(tmp_path.iterdir())
    for target, error in [(taken, Conflict), (path, Conflict), (tmp_path / "no/folder", WriteFailed)]:
        with pytest.raises(error):
            await store.backup(target)
    assert (taken.read_text(), sorted(tmp_path.iterdir())) == ("mine", before)


async def test_the_backup_command_copies_an_archive_in_use_once(store, s, cli, tmp_path):
    await say(store, s, "u1 a1")
    assert cli("backup", tmp_path / "copy.db").code == 0
    await say(store, s, "u2")
    again = cli("backup", tmp_path / "copy.db")
    assert (again.code, "already exists" in again.err) == (1, True)
    async with Store(tmp_path / "copy.db") as copy:
        assert await said(copy, s) == "u1 a1"


async def test_after_a_failed_opening_the_next_call_tries_again(store, path):
    query(path, "CREATE TABLE in_the_way (id)")
    with pytest.raises(ArchiveError, match="another program"):
        await store.sessions.create()
    query(path, "DROP TABLE in_the_way")
    await store.sessions.create()
    assert query(path, "PRAGMA user_version") == [(latest_version(),)]
