"""The runner that the window and the server use."""

import asyncio
from typing import TYPE_CHECKING

from session_browser.agents.settings import agent_command
from session_browser.domain.errors import WorkspaceMissing
from session_browser.runs import RunContext, RunError, supervisor
from session_browser.workspace.files import Workspace

if TYPE_CHECKING:
    from session_browser.agents.exchange import Exchange


class ConfiguredAgent:
    """Reads the user's settings at each run, so a change needs no restart.

    The agent has `startup` seconds for each opening request. After that it may say nothing for `silence`
    seconds, not counting the time that it waits for an answer from us.
    """

    def __init__(self, *, startup: float = 60, silence: float = 900) -> None:
        self._startup, self._silence = startup, silence

    async def run(self, context: RunContext) -> None:
        if (command := await asyncio.to_thread(agent_command)) is None:
            raise RunError(supervisor.NO_RUNNER)
        if not (folder := context.session.workspace):
            raise RunError("This session has no project folder for an agent to work in.")
        try:
            workspace = await asyncio.to_thread(Workspace, folder)
        except WorkspaceMissing:
            raise RunError(f"The session’s project folder is missing: {folder}") from None
        exchange = await asyncio.to_thread(_load_exchange)
        await exchange(context, workspace, self._startup, self._silence).run(command)


def _load_exchange() -> "type[Exchange]":
    """The protocol's library takes about a second to import."""
    from session_browser.agents.exchange import Exchange

    return Exchange
