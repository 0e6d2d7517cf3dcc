"""Rows as the public records."""

import hashlib
from collections.abc import Sequence

from session_browser.api import records
from session_browser.api.facets.shared import when
from session_browser.domain.annotations import Fact
from session_browser.store import facts, messages, models, sessions


def project_id(session: models.Session) -> str | None:
    if session.folder is None:
        return session.project_id
    # Lowering bytes changes ASCII letters only.
    return "workspace-" + hashlib.sha256(session.folder.encode().lower()).hexdigest()[:12]


def session_record(session: models.Session) -> records.Session:
    move = facts.get(session.id, Fact.ATTACHED)
    attached = move and records.Move(
        origin=move.get("origin"),
        source=move.get("from"),
        target=move.get("to"),
        time=when(move.get("time")),
        reason=move.get("reason"),
    )
    return records.Session(
        id=session.uid,
        title=session.title,
        user=session.user,
        name=session.name,
        agent=session.agent,
        agent_type=session.agent_type,
        imported=not session.native,
        workspace=session.folder,
        directory=session.location or session.directory or session.workspace,
        project_id=project_id(session),
        model=session.model,
        provider=session.provider,
        parent_id=sessions.uid_of(session.parent_id),
        archived=session.archived,
        message_count=session.messages,
        created=when(session.created_at),
        updated=when(session.updated_at),
        attached=attached,
    )


def message_records(rows: Sequence[models.Message]) -> list[records.Message]:
    turns = messages.turn_keys(row.turn_id for row in rows)
    return [
        records.Message(row.role, row.parts, row.key, when(row.time), turns.get(row.turn_id)) for row in rows
    ]
