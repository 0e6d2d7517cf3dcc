"""Checks that a window can open before Qt is loaded, since Qt aborts the process where it cannot."""

import os
import sys
from importlib import import_module
from typing import NamedTuple

from session_browser import system


class Launch(NamedTuple):
    db: str | None
    demo: bool
    session: str | None
    turn: int | None
    screenshot: str | None


def prepare(options: Launch) -> bool:
    """Whether a window can open. If not, it has said why."""
    if problem := system.window_problem(offscreen=options.screenshot is not None):
        print(problem, file=sys.stderr)
        return False
    if options.screenshot is not None:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    # Before Qt, which reads the source of every module that is imported after it.
    import_module("session_browser.ui.backend.browser")
    return True
