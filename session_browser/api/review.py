"""What the window does with any session, imported or native: search, diff, revert, undo and export."""

import io
from collections.abc import Coroutine, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from session_browser.api.base import to_datetime
from session_browser.api.operations import Count, OperationGroup, checked
from session_browser.domain.errors import Invalid
from session_browser.store import messages, sessions
from session_browser.store.archive import Archive

if TYPE_CHECKING:  # the jobs are imported when first used, which spares a plain store most of its start
    from session_browser.revert.plan import Plan


class SearchHit(Struct, frozen=True):
    session_id: str
    turn: int | None  # its number
    kind: str
    time: datetime | None
    snippet: str


class PlannedFile(Struct, frozen=True):
    path: str
    outcome: str
    reason: str | None


class RevertPlan:
    """Making one changes nothing."""

    def __init__(self, plan: "Plan") -> None:
        self._plan = plan
        self.workspace, self.warnings, self.blocked = plan.workspace, list(plan.warnings), bool(plan.blocked)
        self.files = [PlannedFile(file.path, file.outcome.value, file.reason) for file in plan.files]


class Review(OperationGroup):
    def search(self, text: str, *, limit: int = 50) -> Coroutine[Any, Any, list[SearchHit]]:
        def job(archive: Archive) -> list[SearchHit]:
            from session_browser.search.query import Query, with_qualifiers
            from session_browser.search.ranking import best_sessions

            with archive.reading():
                hits = best_sessions(
                    with_qualifiers(Query(checked("text", text, str), limit=checked("limit", limit, Count)))
                ).hits
            return [SearchHit(h.session, h.turn, h.kind, to_datetime(h.time), h.snippet) for h in hits]

        return self._engine.work(job, after="")

    def diff(self, session_id: str, turn: int | None = None) -> Coroutine[Any, Any, bytes]:
        """The net change of the turn with this number, or of the session, as a patch."""

        def job(archive: Archive) -> bytes:
            from session_browser.export.patch import patch_of
            from session_browser.history.shown import shown_changes

            with archive.reading():
                session = sessions.resolve(session_id)
                turn_ids = None if turn is None else [messages.turn(session, checked("turn", turn, Count)).id]
                return patch_of(shown_changes(session, turn_ids).changes)[0]

        return self._engine.work(job, after="")

    def plan_revert(
        self,
        session_id: str,
        turns: Sequence[int],
        *,
        paths: Sequence[str] = (),
        workspace: str | None = None,
    ) -> Coroutine[Any, Any, RevertPlan]:
        def job(archive: Archive) -> RevertPlan:
            from session_browser.revert.plan import RevertRequest
            from session_browser.revert.request import plan_revert

            if not (numbers := checked("turns", turns, tuple[Count, ...])):
                raise Invalid("turns: name at least one.")
            request = RevertRequest(
                session_id, numbers, checked("paths", paths, tuple[str, ...]), (), workspace
            )
            return RevertPlan(plan_revert(archive, request))

        return self._engine.work(job, after="")

    def revert(self, plan: RevertPlan) -> Coroutine[Any, Any, int | None]:
        """Gives the operation's number, or None if there was nothing to write."""
        return self._engine.work(lambda archive: _apply(archive, plan._plan), after="")

    def undo(self, operation: int) -> Coroutine[Any, Any, int | None]:
        def job(archive: Archive) -> int | None:
            from session_browser.revert.plan import UndoRequest
            from session_browser.revert.undo import plan_undo

            return _apply(archive, plan_undo(archive, UndoRequest(checked("operation", operation, Count))))

        return self._engine.work(job, after="")

    def export(self, session_id: str, format_name: str, *, masked: bool = True) -> Coroutine[Any, Any, bytes]:
        def job(archive: Archive) -> bytes:
            from session_browser.export.formats import export
            from session_browser.export.job import Choices

            export(archive, session_id, format_name, out := io.BytesIO(), Choices(masked))
            return out.getvalue()

        return self._engine.work(job, after="")


def _apply(archive: Archive, plan: "Plan") -> int | None:
    from session_browser.revert.apply import apply_plan

    operation = apply_plan(archive, plan)
    return operation.id if operation else None
