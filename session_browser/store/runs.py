"""The rows behind runs: each session's active run, and its permission rules, requests and override."""

from typing import Any

import msgspec
from msgspec import Struct

from session_browser.domain import clock
from session_browser.store import models
from session_browser.store.models import PermissionRule, Session, WorkspaceOverride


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


def _of_sessions(model: Any, session_uid: str | None) -> Any:
    """A model's rows, each with its `session_uid`: those of one session, or of all."""
    query = model.select(model, Session.uid.alias("session_uid")).join(
        Session, on=Session.id == model.session_id
    )
    return (query if session_uid is None else query.where(Session.uid == session_uid)).objects()


def start(run: Run, session: Session) -> None:
    models.Run.create(
        session_id=session.id,
        uid=run.id,
        started_at=run.started_at,
        active_at=clock.now(),
        client=run.client,
        agent=run.agent,
        profile=run.profile,
    )


def active(session_uid: str | None = None) -> list[Run]:
    return [
        Run(row.uid, row.session_uid, row.started_at, row.active_at, row.client, row.agent, row.profile)
        for row in _of_sessions(models.Run, session_uid)
    ]


def exists(run: Run) -> bool:
    return bool(models.Run.select().where(models.Run.uid == run.id).exists())


def should_continue(run: Run) -> bool:
    return bool(models.Run.select().where(models.Run.uid == run.id, ~models.Run.stopping).exists())


def mark_stopping(run: Run) -> bool:
    """False if it was stopping already, or has ended."""
    return bool(
        models.Run.update(stopping=True).where(models.Run.uid == run.id, ~models.Run.stopping).execute()
    )


def heartbeat(run: Run) -> None:
    models.Run.update(active_at=clock.now()).where(models.Run.uid == run.id).execute()


def delete(run: Run) -> bool:
    return bool(models.Run.delete().where(models.Run.uid == run.id).execute())


def add_rule(session_id: int, permission: str, pattern: str, action: str, *, literal: bool = False) -> None:
    PermissionRule.create(
        session_id=session_id, permission=permission, pattern=pattern, action=action, literal=literal
    )


def rules(session_uid: str | None) -> list[Rule]:
    """Oldest first."""
    return [
        Rule(f"rule-{row.id}", row.session_uid, row.permission, row.pattern, row.action)
        for row in _of_sessions(PermissionRule, session_uid).order_by(PermissionRule.id)
    ]


def newest_rules(session_uid: str) -> list[PermissionRule]:
    return list(_of_sessions(PermissionRule, session_uid).order_by(PermissionRule.id.desc()))


def copy_denials(source: Session, target: Session) -> None:
    for rule in reversed(newest_rules(source.uid)):
        if rule.action == "deny":
            add_rule(target.id, rule.permission, rule.pattern, rule.action, literal=rule.literal)


def add_request(request: PermissionRequest, run: Run, session: Session) -> None:
    models.PermissionRequest.create(
        uid=request.id,
        session_id=session.id,
        run=run.id,
        permission=request.permission,
        pattern=request.pattern,
        tool=request.tool,
        arguments=msgspec.json.encode(request.arguments),
        status=request.status,
        time=clock.now(),
    )


def requests(session_uid: str | None) -> list[PermissionRequest]:
    """Oldest first."""
    rows = _of_sessions(models.PermissionRequest, session_uid).order_by(models.PermissionRequest.id)
    return [
        PermissionRequest(
            row.uid,
            row.session_uid,
            row.permission,
            row.pattern,
            row.tool,
            msgspec.json.decode(row.arguments),
            row.status,
        )
        for row in rows
    ]


def request(request_id: str) -> models.PermissionRequest | None:
    return models.PermissionRequest.get_or_none(models.PermissionRequest.uid == request_id)


def request_ids(run: Run) -> list[str]:
    table = models.PermissionRequest
    return list(table.select(table.uid).where(table.run == run.id).scalars())


def set_override(session: Session, expires: int) -> None:
    WorkspaceOverride.replace(session_id=session.id, expires=expires).execute()


def override_expiry(session_uid: str) -> int | None:
    """None if there is no override, or it has expired."""
    row = _of_sessions(WorkspaceOverride, session_uid).where(WorkspaceOverride.expires > clock.now()).first()
    return None if row is None else int(row.expires)


def any_running() -> bool:
    return bool(models.Run.select().exists())
