"""Which sessions belong to a project."""

import os
from functools import cache
from pathlib import Path

from session_browser.domain.paths import is_on_this_machine
from session_browser.git.worktrees import main_folder
from session_browser.store import sql
from session_browser.store.models import Session


def top_of(folder: str) -> str:
    """The checkout that holds a folder, else the folder. A home that is a repository is no project."""
    real = Path(os.path.realpath(folder))
    above = (each for each in real.parents if not Path.home().resolve().is_relative_to(each))
    return str(next((each for each in (real, *above) if os.path.lexists(each / ".git")), real))


def session_ids(folder: str) -> list[int]:
    """Those that worked in this checkout or in a worktree of the same repository, the latest first."""

    @cache
    def project(place: str) -> str:
        if not is_on_this_machine(place):
            return ""
        return os.path.realpath(main_folder(top := top_of(place)) or top)

    wanted = project(os.path.abspath(folder))
    rows = Session.select(Session.id, Session.location, Session.workspace, Session.repository).where(
        Session.machine.is_null() | Session.location.is_null(False)
    )
    return [
        session_id
        for session_id, location, workspace, repository in sql.tuples(
            rows.order_by(Session.updated_at.desc())
        )
        if project(location or repository or workspace or "") == wanted
    ]
