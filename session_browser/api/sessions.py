"""Creating, finding, changing and deleting sessions."""

import os
import uuid
from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType, structs

from session_browser.api import base, records
from session_browser.api.operations import Count, Id, OperationGroup, erases, reads, writes
from session_browser.api.records import session_record
from session_browser.domain import clock, paths
from session_browser.domain.annotations import METADATA, Fact
from session_browser.domain.errors import Conflict, Invalid, NotFound, ReadOnly
from session_browser.domain.records import NATIVE, Relation
from session_browser.store import conversation, deletion, events, facts, journal, runs, sessions
from session_browser.store.filters import SessionFilter
from session_browser.store.models import Session

DEFAULT_USER, DEFAULT_NAME = "default", "default_session"
_FORKED_FACTS = (Fact.EVENT_ID, Fact.CONTEXT, Fact.GRAPH_ELEMENTS)


def _folder(*candidates: str | None) -> str | None:
    """The first that is not blank: absolute, with links resolved if it exists."""
    chosen = next((text for each in candidates if (text := (each or "").strip())), None)
    if chosen is not None and "\0" in chosen:
        raise Invalid("A folder's path cannot hold a NUL character.")
    if chosen is None or (paths.is_absolute(chosen) and not os.path.isabs(chosen)):  # another system's
        return chosen
    chosen = os.path.abspath(os.path.expanduser(chosen))
    return os.path.realpath(chosen) if os.path.exists(chosen) else chosen


def _insert(uid: str | None, **columns: Any) -> Session:
    uid, time = uid or str(uuid.uuid4()), base.next_time()
    if sessions.by_uid(uid) is not None:
        raise Conflict(f"A session with the id “{uid}” exists already.")
    session: Session = Session.create(
        uid=uid, source_id=uid, agent=NATIVE, native=True, created_at=time, updated_at=time, **columns
    )
    base.save(session, touch=False)
    events.forget_old()
    events.emit("session.created", uid, None, projectID=records.project_id(session))
    return session


class Sessions(OperationGroup):
    @writes
    def create(
        self,
        session_id: Id | None = None,
        *,
        user: str | None = None,
        agent_type: str | None = None,
        title: str | None = None,
        directory: str | None = None,
        workspace: str | None = None,
        project_id: str | None = None,
        model: str | None = None,
        provider: str | None = None,
    ) -> records.Session:
        """The workspace is `workspace`, else `directory`, else the default. A taken id is a `Conflict`."""
        folder, directory = (
            _folder(workspace, directory, self._settings.default_workspace),
            (directory or "").strip(),
        )
        session = _insert(
            session_id,
            user=user or DEFAULT_USER,
            agent_type=agent_type,
            custom_title=title,
            workspace=folder,
            directory=folder if directory in ("", ".") else directory,
            project_id=None if folder else project_id,
            model=model,
            provider=provider,
        )
        return session_record(session)

    @writes
    def ensure(self, user: str | None = None, name: str | None = None) -> records.Session:
        """Find or create the session that has the caller's own key, such as a chat id."""
        user, name = user or DEFAULT_USER, name or DEFAULT_NAME
        found = sessions.by_name(user, name)
        folder = _folder(self._settings.default_workspace)
        return session_record(found or _insert(None, user=user, name=name, workspace=folder))

    @reads
    def get(self, session_id: str) -> records.Session | None:
        session = sessions.by_uid(session_id)
        return session_record(session) if session else None

    @reads
    def find(
        self,
        *,
        user: str | None = None,
        agent_type: str | None = None,
        archived: bool | None = None,
        workspace: str | None = None,
        text: str | None = None,
        limit: Count | None = None,
        offset: Count = 0,
    ) -> list[records.Session]:
        """Newest first. Filters combine; `text` is looked for in the title and the directory, in any case."""
        wanted = SessionFilter(
            agent=agent_type, workspace=_folder(workspace) or workspace, user=user, archived=archived
        )
        found = [
            session
            for session in sessions.listing(wanted, everything=True)
            if not text or any(text.casefold() in each.casefold() for each in _searched(session))
        ]
        return [session_record(session) for session in found[offset:][:limit]]

    @writes
    def update(
        self,
        session_id: str,
        *,
        title: str | UnsetType | None = UNSET,
        archived: bool | UnsetType = UNSET,
        agent_type: str | UnsetType | None = UNSET,
        model: str | UnsetType | None = UNSET,
        provider: str | UnsetType | None = UNSET,
    ) -> bool:
        """Changes only what is passed; None clears. Of an imported session, only `title` and `archived`."""
        if (session := sessions.by_uid(session_id)) is None:
            return False
        described = {"agent_type": agent_type, "model": model, "provider": provider}
        if not session.native and any(value is not UNSET for value in described.values()):
            raise ReadOnly("An imported session's agent and model are its source's. Fork it first.")
        given = {
            name: value
            for name, value in (described | {"custom_title": title, "archived": archived}).items()
            if value is not UNSET
        }
        for name, value in given.items():
            setattr(session, name, value)
        if given:
            base.save(session)
        return True

    @erases
    def delete(self, session_id: str, *, purge_history: bool = False) -> bool:
        """With all that belongs to it, subagents too. Forks live on, and a deleted import stays deleted.

        With `purge_history`, the copies of the files that its reverts changed go too.
        """
        if session := sessions.by_uid(session_id):
            if purge_history:
                journal.purge(
                    session_uids=[sessions.uid_of(each) or "" for each in sessions.with_subagents(session.id)]
                )
            deletion.delete_session(session)
        return session is not None

    @erases
    def clear(self, session_id: str) -> bool:
        """Remove turns, messages, edits, restore points and summary. Title and metadata stay."""
        if session := base.native_or_none(session_id):
            deletion.clear(base.not_running(session))
            base.save(session)
        return session is not None

    @erases
    def prune(
        self, *, user: str | None = None, agent_type: str | None = None, everything: bool = False
    ) -> int:
        """Delete every session that matches, and give their number. Needs a filter or `everything`."""
        if user is None and agent_type is None and not everything:
            raise Invalid("Say which sessions to prune: by user, by agent type, or everything=True.")
        matching = sessions.listing(SessionFilter(agent=agent_type, user=user), everything=True)
        for uid in (session.uid for session in matching):
            if session := sessions.by_uid(uid):  # a subagent may have gone with its parent
                deletion.delete_session(session)
        return len(matching)

    @writes
    def share(self, session_id: str) -> str:
        """The session's share id, made on first use. Nothing is published anywhere."""
        session = base.existing(session_id)
        if (share_id := facts.get(session.id, Fact.SHARE_ID)) is None:
            facts.put(session.id, Fact.SHARE_ID, share_id := str(uuid.uuid4()))
            base.save(session, touch=False)
        return str(share_id)

    @writes
    def unshare(self, session_id: str) -> bool:
        """Forget the share id, so that the next one differs."""
        if session := sessions.by_uid(session_id):
            facts.put(session.id, Fact.SHARE_ID, None)
            base.save(session, touch=False)
        return session is not None

    @reads
    def status(self, session_id: str) -> records.Status | None:
        session = sessions.by_uid(session_id)
        return status_of(session) if session else None

    @writes
    def attach(self, session_id: str, workspace: Id, reason: str = "manual_attach") -> bool:
        """Give the session another workspace, and note the move. No file moves."""
        if (session := sessions.by_uid(session_id)) is None:
            return False
        target, earlier = _folder(workspace), facts.get(session.id, Fact.ATTACHED)
        move = {
            "from": session.folder,
            "to": target,
            "time": clock.now(),
            "reason": reason.strip() or "manual_attach",
        }
        facts.put(
            session.id, Fact.ATTACHED, move | {"origin": earlier.get("origin") if earlier else session.folder}
        )
        if session.native:
            session.workspace, session.directory, session.location = target, target, None
            conversation.make_edit_paths_relative(session)
        else:
            session.location = target  # which a later import leaves alone
        base.save(session)
        events.emit(
            "session.attached",
            session.uid,
            None,
            workspaceRoot=target,
            attachedFromWorkspace=move["from"],
            attachedToWorkspace=target,
            attachReason=move["reason"],
        )
        return True

    @writes
    def fork(
        self,
        session_id: str,
        *,
        through_turn: str | None = None,
        before_turn: str | None = None,
        turn_ids: Mapping[str, Id] | None = None,
    ) -> records.Session:
        """A native copy of any session, through a turn or up to one. `turn_ids` is as in `turns.remap`."""
        parent = base.existing(session_id)
        state = conversation.capture(parent)
        keys = [turn.key for turn in state.turns]
        for name, included in ((through_turn, 1), (before_turn, 0)):
            if name is not None and name not in keys:
                raise NotFound(f"That session has no turn “{name}”.")
            keys = keys if name is None else keys[: keys.index(name) + included]
        state = state.remapped(conversation.checked_renames(keys, turn_ids or {key: key for key in keys}))
        state.turns = [structs.replace(turn, copied=True) for turn in state.turns]
        state.facts = {
            turn: {
                name: value
                for name, value in values.items()
                if name in _FORKED_FACTS or name.startswith(Fact.MESSAGE_DATA)
            }
            for turn, values in state.facts.items()
        }
        fork = _insert(
            None,
            user=parent.user,
            agent_type=parent.agent_type or (None if parent.native else parent.agent),
            custom_title=f"{parent.title} (fork)",
            workspace=parent.folder,
            directory=parent.location or parent.directory,
            parent_id=parent.id,
            relation=Relation.FORK.value,
            **{name: getattr(parent, name) for name in ("project_id", "model", "provider", "branch", "head")},
        )
        conversation.restore(fork, state)
        for name, value in facts.of(parent.id).items():
            if name.startswith(METADATA):
                facts.put(fork.id, name, value)
        runs.copy_denials(parent, fork)
        conversation.add_restore_point(fork)
        base.save(fork, touch=False)
        base.save(parent, touch=False)
        return session_record(fork)

    @reads
    def children(self, session_id: str) -> list[records.Session]:
        """Direct forks, oldest first."""
        parent = sessions.by_uid(session_id)
        return [
            session_record(each)
            for each in (sessions.children(parent) if parent else ())
            if not (each.is_subagent or each.is_transcript)
        ]


def _searched(session: Session) -> tuple[str, str]:
    return session.title, session.location or session.directory or session.workspace or ""


def status_of(session: Session) -> records.Status:
    share_id = facts.get(session.id, Fact.SHARE_ID)
    return records.Status(
        archived=session.archived,
        shared=share_id is not None,
        share_id=share_id,
        parent_id=sessions.uid_of(session.parent_id),
        restore_points=len(conversation.restore_points(session)),
        can_unrewind=bool(conversation.restore_points(session, set_aside=True)),
    )
