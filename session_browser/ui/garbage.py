"""Collects reference cycles on the window's thread, in short pauses.

Python collects on whichever thread happens to allocate, and a Qt object destroyed on a worker leaves its
timers behind, which crashes the program.
"""

import gc
import time

from PySide6.QtCore import QObject, QTimer

_LOT = 3000  # new objects. A pause is as long as its lot is large
_BUSY_MS, _IDLE_MS = 30, 200
_LOTS_DUE, _LOTS_OVERDUE = 50, 5000  # since all objects were last looked at
_QUIET_SECONDS, _QUIET_SHARE = 3, 0.15  # of a core


class Collector(QTimer):
    """Looks at new objects often, and at all of them only once little has happened for a while."""

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        gc.freeze()  # all that is loaded by now stays anyway
        gc.disable()
        self._checked_at = self._busy_at = time.monotonic()
        self._worked = time.process_time()
        self.timeout.connect(self._collect_if_due)
        self.start(_BUSY_MS)

    def _collect_if_due(self) -> None:
        now, worked = time.monotonic(), time.process_time()
        if worked - self._worked > (now - self._checked_at) * _QUIET_SHARE:
            self._busy_at = now
        self._checked_at, self._worked = now, worked
        (new, _, lots), is_quiet = gc.get_count(), now - self._busy_at > _QUIET_SECONDS
        if lots > (_LOTS_DUE if is_quiet else _LOTS_OVERDUE):
            gc.collect()
        elif new > _LOT:
            gc.collect(1)
        self.setInterval(_IDLE_MS if is_quiet else _BUSY_MS)
