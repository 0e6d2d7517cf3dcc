"""The async access to events."""

from typing import Any

from session_browser.api.operations import OperationGroup, as_json, reads, writes
from session_browser.store import events
from session_browser.store.events import Event


class Events(OperationGroup):
    @writes
    def add(self, kind: str, session_id: str, properties: dict[str, Any]) -> None:
        """An event of no run."""
        events.forget_old()
        events.emit(kind, session_id, None, **as_json(properties))

    @reads
    def latest(self) -> int:
        return events.latest()

    @reads
    def after(self, position: int) -> list[Event]:
        """The next page, in order."""
        return events.after(position)

    @reads
    def of_run(self, run_id: str) -> list[Event]:
        return events.of_run(run_id)
