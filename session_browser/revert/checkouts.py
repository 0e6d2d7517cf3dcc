"""Where a session's project is on this machine, when it has moved or the session ran elsewhere."""

import os
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.errors import WorkspaceMissing
from session_browser.store import edits, sessions
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_USUAL_PARENTS = ("", "code", "dev", "git", "projects", "Projects", "repos", "source/repos", "src", "work")
_MOST_COMPARED, _MOST_OFFERED = 50, 5


def workspace_of(session: Session, chosen: str | None = None) -> Workspace:
    """Raises `WorkspaceMissing` with the folders that may be it. None of them is used unasked."""
    try:
        return Workspace(chosen or session.folder)
    except WorkspaceMissing as error:
        if chosen:
            raise
        is_remote = session.machine and not session.location
        text = f"This session ran on {session.machine}, in {session.workspace}." if is_remote else str(error)
        raise WorkspaceMissing(text, _likely_folders(session), session.machine) from None


def _likely_folders(session: Session) -> list[str]:
    """Those with the project's name, the ones that have most of the edited files first."""
    if not (name := paths.absolute(session.workspace or "/", None).rpartition("/")[2]):
        return []
    known = [each for each in sessions.local_folders() if paths.is_on_this_machine(each)]
    parents = {*(str(Path.home() / each) for each in _USUAL_PARENTS), *map(os.path.dirname, known)}
    named = {os.path.join(parent, name) for parent in parents} | {os.getcwd()}
    edited = [path for path in edits.paths_of(session.id, _MOST_COMPARED) if not paths.is_absolute(path)]
    shared = {
        os.path.realpath(folder): sum(os.path.lexists(os.path.join(folder, path)) for path in edited)
        for folder in named
        if os.path.basename(folder) == name and os.path.isdir(folder)
    }
    return sorted(filter(shared.__getitem__, shared), key=lambda each: (-shared[each], each))[:_MOST_OFFERED]
