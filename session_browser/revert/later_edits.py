"""What recorded turns, of any session, did to a file after the change being reverted."""

from collections.abc import Collection, Mapping, Sequence

from session_browser.diff.lines import normalise
from session_browser.diff.net import hunks_of
from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind
from session_browser.domain.text import one_line
from session_browser.revert.plan import Culprit, Step
from session_browser.store import edits, file_edits, journal
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace


class LaterWork:
    """Leaves out edits that are already reverted, and those in `planned`, which are about to be."""

    def __init__(
        self,
        workspace: Workspace,
        session: Session | None,
        planned: Collection[int],
        moved_to: Mapping[str, str] | None = None,
    ) -> None:
        self._workspace, self._session, self._planned = workspace, session, set(planned)
        self._moved_to = moved_to or {}  # by commands
        self._touches: dict[str, list[FileEdit]] = {}

    def changes(self, step: Step) -> Sequence[Change]:
        return edits.changes(touch.info for touch in self._lineage(step))

    def culprits(self, step: Step, suspect_lines: set[bytes] | None) -> list[Culprit]:
        """Later turns that added or removed one of these lines; with None, all that touched the file."""
        touches = [touch for name in self._names(step) for touch in self._after(step, name)]
        suspects = {normalise(line).strip() for line in suspect_lines or ()}
        suspects = suspects - {b""} or suspects
        return [
            culprit_of(touch, self._session)
            for touch, change in zip(touches, edits.changes(touch.info for touch in touches), strict=True)
            if suspect_lines is None or _changes_any(change, suspects)
        ]

    def present_name(self, step: Step) -> str:
        """What the step's file is called after later renames."""
        renames = [touch.info.path for touch in self._lineage(step) if touch.info.kind == Kind.RENAME]
        name, moves = renames[-1] if renames else step.change.path, dict(self._moved_to)
        while name in moves:
            name = moves.pop(name)
        return name

    def _lineage(self, step: Step) -> list[FileEdit]:
        """The later edits of the step's own file, and not those of another that has since taken its name."""
        name, found = step.change.path, list[FileEdit]()
        pending = [] if "\0" in name else self._after(step, name)
        while pending:
            found.append(touch := pending.pop(0))
            if touch.info.kind == Kind.DELETE:
                break
            if touch.info.kind == Kind.RENAME:
                name, seen = self._our_name(touch), {each.info.id for each in found}
                found[-1] = touch._replace(info=touch.info._replace(path=name))
                since = Step(step.change, [touch.info.id], touch.info.time)
                pending = [each for each in self._after(since, name) if each.info.id not in seen]
        return found

    def _our_name(self, touch: FileEdit) -> str:
        ours = self._session.workspace if self._session else None
        name = paths.relative(paths.absolute(touch.info.path, touch.session.workspace), ours)
        return paths.relative(name, str(self._workspace.root))

    def _names(self, step: Step) -> list[str]:
        return list(dict.fromkeys((step.change.path, step.change.old_path, self.present_name(step))))

    def _side(self, touches: list[FileEdit], own: list[int], time: int) -> list[FileEdit]:
        """`own` are the indexes of the step's edits."""
        return touches[own[-1] + 1 :] if own else [t for t in touches if (t.info.time or 0) >= time]

    def _after(self, step: Step, name: str) -> list[FileEdit]:
        if name not in self._touches:
            recorded = paths.absolute(name, self._session.workspace) if self._session else None
            self._touches[name] = file_edits.of_file(self._workspace.root / name, recorded)
        touches = self._touches[name]
        own = [index for index, touch in enumerate(touches) if touch.info.id in step.edit_ids]
        later = self._side(touches, own, step.time or 0)
        gone = journal.wholly_reverted([touch.info.id for touch in later])
        return [touch for touch in later if touch.info.id not in gone | self._planned]


def culprit_of(touch: FileEdit, session: Session | None) -> Culprit:
    """Named as seen from `session`."""
    name = f"turn {touch.turn.number}"
    if session is None or touch.session.id != session.id:
        name += f" of “{one_line(touch.session.title, 40)}”"
    return Culprit(touch.turn.id, name, touch.turn.title)


def _changes_any(change: Change, suspects: set[bytes]) -> bool:
    hunks = hunks_of(change)
    changed = {normalise(line[1:]).strip() for hunk in hunks for line in hunk.lines if line[:1] != b" "}
    return bool(changed & suspects) or (not hunks and change.kind is not Kind.RENAME)
