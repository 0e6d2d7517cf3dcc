"""Runs the window on the qasync loop, from start to a clean exit."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import qasync
from PySide6.QtCore import qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from session_browser.api.browser import Browser
from session_browser.domain.text import printable
from session_browser.ingest.demo import unpack_sample
from session_browser.locations import archive_path, resource
from session_browser.signals import stop_signals
from session_browser.ui import faults
from session_browser.ui.garbage import collect_on_thread_of
from session_browser.ui.launch import Launch
from session_browser.ui.preferences import Preferences
from session_browser.ui.theme import ZOOMS, theme
from session_browser.ui.usage.heading import FIGURES
from session_browser.ui.window import MainWindow

T = TypeVar("T")
SCREENSHOT_SIZE = (1440, 900)


def run(options: Launch) -> int:
    if options.screenshot is not None:
        qInstallMessageHandler(_without_offscreen_chatter)
    return run_with_qt(_main(options))


def run_with_qt(work: Coroutine[Any, Any, T]) -> T:
    # Each time Qt lets go of the interpreter, the window may wait this long for a worker to hand it back.
    sys.setswitchinterval(0.0005)
    application = QApplication(["session-browser"])
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    application.setDesktopFileName("session-browser")
    application.setQuitOnLastWindowClosed(False)  # writes in progress finish first
    saved = Preferences()
    theme.install(saved.text("appearance"))
    theme.set_zoom(next((zoom for zoom in ZOOMS if str(zoom) == saved.text("zoom")), 100))
    collect_on_thread_of(application)
    with qasync.QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        result: T = loop.run_until_complete(work)
    return result


def _without_offscreen_chatter(_kind: object, _context: object, message: str) -> None:
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


async def _main(options: Launch) -> int:
    opening = sample_window(options.session, options.turn) if options.demo else own_window(options)
    async with opening as window:
        for number in stop_signals():
            signal.signal(number, lambda *_: window.close())
        if options.screenshot is not None:
            return await _screenshot(window, options.screenshot)
        with faults.reporting(window, window.tasks):
            await window.closed.wait()
    return 0


@asynccontextmanager
async def _shown(window: MainWindow, session: str | None, turn: int | None) -> AsyncIterator[MainWindow]:
    window.show()
    window.start(session, turn)
    try:
        yield window
    finally:
        window.closed.set()
        window.hide()
        await window.shut_down()
        window.deleteLater()


@asynccontextmanager
async def own_window(options: Launch) -> AsyncIterator[MainWindow]:
    """A window on the user's archive. The sample opens beside it, in a window of its own."""

    async def show_sample() -> None:
        async with sample_window() as sample:
            await sample.closed.wait()

    window = MainWindow(Browser(archive_path(options.db)), Preferences())
    window.sample_requested.connect(lambda: window.tasks.once("sample", show_sample()))
    async with _shown(window, options.session, options.turn):
        yield window


@asynccontextmanager
async def sample_window(session: str | None = None, turn: int | None = None) -> AsyncIterator[MainWindow]:
    with tempfile.TemporaryDirectory(prefix="session-browser-sample-", ignore_cleanup_errors=True) as folder:
        sample = await asyncio.to_thread(unpack_sample, Path(folder))
        window = MainWindow(Browser(sample.archive), Preferences(Path(folder, "window.ini")), own_home=False)
        window.setWindowTitle("Session Browser: sample")
        window.status.say(
            "This is a sample in a temporary folder. Revert freely: your own files are not involved."
        )
        async with _shown(window, session or sample.session, turn or (None if session else sample.turn)):
            yield window


async def _screenshot(window: MainWindow, file: str) -> int:
    window.resize(*SCREENSHOT_SIZE)
    quiet = 0
    while quiet < 3:  # painting can itself ask for more, such as a page of messages or colours
        window.grab()
        await asyncio.sleep(0.02)
        quiet = quiet + 1 if window.settled and not window.tasks.is_running(FIGURES) else 0
    if not window.grab().save(file, "PNG"):
        print(f"error: cannot write {file}", file=sys.stderr)
        return 1
    if window.failure:
        print(f"error: {printable(window.failure)}", file=sys.stderr)
    return 1 if window.failure else 0
