import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.api.support import ROOT, query, said


@pytest.fixture
def start(path):
    """Starts an appender for each name, and lets them all go at once."""

    def start(names, callers, each):
        children = []
        for name in names:
            command = [sys.executable, "-m", "tests.api.appender", path, name, str(callers), str(each)]
            child = subprocess.Popen(
                command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        assert [child.stdout.readline() for child in children] == ["ready\n"] * len(names)
        for child in children:
            child.stdin.close()
        return children

    with ExitStack() as stack:
        yield start


async def stored(store, path):
    """Every text, having checked that the archive is sound and that no caller's run has a gap."""
    (session,) = await store.sessions.find()
    found, runs = (await said(store, session.id)).split(), defaultdict(list)
    for text in found:
        caller, count = text.split(":")
        runs[caller].append(int(count))
    assert all(run == list(range(len(run))) for run in runs.values())
    assert session.message_count == len(await store.turns.all(session.id)) == len(found)
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    return found


async def test_four_processes_appending_at_once_lose_nothing(store, path, start):
    children = start("abcd", callers=4, each=50)
    awaited = [text for child in children for text in child.stdout.read().split()]
    assert [child.wait() for child in children] == [0] * 4
    assert sorted(await stored(store, path)) == sorted(awaited)
    assert len(awaited) == 800


async def test_a_killed_process_leaves_every_awaited_write(store, path, start):
    awaited = []
    for name, patience in zip("abc", (1, 70, 300), strict=True):
        (child,) = start(name, callers=8, each=10**6)
        lines = [child.stdout.readline() for _ in range(patience)]
        child.kill()
        awaited += [line[:-1] for line in [*lines, *child.stdout] if line.endswith("\n")]
        child.wait()
    assert len(awaited) > 370
    assert set(awaited) <= set(await stored(store, path))


def python(program, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_importing_the_api_loads_no_qt():
    loaded = python("import sys, session_browser.api; print(*sys.modules)")
    assert [name for name in loaded if name.startswith(("PySide6", "shiboken", "qasync"))] == []


async def test_writes_that_were_never_awaited_finish_before_the_program_ends(store, path):
    program = """
import sys
from session_browser.api import Store
store = Store(sys.argv[1])
store.sessions.create("s")
for _ in range(100):
    store.messages.append("s", "user", "x")
"""
    python(program, path)
    assert await store.messages.count("s") == 100


def test_the_store_works_on_a_qt_loop(path):
    program = """
import asyncio, sys, qasync
from PySide6.QtWidgets import QApplication
from session_browser.api import NotFound, Store

async def main():
    async with Store(sys.argv[1]) as store:
        await store.sessions.create("s")
        await asyncio.gather(*(store.messages.append("s", "user", text) for text in "abc"))
        store.messages.append("s", "assistant", "d")
        await store.when_idle()
        await store.backup(sys.argv[1] + ".copy")
        print(*(message.text for message in await store.messages.history("s")))
        try:
            await store.turns.create("missing")
        except NotFound:
            print("refused")

with qasync.QEventLoop(QApplication([])) as loop:
    loop.run_until_complete(main())
"""
    assert python(program, path) == [*"abcd", "refused"]
