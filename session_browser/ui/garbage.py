"""Collects reference cycles on the window's thread only.

Python collects on whichever thread happens to allocate, and a Qt object destroyed on a worker leaves its
timers behind, which crashes the program.
"""

import gc

from PySide6.QtCore import QObject, QTimer

# Collections pause the window, so they are rarer than Python's own. Youngest generation first.
_THRESHOLDS = (20_000, 20, 50)
_CHECK_MILLISECONDS = 250


def collect_on_thread_of(owner: QObject) -> None:
    gc.freeze()  # all that is loaded by now stays anyway
    gc.disable()
    timer = QTimer(owner)
    timer.timeout.connect(_collect_if_due)
    timer.start(_CHECK_MILLISECONDS)


def _collect_if_due() -> None:
    counts = gc.get_count()
    if due := [generation for generation, limit in enumerate(_THRESHOLDS) if counts[generation] > limit]:
        gc.collect(max(due))
