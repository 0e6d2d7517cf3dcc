"""Which sessions a command, a search, the API or the window was asked for."""

import os
from collections.abc import Callable
from functools import cache
from typing import Protocol

from msgspec import Struct

from session_browser.domain import paths
from session_browser.store.models import Session


class Filterable(Protocol):
    """What a filter reads: a `Session`, or a lighter copy of one."""

    @property
    def id(self) -> int: ...
    @property
    def agent(self) -> str: ...
    @property
    def agent_type(self) -> str | None: ...
    @property
    def user(self) -> str: ...
    @property
    def machine(self) -> str | None: ...
    @property
    def archived(self) -> bool: ...
    @property
    def workspace(self) -> str | None: ...
    @property
    def location(self) -> str | None: ...
    @property
    def directory(self) -> str | None: ...
    @property
    def repository(self) -> str | None: ...


class SessionFilter(Struct, frozen=True, kw_only=True):
    """A session must meet every condition that is not None."""

    agent: str | None = None  # a reader's short name, or a native session's agent type
    agent_alias: str | None = None  # matches as well: the short name, where `agent` is a reader's label
    workspace: str | None = None  # where the project was or is now, in any spelling
    user: str | None = None
    machine: str | None = None  # a host, or empty for this machine
    # Part of a name, as typed in a search, in any case.
    agent_part: str = ""
    project_part: str = ""
    machine_part: str = ""
    archived: bool | None = None
    ids: frozenset[int] | None = None

    def predicate(self) -> Callable[[Filterable], bool]:
        """A test for one pass over the sessions. It reads the disk only to follow links."""
        agents = {self.agent, self.agent_alias} - {None}
        wanted_folders = _spellings(self.workspace) if self.workspace else set()
        if self.workspace and not paths.is_absolute(self.workspace):
            wanted_folders |= _spellings(os.path.abspath(os.path.expanduser(self.workspace)))

        has_parts = self.agent_part or self.project_part or self.machine_part

        @cache
        def is_wanted(folder: str | None) -> bool:
            return bool(folder and wanted_folders & _spellings(folder))

        def matches(session: Filterable) -> bool:
            if agents and session.agent not in agents and session.agent_type not in agents:
                return False
            if has_parts and not self.has_parts(
                f"{session.agent} {session.agent_type or ''}",
                paths.project_name(session.repository or session.location or session.workspace),
                session.machine or "",
            ):
                return False
            if self.ids is not None and session.id not in self.ids:
                return False
            if self.user is not None and session.user != self.user:
                return False
            if self.machine is not None and (session.machine or "") != self.machine:
                return False
            if self.archived is not None and session.archived != self.archived:
                return False
            if self.workspace is None:
                return True
            return any(
                map(is_wanted, (session.workspace, session.location, session.directory, session.repository))
            )

        return matches

    def has_parts(self, agent: str, project: str, machine: str) -> bool:
        pairs = ((self.agent_part, agent), (self.project_part, project), (self.machine_part, machine))
        return all(
            part.casefold().replace(" ", "-") in name.casefold().replace(" ", "-") for part, name in pairs
        )

    def session_ids(self) -> list[int]:
        """The ids of the matching sessions, the most recently updated first."""
        rows = Session.select(
            Session.id,
            Session.agent,
            Session.agent_type,
            Session.user,
            Session.machine,
            Session.archived,
            Session.workspace,
            Session.location,
            Session.directory,
            Session.repository,
        ).order_by(Session.updated_at.desc())
        matches = self.predicate()
        return [row.id for row in rows.namedtuples() if matches(row)]


ANY_SESSION = SessionFilter()


def _spellings(folder: str) -> set[str]:
    """The normalised path and, if it can be on this machine, the path with its links resolved."""
    normalised = paths.absolute(folder, None)
    if paths.is_on_this_machine(folder):
        return {normalised, paths.absolute(os.path.realpath(folder), None)}
    return {normalised}
