"""Chunks are compressed and the word index shares prefixes, so the file's bytes alone would prove little."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
import zstandard

from session_browser.api import Message, Text, ToolCall, TraceStep
from tests.api.support import query, said, say

SECRET = "zq9xkvj7wplm"


def places_holding(path, word):
    files = [file for file in path.parent.glob(f"{path.name}*") if file.is_file() and "-shm" not in file.name]
    packed = query(path, "SELECT data FROM chunk UNION ALL SELECT state FROM restore_point")
    found = {
        "file": any(word[2:].encode() in file.read_bytes() for file in files),
        "chunks": any(word.encode() in zstandard.decompress(data) for (data,) in packed),
        "index": bool(query(path, "SELECT rowid FROM message_text(?)", word)),
    }
    return {place for place, holds in found.items() if holds}


async def confide(store, s):
    message = await store.messages.append(s, "user", f"the password is {SECRET}")
    await store.messages.append_part(s, message.id, ToolCall("run", arguments={"key": SECRET}))
    await store.messages.replace(s, [message, Message("assistant", [Text(SECRET)])])
    await store.edits.put(s, message.turn_id, "call", SECRET, before=b"", after=SECRET.encode())
    await store.qa.update(s, message.turn_id, context=SECRET, feedback_text=SECRET)
    await store.summaries.summarize(s)
    await store.restore_points.take(s)


@pytest.mark.parametrize("neighbours", [0, 300])
@pytest.mark.parametrize("how", ["delete", "prune", "clear"])
async def test_deleted_text_is_gone_from_the_file_its_chunks_and_its_index(store, path, how, neighbours):
    await store.sessions.create("other")
    await store.sessions.create("s", user="leaving", title="Plain" if how == "clear" else None)
    await confide(store, "s")
    await asyncio.gather(*(store.messages.append("other", "user", f"kept {n}") for n in range(neighbours)))
    if how != "clear":
        await store.metadata.put("s", SECRET, SECRET)
        await store.todos.replace("s", [{"content": SECRET}])
        await store.graph_context.put("s", SECRET)
        await store.traces.add("s", TraceStep(SECRET, "f", "ok"))
    assert places_holding(path, SECRET) == {"file", "chunks", "index"}
    await (store.sessions.prune(user="leaving") if how == "prune" else getattr(store.sessions, how)("s"))
    assert places_holding(path, SECRET) == set()
    assert len(query(path, "SELECT rowid FROM message_text('kept')")) == neighbours
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


async def test_text_deleted_in_the_commit_that_added_it_is_gone_too(store, path):
    store.sessions.create("s")
    store.messages.append("s", "user", SECRET)
    await store.sessions.delete("s")
    assert places_holding(path, SECRET) == set()


async def test_a_deleted_imports_text_is_gone(store, cli, transcript, path):
    transcript.write_bytes(transcript.read_bytes().replace(b"ledger", SECRET.encode()))
    assert cli("import", transcript).code == 0
    assert places_holding(path, SECRET) == {"file", "chunks", "index"}
    assert await store.sessions.prune(everything=True) == 1
    assert places_holding(path, SECRET) == set()


async def test_a_deleted_memory_is_gone(store, s, path):
    await store.qa.add(s, "question", SECRET)
    memory = await store.memory.add(s)
    await store.sessions.delete(s)
    assert places_holding(path, SECRET) == {"file"}
    await store.memory.delete(memory.key)
    assert places_holding(path, SECRET) == set()


async def test_another_programs_long_read_delays_erasure_but_not_deletion(store, s, path):
    await confide(store, s)
    await say(store, (await store.sessions.create("other")).id, "u1")
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM session").fetchall()
        assert await store.sessions.delete(s)
    assert await said(store, "other") == "u1"
    await store.close()
    assert places_holding(path, SECRET) == set()
