"""The values and the one interface that runs are made of."""

from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from session_browser.domain.errors import Conflict, SessionBrowserError
from session_browser.store.sessions import SILENT_RUN_SECONDS

if TYPE_CHECKING:
    from session_browser.runs.context import RunContext


class Runner(Protocol):
    async def run(self, context: "RunContext") -> None:
        """Answer `context.prompt`. Returning completes the run and raising fails it.

        When the run is cancelled or times out this coroutine is cancelled, and must leave nothing running.
        """


class Timing(Struct, frozen=True, kw_only=True):
    """In seconds. None is no limit, as for a person at the window."""

    run: float | None = 600
    permission: float | None = 15
    heartbeat: float = 2
    silence: float = SILENT_RUN_SECONDS
    grace: float = 10  # for a stopped run to end its agent and store its edits, before it loses the session


class Run(Struct, frozen=True):
    """Times are milliseconds since 1970."""

    id: str
    session_id: str
    started_at: int
    active_at: int
    client: str | None = None
    agent: str | None = None
    profile: str | None = None


class Rule(Struct, frozen=True):
    id: str
    session_id: str
    permission: str
    pattern: str
    action: str  # allow, ask or deny


class PermissionRequest(Struct, frozen=True):
    id: str
    session_id: str
    permission: str
    pattern: str
    tool: str
    arguments: Any
    status: str  # pending, approved or rejected


class Event(Struct, frozen=True):
    position: int
    type: str
    session_id: str
    run_id: str | None
    properties: dict[str, Any]  # without the session and the run


class RunConflict(Conflict):
    def __init__(self, active: Run) -> None:
        super().__init__("This session has a run already. Wait for it, or stop it.")
        self.active = active


class RunError(SessionBrowserError):
    """For a runner to raise: its text is shown as the reason that the run failed."""
