"""The time limits and errors of runs."""

from msgspec import Struct

from session_browser.domain.errors import Conflict, SessionBrowserError
from session_browser.store.runs import Run
from session_browser.store.sessions import SILENT_RUN_SECONDS


class Timing(Struct, frozen=True, kw_only=True):
    """In seconds. None is no limit, as for a person at the window."""

    run: float | None = 600
    permission: float | None = 15
    heartbeat: float = 2
    silence: float = SILENT_RUN_SECONDS
    grace: float = 10  # for a stopped run to end its agent and store its edits, before it loses the session


class RunConflict(Conflict):
    def __init__(self, active: Run) -> None:
        super().__init__("This session has a run already. Wait for it, or stop it.")
        self.active = active


class RunError(SessionBrowserError):
    """For a runner to raise: its text is shown as the reason that the run failed."""
