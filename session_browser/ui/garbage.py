"""Collects reference cycles on the window's thread, at moments when nobody waits for it.

Python collects on whichever thread happens to allocate, and a Qt object destroyed on a worker leaves its
timers behind, which crashes the program.
"""

import gc
import time

from PySide6.QtCore import QObject, QTimer

# Youngest generation first. Objects move on in small lots, since a lot's size is the length of a pause.
_THRESHOLDS = (20_000, 2, 500)
_OVERDUE = 500_000  # objects
_CHECK_SECONDS, _QUIET_SHARE = 0.5, 0.1


class Collector(QTimer):
    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        gc.freeze()  # all that is loaded by now stays anyway
        gc.disable()
        self._worked = time.process_time()
        self.timeout.connect(self._collect_if_due)
        self.start(int(_CHECK_SECONDS * 1000))

    def _collect_if_due(self) -> None:
        """Work under way holds many objects that will go by themselves, and each would lengthen the pause."""
        before, self._worked = self._worked, time.process_time()
        counts, is_quiet = gc.get_count(), self._worked - before < _CHECK_SECONDS * _QUIET_SHARE
        due = [generation for generation, limit in enumerate(_THRESHOLDS) if counts[generation] > limit]
        if due and (is_quiet or counts[0] > _OVERDUE):
            gc.collect(max(due))
