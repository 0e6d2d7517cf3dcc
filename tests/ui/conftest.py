import asyncio
import functools
import gc
import logging
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtWidgets import QApplication, QDialog

from session_browser.api import Store
from session_browser.ingest.discovery import discover_own
from session_browser.ingest.importer import run_import
from session_browser.store.archive import Archive
from session_browser.ui.app import own_window, showing
from session_browser.ui.backend.browser import Browser
from session_browser.ui.launch import Launch
from session_browser.ui.settings import Preferences
from session_browser.ui.theme import theme
from session_browser.ui.window import MainWindow
from tests.qt_loop import qt_loop
from tests.revert.builders import Project
from tests.ui.driver import Driver, until


def pytest_asyncio_loop_factories(config, item):
    return {"qt": qt_loop}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", Archive(tmp_path / "archive.db"))
    yield project
    project.archive.close()


class Windows:
    """The windows that one test opens."""

    def __init__(self):
        self.stack, self.lost = AsyncExitStack(), []

    async def __call__(self, opening, settle=True):
        asyncio.get_running_loop().set_exception_handler(lambda _, context: self.lost.append(context))
        app = Driver(await self.stack.enter_async_context(opening))
        app.window.resize(1380, 860)
        if settle:
            await until(lambda: app.window.is_idle)
            await app.settle()
        return app

    async def close(self):
        """Gives the titles of dialogs that were left open."""
        shown = [w for w in QApplication.topLevelWidgets() if isinstance(w, QDialog) and w.isVisible()]
        titles = [dialog.windowTitle() for dialog in shown]
        await self.stack.aclose()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return titles


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Closes windows inside the test's coroutine: after it, Qt would run their tasks with no loop."""
    if (windows := item.funcargs.get("show")) is not None:
        test = item.obj

        @functools.wraps(test)
        async def closing(**arguments):
            try:
                await test(**arguments)
            finally:
                strays = await windows.close()
            assert strays == []

        item.obj = closing
    return (yield)


@pytest.fixture
def show(qtbot, caplog):
    """Enters a window's context. The test fails on a stray dialog, a lost task or a logged bug."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QApplication.setQuitOnLastWindowClosed(False)
    theme.install("light")
    theme.set_zoom(100)
    yield (windows := Windows())
    assert windows.lost == []
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
async def store(tmp_path):
    """A host program's own store, on the window's archive."""
    async with Store(tmp_path / "archive.db") as store:
        yield store


@pytest.fixture
def launch(show, tmp_path):
    """Opens a window that starts no child process. What the home holds is imported first, in this one."""

    def start(session=None, turn=None, settle=True):
        path = tmp_path / "archive.db"
        if any(Path.home().iterdir()):
            with Archive(path) as archive:
                run_import(archive, discover_own(path))
        window = MainWindow(Browser(path), Preferences(), own_home=False)
        return show(showing(window, session, turn), settle)

    return start


@pytest.fixture
def launch_live(show, tmp_path):
    """Opens the window as the program does, with child processes that import and watch the home."""

    def start(session=None, turn=None, settle=True):
        return show(own_window(Launch(str(tmp_path / "archive.db"), False, session, turn, None)), settle)

    return start


@pytest.fixture(scope="session", autouse=True)
def _freeze_loaded_objects():
    """Spares the collection after each test a walk through every loaded module."""
    gc.collect()
    gc.freeze()
