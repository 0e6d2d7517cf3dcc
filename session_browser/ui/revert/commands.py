"""Turns the revert commands, and what is on show, into requests."""

from session_browser.revert.plan import RevertRequest, UndoRequest
from session_browser.ui.actions import Actions
from session_browser.ui.panels.host import SidePane
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.session_commands import Commands


class RevertCommands(Commands):
    def bind(self, actions: Actions, side: SidePane, flow: RevertFlow) -> None:
        self._actions, self._side, self._flow = actions, side, flow
        self.on_session(actions.revert_turns, self._revert, lambda scope: bool(scope.edits))
        self.on_session(
            actions.rewind, self._rewind, lambda scope: bool(scope.turn_ids and scope.view.session.edits)
        )
        actions.revert_file.triggered.connect(lambda: self._revert_part(hunk=False))
        actions.revert_hunk.triggered.connect(lambda: self._revert_part(hunk=True))
        actions.undo.triggered.connect(lambda: flow.start(UndoRequest()))

    def update(self) -> None:
        super().update()
        scope = self._navigation.scope
        name = (
            "Turn"
            if scope is None
            else "Session"
            if scope.extent is Extent.SESSION
            else scope.turns_name.title()
        )
        self._actions.revert_turns.setText(f"&Revert {name}…")

    async def _revert(self, scope: Scope) -> None:
        self._flow.start(RevertRequest(scope.view.session.uid, scope.numbers))

    async def _rewind(self, scope: Scope) -> None:
        turns = range(scope.turns[0].number, len(scope.view.turns) + 1)
        self._flow.start(RevertRequest(scope.view.session.uid, tuple(turns)))

    def _revert_part(self, hunk: bool) -> None:
        """Only ever of the diff that is in sight."""
        scope, diff = self._side.changes.scope_on_show, self._side.changes.diff
        if (
            scope is None
            or self._tasks.is_running("session")
            or (row := diff.current) is None
            or (hunk and not diff.can_revert(row))
        ):
            return
        file = diff.files[row.file]
        hunks = (file.first_hunk + row.hunk,) if hunk else ()
        self._flow.start(RevertRequest(scope.view.session.uid, scope.numbers, (file.change.path,), hunks))
