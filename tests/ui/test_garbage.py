import subprocess
import sys
from pathlib import Path

_PROGRAM = """
import asyncio, threading
from PySide6.QtCore import QObject
from session_browser.ui.app import run_with_qt

class Cycle(QObject):
    def __del__(self):
        threads.append(threading.current_thread().name)

async def main():
    cycle = Cycle()
    cycle.itself = cycle
    cycle.startTimer(10)
    del cycle
    kept = await asyncio.to_thread(lambda: [[] for _ in range(200_000)])
    while not threads:
        await asyncio.sleep(0.01)

threads = []
run_with_qt(main())
print(*threads)
"""


def test_a_qt_object_in_a_cycle_is_freed_on_the_windows_thread_though_a_worker_allocates():
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM], cwd=root, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "MainThread\n", "")
