"""Turns the revert commands, and what is on show, into requests."""

from session_browser.revert.plan import RevertRequest, UndoRequest
from session_browser.ui.actions import Actions
from session_browser.ui.diff.rows import RowKind
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.navigation import Navigation
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.scope import Extent


class RevertCommands:
    def __init__(self, actions: Actions, navigation: Navigation, diff: DiffWidget, flow: RevertFlow) -> None:
        self._actions, self._navigation, self._diff, self._flow = actions, navigation, diff, flow
        actions.revert_turns.triggered.connect(lambda: self._start())
        actions.rewind.triggered.connect(self._rewind)
        actions.revert_file.triggered.connect(lambda: self._revert_part(hunk=False))
        actions.revert_hunk.triggered.connect(lambda: self._revert_part(hunk=True))
        actions.undo.triggered.connect(lambda: flow.start(UndoRequest()))
        self.update()

    def update(self) -> None:
        scope, actions = self._navigation.scope, self._actions
        name = (
            "Turn"
            if scope is None
            else "Session"
            if scope.extent is Extent.SESSION
            else scope.turns_name.title()
        )
        actions.revert_turns.setText(f"&Revert {name}…")
        actions.revert_turns.setEnabled(scope is not None and bool(scope.edits))
        actions.rewind.setEnabled(scope is not None and bool(scope.turn_ids) and scope.view.session.edits > 0)

    def _start(
        self, turns: tuple[int, ...] = (), paths: tuple[str, ...] = (), hunks: tuple[int, ...] = ()
    ) -> None:
        if (scope := self._navigation.scope) is not None:
            self._flow.start(RevertRequest(scope.view.session.uid, turns or scope.numbers, paths, hunks))

    def _rewind(self) -> None:
        if (scope := self._navigation.scope) is not None:
            self._start(tuple(range(scope.turns[0].number, len(scope.view.turns) + 1)))

    def _revert_part(self, hunk: bool) -> None:
        if (row := self._diff.current) is not None:
            file = self._diff.files[row.file]
            in_hunk = hunk and file.hunks and row.kind is not RowKind.HUGE
            self._start(paths=(file.change.path,), hunks=(file.first_hunk + row.hunk,) if in_hunk else ())
