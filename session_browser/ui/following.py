"""Brings the window up, and keeps it in step with the archive."""

import asyncio
from collections.abc import Collection
from contextlib import aclosing
from typing import TYPE_CHECKING

from PySide6.QtGui import (
    QImage,
    QPainter,
)

from session_browser.domain.annotations import State
from session_browser.domain.errors import SessionBrowserError
from session_browser.markup.code import lexer_named
from session_browser.markup.markdown import safe_parser
from session_browser.ui import dialogs
from session_browser.ui.imports import Imports
from session_browser.ui.inbox import Notifier
from session_browser.ui.settings import Preferences
from session_browser.ui.theme import font
from session_browser.ui.timeline.documents import markdown_documents

if TYPE_CHECKING:
    from session_browser.ui.window import MainWindow

_LETTERS = "".join(map(chr, range(33, 127)))
_SAMPLES = ("text", "# A\n\n- **b** `c` *d*", "```python\ndef e(f): pass\n```")
_FACES = ((14, False, False), (14, True, False), (13, False, False), (13, True, False), (12, False, False))
_PAUSE_SECONDS = 0.01
_TICK_SECONDS = 15


async def warm_up() -> None:
    """Pays first-use costs in small steps while the window waits for its first session."""
    await asyncio.to_thread(lexer_named, "python")
    await asyncio.to_thread(safe_parser)
    canvas = QImage(1000, 40, QImage.Format.Format_RGB32)
    for size, bold, mono in (*_FACES, (12, True, False), (12, False, True), (11, False, True)):
        await asyncio.sleep(_PAUSE_SECONDS)
        with QPainter(canvas) as painter:
            painter.setFont(font(size, bold=bold, mono=mono))
            painter.drawText(0, 20, _LETTERS)
    for sample in _SAMPLES:
        await asyncio.sleep(_PAUSE_SECONDS)
        for document, _ in markdown_documents(sample):
            document.size()


class ArchiveFollower:
    def __init__(self, window: "MainWindow", imports: Imports | None, preferences: Preferences) -> None:
        """Without `imports`, it never looks at the user's agents."""
        self._window, self._imports, self._preferences = window, imports, preferences
        self._browser, self._tasks, self._sessions = window.browser, window.tasks, window.sessions
        self._opens_first = False
        self._opened: str | None = None  # by us rather than by the person, during the first import
        self.notifier = Notifier(window, window.tasks, preferences, window.navigation.open)
        window.navigation.moved_by_hand.connect(lambda: setattr(self, "_opened", None))

    async def begin(self, name: str | None, turn: int | None) -> None:
        await self._recover()
        self._opens_first, listed = name is None, asyncio.Event()
        self._tasks.start(self._follow(listed), "background")
        await listed.wait()
        self._tasks.start(self._tick(), "background")
        known = self._sessions.model.sessions.values()
        if not known:
            self._tasks.start(warm_up(), "background")
        if name is None or any(s.uid.startswith(name) or s.source_id.startswith(name) for s in known):
            self._tasks.once("import", self._import(quietly=True))
        else:
            await self._import(quietly=True)
        if name is not None:
            self._window.navigation.open(name, turn)

    def refresh(self) -> None:
        self._tasks.once("import", self._import(quietly=False))

    async def _recover(self) -> None:
        window = self._window
        try:
            recovered = await self._browser.recover()
        except SessionBrowserError as error:
            window.welcome.show_failure(str(error), can_repair="--repair" in str(error))
            window.show_welcome(True)
            window.menuBar().setEnabled(False)
            raise
        if recovered:
            notice = dialogs.show_message(window, "An operation was interrupted", "\n\n".join(recovered))
            self._tasks.start(notice, "background")

    async def _follow(self, listed: asyncio.Event) -> None:
        window = self._window
        async with aclosing(self._browser.feed.changes()) as feed:
            async for uids in feed:
                window.navigation.sessions_changed(uids or set())
                await self._load(uids)
                # With no session left, the memory archive and the history can still be read.
                window.show_welcome(
                    not self._sessions.model.sessions and (uids is None or window.is_welcoming)
                )
                window.side.archive_changed()
                self._open_something(importing=self._tasks.is_running("import"))
                listed.set()

    async def _load(self, uids: Collection[str] | None) -> None:
        loaded = await self._browser.sessions(uids)
        self._sessions.update_sessions(loaded, uids or ())
        self.notifier.see(loaded)

    async def _tick(self) -> None:
        """Silence changes a session's state too, and the list says how long ago each was."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if busy := [
                each.uid for each in self._sessions.model.listed.values() if each.state is State.WORKING
            ]:
                await self._load(busy)
            self._sessions.list.viewport().update()

    def _open_something(self, importing: bool) -> None:
        navigation, first = self._window.navigation, self._sessions.first()
        if first is None or (importing and first.is_subagent):  # its parent may be yet to come
            return
        if self._opens_first and navigation.scope is None and not self._tasks.is_running("session"):
            last = self._preferences.text("session")
            self._opened = first.uid if self._sessions.model.row_of(last) is None and importing else None
            navigation.open(last if self._sessions.model.row_of(last) is not None else first.uid)
        elif not importing:
            is_untouched = navigation.scope is not None and navigation.scope.view.session.uid == self._opened
            # Files are read in the order of their dates, which copying changes.
            if is_untouched and self._opened != first.uid:
                navigation.open(first.uid)
            self._opened = None

    async def _import(self, quietly: bool) -> None:
        if self._imports is None:
            return
        try:
            await self._imports.import_own(quietly=quietly)
        finally:
            if not self._window.closed.is_set():
                await self._show_outcome()

    async def _show_outcome(self) -> None:
        window = self._window
        await window.caught_up()
        self._open_something(importing=False)
        window.side.archive_changed()
        if not self._sessions.model.sessions:
            window.welcome.show_survey(await self._browser.survey())
            window.show_welcome(not self._sessions.model.sessions)
