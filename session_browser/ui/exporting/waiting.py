"""Waits for an export, and if that takes a while, shows how far it is and offers to stop it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from session_browser.export.job import Progress
from session_browser.ui.dialogs import disposing
from session_browser.ui.widgets import Label, button, column, row

T = TypeVar("T")
_PATIENCE, _TICK = 0.5, 0.1


class Waiting(QDialog):
    def __init__(self, parent: QWidget, title: str, progress: Progress) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(420)
        self._progress, self._bar, self._done = progress, QProgressBar(), Label(tone="muted")
        self._bar.setTextVisible(False)
        self._bar.setAccessibleName("Progress")
        foot = row(self._done, None, stop := button("Stop", self.reject))
        self.setLayout(
            column(Label(title, size=16, bold=True), self._bar, foot, margins=(22, 20, 22, 18), spacing=14)
        )
        stop.setFocus()
        self.rejected.connect(lambda: progress.stop())

    def follow(self) -> None:
        progress = self._progress
        self._bar.setValue(percent := int(progress.fraction * 100))
        many = f"{progress.finished:,} of {progress.sessions:,} sessions"
        self._done.setText(many if progress.sessions > 1 else f"{percent}%")


async def waited_for(parent: QWidget, title: str, progress: Progress, work: Awaitable[T]) -> T:
    """Raises `Stopped`, but only once the work has cleaned up."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=_PATIENCE)
        if not task.done():
            with disposing(Waiting(parent, title, progress)) as dialog:
                dialog.open()
                while not task.done():
                    dialog.follow()
                    await asyncio.wait([task], timeout=_TICK)
        return task.result()
    finally:
        progress.stop()  # as when the window closes
        task.cancel()
