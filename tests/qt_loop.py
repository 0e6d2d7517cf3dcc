import qasync
from PySide6.QtWidgets import QApplication

# A closed loop still has Qt timers. Collected on a later test's worker thread, it would crash the run.
_KEPT = []


def qt_loop():
    _KEPT.append(qasync.QEventLoop(QApplication.instance() or QApplication([])))
    return _KEPT[-1]
