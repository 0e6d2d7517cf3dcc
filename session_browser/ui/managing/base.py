"""What the managing commands share: the open session, and one command at a time."""

from collections.abc import Awaitable, Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from session_browser.api.browser import Browser
from session_browser.ui.navigation import Navigation
from session_browser.ui.scope import Scope
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks


class Commands:
    def __init__(
        self, window: QWidget, browser: Browser, tasks: Tasks, status: Status, navigation: Navigation
    ):
        self._window, self._browser, self._store = window, browser, browser.store
        self._tasks, self._status, self._navigation = tasks, status, navigation
        self._needs: dict[QAction, Callable[[Scope], bool]] = {}

    def always(self, action: QAction, command: Callable[[], Awaitable[None]]) -> None:
        action.triggered.connect(lambda: self._tasks.once("manage", self._run(command)))

    def on_session(
        self,
        action: QAction,
        command: Callable[[Scope], Awaitable[None]],
        needs: Callable[[Scope], bool] = bool,
    ) -> None:
        """The command gets the scope as it was when chosen, whatever is open by the time it has asked."""

        async def with_scope() -> None:
            await self._navigation.arrived()
            if (scope := self._navigation.scope) is not None and needs(scope):
                await command(scope)

        self._needs[action] = needs
        self.always(action, with_scope)

    def update(self) -> None:
        scope = self._navigation.scope
        for action, needs in self._needs.items():
            action.setEnabled(scope is not None and needs(scope))

    async def _run(self, command: Callable[[], Awaitable[None]]) -> None:
        await command()
        self._browser.feed.wake()


def is_native(scope: Scope) -> bool:
    return scope.view.session.native


def has_one_turn(scope: Scope) -> bool:
    return len(scope.turn_ids) == 1
