"""The base of the classes that group the window's actions."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from PySide6.QtWidgets import QMainWindow

from session_browser.ui.actions import Actions, Condition
from session_browser.ui.backend.browser import Browser
from session_browser.ui.navigation import Navigation
from session_browser.ui.scope import Scope
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks


class Services(NamedTuple):
    window: QMainWindow
    actions: Actions
    browser: Browser
    tasks: Tasks
    status: Status
    navigation: Navigation


class Commands:
    """Of all actions that are coroutines, one runs at a time."""

    def __init__(self, services: Services) -> None:
        self._window, self._actions, self._browser, self._tasks, self._status, self._navigation = services
        self._store = self._browser.store
        self._actions.bind(self, self._start)

    def update(self) -> None:
        """Called when the session or the turn on show has changed."""

    def _start(self, command: Callable[..., Awaitable[None]], needs: Condition | None) -> None:
        self._tasks.once("manage", self._run(command, needs))

    async def _run(self, command: Callable[..., Awaitable[None]], needs: Condition | None = None) -> None:
        if needs is None:
            await command()
        else:
            await self._navigation.arrived()
            # The command keeps this scope, whatever is open by the time it has asked its questions.
            if (scope := self._navigation.scope) is not None and needs(scope):
                await command(scope)
        self._browser.feed.wake()


def is_native(scope: Scope) -> bool:
    return scope.view.session.native


def has_one_turn(scope: Scope) -> bool:
    return len(scope.turn_ids) == 1
