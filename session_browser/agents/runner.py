"""The runner that the window and the server use."""

import asyncio

from session_browser.agents.settings import agent_command
from session_browser.runs import RunContext, RunError, supervisor


class ConfiguredAgent:
    """Reads the user's settings at each run, so a change needs no restart."""

    async def run(self, context: RunContext) -> None:
        if await asyncio.to_thread(agent_command) is None:
            raise RunError(supervisor.NO_RUNNER)
        raise RunError("This version cannot start an agent.")
