"""The parts of `compare` that need the real window. Each runs in a process of its own, and prints JSON."""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from pathlib import Path

from session_browser.export.formats import export_to_file
from tests.benchmarks.processes import cpu_seconds, environment, milliseconds

_TICK = 0.005


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def opened(archive, session=None):
    from session_browser.ui.app import own_window
    from session_browser.ui.launch import Launch

    return own_window(Launch(str(archive), False, session, None, None))


def since_start():
    return time.time() - float(os.environ["STARTED"])


@asynccontextmanager
async def stalls():
    """Gives how late a 5 ms timer was, each time."""
    gaps = []

    async def tick():
        while True:
            start = time.perf_counter()
            await asyncio.sleep(_TICK)
            gaps.append(milliseconds(start) - _TICK * 1000)

    ticking = asyncio.ensure_future(tick())
    yield gaps
    await asyncio.sleep(2 * _TICK)
    ticking.cancel()


async def shown(window, act):
    """Milliseconds until what `act` asks for is painted.

    Syntax colours, status and usage follow on their own.
    """
    from PySide6.QtCore import QCoreApplication, QEvent

    from session_browser.ui.diff.pane import LABELS
    from session_browser.ui.imports import LIVE
    from session_browser.ui.timeline.header import FIGURES

    start = time.perf_counter()
    act()
    for name in ("session", "diff"):  # polling would take the interpreter from the threads that load them
        await window.tasks.wait(name)
    await until(lambda: not window.tasks.busy(besides=("background", LIVE, FIGURES, LABELS)))
    QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)  # paints whatever is still due
    return milliseconds(start)


async def first_import(archive):
    """Sessions are opened and scrolled as they arrive."""
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.tasks.is_running("import"))
        async with stalls() as gaps:
            await until(lambda: window.navigation.scope)
            await asyncio.sleep(0.02)  # in which it is painted
            usable, steps = since_start(), 0
            while window.tasks.is_running("import"):
                await asyncio.sleep(0.03)
                window.conversation.timeline.scroll_by(40)
                if (steps := steps + 1) % 40 == 0:
                    window.navigation.open([*window.sessions.model.sessions.values()][-1].uid)
        return {"usable": usable, "import in window": since_start(), "import stall": max(gaps)}


async def start(archive):
    async with opened(archive) as window:
        await until(lambda: window.sessions.model.items)
        window.repaint()
        return {"start": since_start()}


async def search(archive, *words):
    from session_browser.search.query import Mode, Query

    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.navigation.scope and window.is_idle)
        await asyncio.sleep(3)  # the watcher's first sweep
        figures, pane = {}, window.sidebar.search
        for word in words:
            times = []
            for _ in range(5):
                begun = time.perf_counter()
                assert (await window.browser.search(Query(word))).groups
                times.append(milliseconds(begun))
            figures[word] = statistics.median(times)
        begun, hits = time.perf_counter(), []
        await window.browser.scan(Query(words[0][3:], Mode.EXACT), hits.append)
        figures["scan"] = milliseconds(begun) / 1000
        async with stalls() as gaps:
            window.commands.search.trigger()
            for mode in pane.modes.buttons:
                await asyncio.sleep(_TICK * 2)
                mode.click()
                for length in range(1, 9):
                    pane.text.setText("the test"[:length])
                    await asyncio.sleep(0.12)
                await until(lambda: window.is_idle)
                pane.results.step(1)
                await until(lambda: window.is_idle)
        window.sessions.list.setFocus()
        before = cpu_seconds(os.getpid())
        await asyncio.sleep(30)
        return figures | {"search stall": max(gaps), "idle": (cpu_seconds(os.getpid()) - before) / 30 * 100}


async def giant(archive, name, transcript):
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.navigation.scope and window.is_idle)
        await asyncio.sleep(2)
        other = next(each for each in window.sessions.model.sessions.values() if each.source_id != name)
        timeline, navigation = window.conversation.timeline, window.navigation
        openings, frames, appends = [], [], []
        for _ in range(5):
            await shown(window, lambda: navigation.open(other.uid))
            await asyncio.sleep(1)
            openings.append(await shown(window, lambda: navigation.open(name)))
            await asyncio.sleep(1)
        timeline.scroll_to(timeline.row_count // 2)
        for _ in range(600):
            begun = time.perf_counter()
            timeline.scroll_by(60)
            timeline.viewport().repaint()
            frames.append(milliseconds(begun))
            await asyncio.sleep(0.008)
        timeline.scroll_to_end()
        for number in range(5):
            await asyncio.sleep(0.5)
            begun, rows = time.perf_counter(), timeline.row_count
            reply = {"role": "assistant", "content": [{"type": "text", "text": "One more."}]}
            line = {"type": "assistant", "uuid": f"n{number}", "sessionId": name, "message": reply}
            line["timestamp"] = datetime.now(UTC).isoformat()  # a session that is at work costs the list more
            with open(transcript, "a") as file:
                print(json.dumps(line), file=file)
            await until(lambda rows=rows: timeline.row_count > rows and timeline.block(rows) is not None)
            window.repaint()
            appends.append(milliseconds(begun))
        async with stalls() as gaps:
            for kind in ("md", "html", "json"):
                await window.browser.exporting(
                    partial(
                        export_to_file,
                        session_name=navigation.scope.view.session.uid,
                        format_name=kind,
                        path=Path.home() / f"giant.{kind}",
                    )
                )
        return {
            "open": statistics.median(openings),
            "frame": statistics.quantiles(frames, n=100)[98],
            "append": statistics.median(appends),
            "export stall": max(gaps),
        }


async def large_diff(archive):
    """A file of 20,000 lines is created, and then changed in 200 places. That second turn is reverted."""
    from session_browser.api import Kind, Store
    from session_browser.ui.revert.preview import Preview
    from tests.benchmarks.corpus import Writer

    project, lines = Path.home() / "project", [f"{line}\n".encode() for line in Writer(1).code(20_000)]
    created = b"".join(lines)
    changed = b"".join(line if at % 100 else b"changed()\n" for at, line in enumerate(lines))
    project.mkdir()
    (project / "big.py").write_bytes(changed)
    async with Store(archive) as store:
        chat = await store.sessions.create(workspace=str(project))
        await store.edits.put(chat.id, "1", "a", "small.py", kind=Kind.CREATE, after=b"pass\n")
        await store.edits.put(chat.id, "2", "b", "big.py", kind=Kind.CREATE, after=created)
        await store.edits.put(chat.id, "3", "c", "big.py", before=created, after=changed)
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.navigation.scope and window.is_idle)
        await asyncio.sleep(2)
        times = [await shown(window, lambda: window.navigation.step_turn(1)) for _ in range(2)]
        async with stalls() as gaps:
            await asyncio.sleep(2 * _TICK)
            window.commands.revert_turns.trigger()
            await until(lambda: (preview := window.findChild(Preview)) and preview.confirm.isEnabled())
            await asyncio.sleep(0.3)
            window.findChild(Preview).confirm.click()
            await until(lambda: window.is_idle)
        assert (project / "big.py").read_bytes() == created
        return {"diff": max(times), "revert stall": max(gaps)}


async def review(archive):
    """A turn that changes 150 files is scrolled through in review mode."""
    from session_browser.api import Store
    from tests.benchmarks.corpus import Writer

    async with Store(archive) as store:
        chat = await store.sessions.create()
        for number in range(150):
            lines = [f"{line}\n".encode() for line in Writer(number).code(300)]
            after = b"".join(line if at % 40 else b"changed()\n" for at, line in enumerate(lines))
            name = f"package{number // 10}/module{number}.py"
            await store.edits.put(chat.id, "1", name, name, before=b"".join(lines), after=after)
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.changes.diff.files and window.is_idle)
        window.commands.review_mode.trigger()
        await asyncio.sleep(2)
        frames = []
        for _ in range(1500):
            begun = time.perf_counter()
            window.changes.diff.scroll_by(150)
            window.changes.diff.viewport().repaint()
            frames.append(milliseconds(begun))
            await asyncio.sleep(0.008)
        return {"review frame": max(frames), "usual review frame": statistics.median(frames)}


def in_scratch_home(work):
    """Runs the coroutine `work(folder)` on the window's loop, out of reach of the real home."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    for name in [name for name in os.environ if name not in environment("")]:
        del os.environ[name]
    from session_browser.ui.app import run_with_qt

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = os.environ["XDG_CONFIG_HOME"] = scratch
        return run_with_qt(work(Path(scratch)))


def main(part, *arguments):
    """`compare` has given this process a scratch home."""
    if not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    assert "STARTED" in os.environ, "run tests.benchmarks.compare instead"
    import_module("session_browser.ui.backend.browser")  # as the launcher does
    from session_browser.ui.app import run_with_qt

    print(json.dumps(run_with_qt(globals()[part](*arguments))))


if __name__ == "__main__":
    main(*sys.argv[1:])
