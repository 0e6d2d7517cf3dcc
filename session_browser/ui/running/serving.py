"""The window's switch for the HTTP API, which is off at every start."""

import asyncio
import importlib

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication

from session_browser.agents import ConfiguredAgent
from session_browser.api.browser import Browser
from session_browser.runs import Runs
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks

PORT = 39731


class Serving:
    def __init__(self, switch: QAction, browser: Browser, tasks: Tasks, status: Status) -> None:
        self._switch, self._browser, self._tasks, self._status = switch, browser, tasks, status
        self._off = asyncio.Event()
        switch.triggered.connect(self._switched)

    def _switched(self, on: bool) -> None:
        if on:
            self._switch.setEnabled(False)
            self._off = asyncio.Event()
            self._tasks.start(self._serve(), "background")
        else:
            self._switch.setEnabled(False)
            self._off.set()

    async def _serve(self) -> None:
        runs = Runs(self._browser.store, ConfiguredAgent(), on_write=self._browser.feed.wake)
        try:
            # Half a second of imports, which the window must not wait for.
            await asyncio.to_thread(importlib.import_module, "session_browser.server.hosting")
            from session_browser.server.hosting import Server

            await (server := Server(self._browser.store, runs, port=PORT)).start()
            try:
                self._switch.setEnabled(True)
                self._status.show_serving(server.url, lambda: QApplication.clipboard().setText(server.token))
                await self._off.wait()
            finally:
                await runs.close()
                await server.stop()
        finally:
            self._status.hide_serving()
            self._switch.setChecked(False)
            self._switch.setEnabled(True)
