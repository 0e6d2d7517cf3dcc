"""Runs the window on the qasync loop, from start to a clean exit."""

import asyncio
import builtins
import logging
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, TypeVar

import qasync
from PySide6.QtCore import qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QWidget

from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import printable
from session_browser.ingest.demo import unpack_sample
from session_browser.ingest.repair import repair_and_import
from session_browser.locations import archive_path, log_path, resource
from session_browser.signals import stop_signals
from session_browser.ui import dialogs
from session_browser.ui.backend.browser import Browser
from session_browser.ui.garbage import Collector
from session_browser.ui.launch import Launch
from session_browser.ui.settings import Preferences
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import ZOOMS, theme
from session_browser.ui.timeline.header import FIGURES
from session_browser.ui.widgets import Label, column, panel
from session_browser.ui.window import MainWindow

log = logging.getLogger(__name__)
_LOG_BYTES = 2**20
_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
T = TypeVar("T")
SCREENSHOT_SIZE = (1440, 900)


class _Log(RotatingFileHandler):
    """Made at the first entry, and for its owner alone: an error can quote a transcript."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            path, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True, errors="replace"
        )
        self.setFormatter(logging.Formatter(_FORMAT))

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            (path := Path(self.baseFilename)).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            path.touch(mode=0o600)
        super().emit(record)


class _ErrorNotifier(logging.Handler):
    """Once for each place in the code, since a fault in painting recurs with every frame."""

    def __init__(self, window: QWidget, tasks: Tasks) -> None:
        super().__init__(logging.ERROR)
        self._window, self._tasks, self._loop = window, tasks, asyncio.get_running_loop()
        self._reported: set[tuple[str, int | None]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        frames = traceback.extract_tb(record.exc_info[2]) if record.exc_info else []
        place = (frames[-1].filename, frames[-1].lineno) if frames else (record.pathname, record.lineno)
        if place not in self._reported and not self._loop.is_closed():
            self._reported.add(place)
            self._loop.call_soon_threadsafe(self._tell, self.format(record))

    def _tell(self, details: str) -> None:
        text = (
            "This is a fault in Session Browser itself. You can go on; a revert that it cut short is "
            f"finished or rolled back at the next start. The details below are also in {log_path()}"
        )
        self._tasks.once("fault", dialogs.show_message(self._window, "Something went wrong", text, details))


@contextmanager
def reporting_errors(window: QWidget, tasks: Tasks) -> Iterator[None]:
    """Our own bugs go to a log file, and the person is told where that is.

    Covers Qt's callbacks, threads, and the tasks and callbacks of the loop.
    """
    root, hooks = logging.getLogger(), (sys.excepthook, threading.excepthook)
    handlers = [_Log(log_path()), _ErrorNotifier(window, tasks), *filter(None, [logging.lastResort])]
    sys.excepthook = lambda *fault: log.error("Unexpected error", exc_info=fault)
    threading.excepthook = lambda fault: log.error("Unexpected error", exc_info=fault.exc_value)
    for handler in handlers:
        root.addHandler(handler)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = hooks
        for handler in handlers:
            root.removeHandler(handler)
        handlers[0].close()


def run(options: Launch) -> int:
    if options.screenshot is not None:
        qInstallMessageHandler(_without_offscreen_warnings)
    return run_with_qt(_main(options))


def run_with_qt(work: Coroutine[Any, Any, T]) -> T:
    # PySide inspects each module that is imported, for a feature that we do not use. That is not safe with
    # threads, and can break the import of pydantic on a worker.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    # Each time Qt lets go of the interpreter, the window may wait this long for a worker to hand it back.
    sys.setswitchinterval(0.0005)
    application = QApplication(["session-browser"])
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    application.setDesktopFileName("session-browser")
    application.setQuitOnLastWindowClosed(False)  # writes in progress finish first
    saved = Preferences()
    theme.install(saved.text("appearance"))
    theme.set_zoom(next((zoom for zoom in ZOOMS if str(zoom) == saved.text("zoom")), 100))
    Collector(application)
    with qasync.QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        result: T = loop.run_until_complete(work)
    return result


def _without_offscreen_warnings(_kind: object, _context: object, message: str) -> None:
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


async def _main(options: Launch) -> int:
    outcome = ""
    while True:
        opening = sample_window(options.session, options.turn) if options.demo else own_window(options)
        async with opening as window:
            for number in stop_signals():
                signal.signal(number, lambda *_: window.close())
            if options.screenshot is not None:
                return await _screenshot(window, options.screenshot)
            if outcome:
                window.tasks.start(dialogs.show_message(window, "Repair", outcome), "background")
            with reporting_errors(window, window.tasks):
                await window.closed.wait()
        if not window.wants_repair:
            return 0
        outcome = await repair(archive_path(options.db))


async def repair(archive: Path) -> str:
    """Runs between two windows, since no connection may be open. Says how it went."""
    waiting = panel("pane", column(Label("Repairing the archive…", size=16), margins=(48, 36, 48, 36)))
    waiting.setWindowTitle("Session Browser")
    waiting.show()
    try:
        return await asyncio.to_thread(repair_and_import, archive)
    except SessionBrowserError as error:
        return str(error)
    finally:
        waiting.deleteLater()


@asynccontextmanager
async def showing(window: MainWindow, session: str | None, turn: int | None) -> AsyncIterator[MainWindow]:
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

    browser = Browser(archive_path(options.db))
    window = MainWindow(browser, Preferences(), own_home=not browser.is_read_only)
    if browser.is_read_only:
        window.setWindowTitle("Session Browser (read-only)")
    window.sample_requested.connect(lambda: window.tasks.once("sample", show_sample()))
    async with showing(window, options.session, options.turn):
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
        async with showing(window, session or sample.session, turn or (None if session else sample.turn)):
            yield window


async def _screenshot(window: MainWindow, file: str) -> int:
    window.resize(*SCREENSHOT_SIZE)
    quiet = 0
    while quiet < 3:  # painting can itself ask for more, such as a page of messages or colours
        window.grab()
        await asyncio.sleep(0.02)
        quiet = quiet + 1 if window.is_idle and not window.tasks.is_running(FIGURES) else 0
    if not window.grab().save(file, "PNG"):
        print(f"error: cannot write {file}", file=sys.stderr)
        return 1
    if window.failure:
        print(f"error: {printable(window.failure)}", file=sys.stderr)
    return 1 if window.failure else 0
