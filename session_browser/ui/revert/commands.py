"""Turns the commands that revert, reapply, stage and commit, and what is on show, into requests."""

from session_browser.diff.lines import only_lines
from session_browser.diff.net import hunks_of
from session_browser.domain.changes import Change, Hunk
from session_browser.domain.text import count
from session_browser.history.authors import Evidence
from session_browser.revert.plan import ProjectRequest, RevertRequest, Selection, UndoRequest, Verb
from session_browser.revert.request import only_hunks
from session_browser.ui.actions import action
from session_browser.ui.backend.project import ProjectDiff
from session_browser.ui.commands import Commands, Services
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.scope import Extent, Scope


def _can_rewind(scope: Scope) -> bool:
    return bool(scope.turn_ids and (scope.view.session.edits or scope.view.commands))


def _has_changes(scope: Scope) -> bool:
    return scope.has_changes


class RevertCommands(Commands):
    def __init__(self, services: Services, changes: DiffPane, flow: RevertFlow) -> None:
        super().__init__(services)
        self._changes, self._flow = changes, flow
        changes.diff.undo_requested.connect(lambda operation: flow.start(UndoRequest(operation), ask=False))

    def update(self) -> None:
        scope = self._navigation.scope
        name = "Turn"
        if scope is not None:
            name = "These Turns" if scope.extent is Extent.NEW else scope.name.title()
        self._actions.revert_turns.setText(f"&Revert {name}…")
        self._actions.commit_turns.setText(f"&Commit {name}…")
        self._actions.stage_turns.setText(f"&Stage {name}…")
        self._actions.reapply.setText(f"&Reapply {name}…")

    @action("revert", "&Revert Turn…", "Ctrl+R", needs=_has_changes)
    async def _revert_turns(self, scope: Scope) -> None:
        self._whole(scope, Verb.REVERT)

    @action("revert", "Re&wind Files to Before This Turn…", "Ctrl+Shift+R", needs=_can_rewind)
    async def _rewind(self, scope: Scope) -> None:
        turns = range(scope.turns[0].number, len(scope.view.turns) + 1)
        self._flow.start(RevertRequest(scope.view.session.uid, tuple(turns)))

    @action("revert", "Revert This &File…", "Ctrl+Shift+E")
    def _revert_file(self) -> None:
        self._part(Verb.REVERT, hunk=False)

    @action("revert", "Revert This &Hunk…", "Ctrl+Shift+H")
    def _revert_hunk(self) -> None:
        self._part(Verb.REVERT, hunk=True)

    @action("revert", "Revert S&elected Lines…", "Ctrl+Shift+L")
    def _revert_lines(self) -> None:
        scope, (at, chosen) = self._changes.scope_on_show, self._changes.diff.selected_changes()
        if scope is None or self._tasks.is_running("session"):
            return
        if not chosen:
            self._status.say("Select some changed lines first.")
            return
        file = self._changes.diff.files[at]
        hunks = {number: only_lines(file.hunks[number], lines) for number, lines in sorted(chosen.items())}
        self._selection(scope, Verb.REVERT, at, hunks, count(sum(map(len, chosen.values())), "line"))

    @action("commit", "&Commit…", "Ctrl+Shift+G", needs=_has_changes)
    async def _commit_turns(self, scope: Scope) -> None:
        self._whole(scope, Verb.COMMIT)

    @action("commit", "Commit This &File…")
    def _commit_file(self) -> None:
        self._part(Verb.COMMIT, hunk=False)

    @action("commit", "Commit This &Hunk…")
    def _commit_hunk(self) -> None:
        self._part(Verb.COMMIT, hunk=True)

    @action("stage", "&Stage…", needs=_has_changes)
    async def _stage_turns(self, scope: Scope) -> None:
        self._whole(scope, Verb.STAGE)

    @action("stage", "Stage This F&ile…")
    def _stage_file(self) -> None:
        self._part(Verb.STAGE, hunk=False)

    @action("stage", "Stage This H&unk…", "Ctrl+Alt+S")
    def _stage_hunk(self) -> None:
        self._part(Verb.STAGE, hunk=True)

    @action("reapply", "&Reapply…", needs=lambda scope: bool(scope.edits or scope.commands))
    async def _reapply(self, scope: Scope) -> None:
        self._whole(scope, Verb.REAPPLY)

    @action("undo", "Undo This &Hunk’s Revert")
    def _undo_hunk(self) -> None:
        diff = self._changes.diff
        if diff.current and (operation := diff.reverted_by(diff.current)):
            diff.undo_requested.emit(operation)

    @action("undo", "&Undo Last Revert…", "Ctrl+Z")
    def _undo(self) -> None:
        self._flow.start(UndoRequest())

    def _whole(self, scope: Scope, verb: Verb) -> None:
        if scope.extent is not Extent.PROJECT:
            self._flow.start(
                RevertRequest(
                    scope.view.session.uid,
                    scope.numbers,
                    of_session=scope.extent is Extent.SESSION,
                    verb=verb,
                )
            )
        elif (project := self._changes.project) and (files := project.changes.files):
            behind = [each for file in files for own in file.behind for each in own]
            self._in_project(
                project, verb, [file.change for file in files], count(len(files), "file"), behind
            )

    def _part(self, verb: Verb, hunk: bool) -> None:
        """Only ever of the diff that is in sight."""
        scope, diff = self._changes.scope_on_show, self._changes.diff
        if (
            scope is None
            or self._tasks.is_running("session")
            or (row := diff.current) is None
            or (hunk and not diff.can_revert(row))
        ):
            return
        file = diff.files[row.file]
        if (project := self._changes.project) and not hunk:
            behind = [each for own in project.changes.files[row.file].behind for each in own]
            self._in_project(project, verb, [file.change], file.change.path, behind)
        elif scope.extent >= Extent.NEW and file.hunks:  # no other diff has the same hunks
            hunks = {row.hunk: file.hunks[row.hunk]} if hunk else dict(enumerate(hunks_of(file.change)))
            self._selection(scope, verb, row.file, hunks, count(len(hunks), "hunk"))
        else:
            numbers = (file.first_hunk + row.hunk,) if hunk else ()
            self._flow.start(
                RevertRequest(
                    scope.view.session.uid,
                    scope.numbers,
                    (file.change.path,),
                    numbers,
                    of_session=scope.extent is Extent.SESSION,
                    verb=verb,
                )
            )

    def _selection(self, scope: Scope, verb: Verb, file: int, hunks: dict[int, Hunk], name: str) -> None:
        change = self._changes.diff.files[file].change
        if project := self._changes.project:
            behind = [
                each
                for at, own in enumerate(project.changes.files[file].behind)
                if at in hunks
                for each in own
            ]
            self._in_project(
                project, verb, [only_hunks(change, [*hunks.values()])], f"{name} of {change.path}", behind
            )
        else:
            selection = Selection(change, tuple(hunks.values()), name)
            self._flow.start(
                RevertRequest(
                    scope.view.session.uid, scope.numbers, (change.path,), selection=selection, verb=verb
                )
            )

    def _in_project(
        self, project: ProjectDiff, verb: Verb, changes: list[Change], name: str, behind: list[Evidence]
    ) -> None:
        edit_ids = tuple({each.info.id for each in behind if each.info})
        turn_ids = tuple({each.author.turn.id for each in behind})
        self._flow.start(
            ProjectRequest(str(project.changes.root), tuple(changes), name, verb, edit_ids, turn_ids)
        )
