"""File edits. Those stored with both sides can be reverted like any agent's."""

from collections.abc import Sequence

from session_browser.api import base, records
from session_browser.api.operations import Count, Id, OperationGroup, reads_edits, writes_edits
from session_browser.api.turns import ensure_turn
from session_browser.diff.net import line_counts
from session_browser.domain import clock, paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Fidelity, Kind, Side
from session_browser.domain.errors import Invalid
from session_browser.domain.records import EditRecord
from session_browser.store import bodies, edits, messages, sessions
from session_browser.store.models import Edit
from session_browser.store.writer import SessionWriter


def _side(data: bytes | None, absent: bool) -> Side:
    if absent and data is not None:
        raise Invalid("A create has no before, and a delete has no after.")
    return ABSENT if absent else UNKNOWN if data is None else Side.of(data)


class Edits(OperationGroup):
    @writes_edits
    def put(
        self,
        session_id: str,
        turn_id: Id,
        tool_call_id: Id,
        path: Id,
        *,
        kind: Kind = Kind.EDIT,
        original_path: Id | None = None,
        before: bytes | None = None,
        after: bytes | None = None,
        added: Count | None = None,
        removed: Count | None = None,
    ) -> None:
        """Creates the turn if need be. The same call and path again replaces the edit, and moves it last."""
        session = base.writable(base.existing(session_id))
        sides = _side(before, kind is Kind.CREATE), _side(after, kind is Kind.DELETE)
        change = Change(paths.relative(path, session.workspace), kind, *sides, original_path=original_path)
        counted = line_counts(change)
        lines = (counted[0] if added is None else added, counted[1] if removed is None else removed)
        edits.remove(session.id, tool_call_id, change.path)
        ensure_turn(session, turn_id)
        SessionWriter(session).put_content(
            [], [EditRecord("", turn_id, tool_call_id, change, clock.now(), lines)]
        )
        base.save(session)
        sessions.refresh_totals(session.id)

    @reads_edits
    def find(
        self, session_id: str, *, turn_id: str | None = None, tool_call_ids: Sequence[str] | None = None
    ) -> list[records.Edit]:
        """In stored order, without contents: all of them, a turn's, or those of some calls."""
        session = sessions.by_uid(session_id)
        turn = session and messages.turn_by_key(session, turn_id or "")
        if session is None or (turn is None and turn_id is not None):
            return []
        calls = None if tool_call_ids is None else set(tool_call_ids)
        found = [
            e
            for e in edits.of_turns(session, [turn.id] if turn else None)
            if calls is None or e.call in calls
        ]
        turns = messages.turn_keys(edit.turn_id for edit in found)
        return [
            records.Edit(
                turn_id=turns[edit.turn_id],
                tool_call_id=edit.call,
                path=edit.path,
                kind=Kind(edit.kind),
                original_path=edit.original_path,
                added=edit.added,
                removed=edit.removed,
                fidelity=Fidelity(edit.fidelity),
            )
            for edit in found
        ]

    @reads_edits
    def content(self, session_id: str, tool_call_id: str, path: str) -> records.EditContent | None:
        if (session := sessions.by_uid(session_id)) is None:
            return None
        path = paths.relative(path, session.workspace)
        found: Edit | edits.EditInfo | None = edits.find(session.id, tool_call_id, path)
        if found is None and sessions.subagents(session.id):
            found = next(
                (e for e in edits.of_turns(session) if (e.call, e.path) == (tool_call_id, path)), None
            )
        if found is None:
            return None
        change = bodies.BodyReader().change(found.chunk_id, found.start, found.size)
        return records.EditContent(
            *(side.data if side.whole else None for side in (change.before, change.after))
        )
