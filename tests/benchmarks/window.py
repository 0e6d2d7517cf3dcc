"""How quickly the window opens a giant session, and how smooth it stays during a large import.

python -m tests.benchmarks.window [--corpus DIR]

The corpus is made in a scratch folder, or kept in DIR for the next run. With no display it runs offscreen.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.corpus import generate


def corpus(folder, **shape):
    if not (folder / "truth.json").exists():
        (folder / "truth.json").write_text(json.dumps(generate(folder, seed=1, **shape)))
    return json.loads((folder / "truth.json").read_text())


def milliseconds(start):
    return (time.perf_counter() - start) * 1000


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def opened(archive, session=None):
    from session_browser.ui.application import own_window
    from session_browser.ui.launch import Launch

    return own_window(Launch(str(archive), False, session, None, None))


async def during_import(home, archive):
    """A 5 ms timer ticks while the window imports, and opens and scrolls sessions as they arrive."""
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)
    start, gaps, first = time.perf_counter(), [], None
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.tasks.is_running("import"))
        while window.tasks.is_running("import"):
            tick = time.perf_counter()
            await asyncio.sleep(0.005)
            gaps.append(milliseconds(tick) - 5)
            if (sessions := list(window.sessions.model.sessions.values())) and len(gaps) % 4 == 0:
                first = first or milliseconds(start)
                window.conversation.timeline.scroll_by(40)
                if len(gaps) % 200 == 0:
                    window.navigation.open(sessions[-1].uid)
        return {
            "sessions imported": len(window.sessions.model.sessions),
            "import, s": milliseconds(start) / 1000,
            "first session listed, ms": first,
            "longest event-loop stall, ms": max(gaps),
            "stall p99, ms": statistics.quantiles(gaps, n=100)[98],
        }


async def giant_session(archive, giant):
    async with opened(archive) as window:
        window.resize(1440, 900)
        await until(lambda: window.navigation.scope and window.settled)
        sessions = window.sessions.model.sessions.values()
        other = next(session for session in sessions if session.source_id != giant)
        timeline, openings, frames = window.conversation.timeline, [], []
        for _ in range(5):
            window.navigation.open(other.uid)
            await until(lambda: window.settled)
            start = time.perf_counter()
            window.navigation.open(giant)
            await until(lambda: window.settled)
            window.repaint()
            openings.append(milliseconds(start))
        timeline.scroll_to(timeline.row_count // 2)
        for _ in range(600):
            start = time.perf_counter()
            timeline.scroll_by(60)
            timeline.viewport().repaint()
            frames.append(milliseconds(start))
            await asyncio.sleep(0.008)
        return {
            "giant session, rows": timeline.row_count,
            "open it and its first diff, median of 5, ms": statistics.median(openings),
            "open it, slowest of 5, ms": max(openings),
            "scroll frame p99, ms": statistics.quantiles(frames, n=100)[98],
        }


async def measure(corpora, scratch):
    many = corpus(corpora / "many", sessions=440, giant_messages=0)
    giant = corpus(corpora / "giant", sessions=1, giant_messages=50_000)["giant"]
    figures = {"corpus, MB": many["bytes"] / 1e6} | await during_import(corpora / "many", scratch / "many.db")
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(scratch)
    command = ["-m", "session_browser", "import", "--home", corpora / "giant", "--db", scratch / "giant.db"]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    figures["giant session, transcript messages"] = giant["messages"]
    for name, value in (figures | await giant_session(scratch / "giant.db", giant["session"])).items():
        print(f"{name:<48}{value:>10,.{0 if isinstance(value, int) else 1}f}")


def in_scratch_home(work):
    """Runs the coroutine `work(folder)` on the window's loop, out of reach of the real home."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    for name in [name for name in os.environ if name.startswith(("XDG_", "CLAUDE_", "CODEX_"))]:
        del os.environ[name]
    from session_browser.ui.application import run_with_qt

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = os.environ["XDG_CONFIG_HOME"] = scratch
        return run_with_qt(work(Path(scratch)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    options = parser.parse_args()
    in_scratch_home(lambda scratch: measure(options.corpus or scratch, scratch))


if __name__ == "__main__":
    main()
