"""Turns the revert commands, and what is on show, into requests."""

from session_browser.diff.lines import only_lines
from session_browser.domain.text import count
from session_browser.revert.plan import RevertRequest, Selection, UndoRequest
from session_browser.ui.actions import action
from session_browser.ui.commands import Commands, Services
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.scope import Extent, Scope


def _can_rewind(scope: Scope) -> bool:
    return bool(scope.turn_ids and (scope.view.session.edits or scope.view.commands))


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

    @action("revert", "&Revert Turn…", "Ctrl+R", needs=lambda scope: bool(scope.edits or scope.commands))
    async def _revert_turns(self, scope: Scope) -> None:
        self._flow.start(RevertRequest(scope.view.session.uid, scope.numbers))

    @action("revert", "Re&wind Files to Before This Turn…", "Ctrl+Shift+R", needs=_can_rewind)
    async def _rewind(self, scope: Scope) -> None:
        turns = range(scope.turns[0].number, len(scope.view.turns) + 1)
        self._flow.start(RevertRequest(scope.view.session.uid, tuple(turns)))

    @action("revert", "Revert This &File…", "Ctrl+Shift+E")
    def _revert_file(self) -> None:
        self._revert_part(hunk=False)

    @action("revert", "Revert This &Hunk…", "Ctrl+Shift+H")
    def _revert_hunk(self) -> None:
        self._revert_part(hunk=True)

    @action("revert", "Revert Selected &Lines…", "Ctrl+Shift+L")
    def _revert_lines(self) -> None:
        scope, (at, chosen) = self._changes.scope_on_show, self._changes.diff.selected_changes()
        if scope is None or self._tasks.is_running("session"):
            return
        if not chosen:
            self._status.say("Select some changed lines first.")
            return
        file = self._changes.diff.files[at]
        hunks = tuple(only_lines(file.hunks[number], lines) for number, lines in sorted(chosen.items()))
        self._revert_selection(
            scope, Selection(file.change, hunks, count(sum(map(len, chosen.values())), "line"))
        )

    def _revert_selection(self, scope: Scope, selection: Selection) -> None:
        self._flow.start(
            RevertRequest(
                scope.view.session.uid, scope.numbers, (selection.change.path,), selection=selection
            )
        )

    @action("undo", "Undo This &Hunk’s Revert")
    def _undo_hunk(self) -> None:
        diff = self._changes.diff
        if diff.current and (operation := diff.reverted_by(diff.current)):
            diff.undo_requested.emit(operation)

    @action("undo", "&Undo Last Revert…", "Ctrl+Z")
    def _undo(self) -> None:
        self._flow.start(UndoRequest())

    def _revert_part(self, hunk: bool) -> None:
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
        if scope.extent is Extent.NEW and file.hunks:  # no other diff has the same hunks
            part = (file.hunks[row.hunk],) if hunk else tuple(file.hunks)
            self._revert_selection(scope, Selection(file.change, part, count(len(part), "hunk")))
            return
        hunks = (file.first_hunk + row.hunk,) if hunk else ()
        self._flow.start(
            RevertRequest(
                scope.view.session.uid,
                scope.numbers,
                (file.change.path,),
                hunks,
                of_session=scope.extent is Extent.SESSION,
            )
        )
