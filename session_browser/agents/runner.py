"""The runner that the window and the server use, and the setting that names its agent."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from session_browser import settings
from session_browser.domain.errors import Invalid, WorkspaceMissing
from session_browser.runs import RunContext, RunError, supervisor
from session_browser.workspace.files import Workspace

if TYPE_CHECKING:
    from session_browser.agents.conversation import Conversation


# Only the user's own settings name the command, so that no request can choose a program.
_COMMAND_SETTING = "agent_command"


def agent_command() -> list[str] | None:
    """The program and its arguments, or None if no agent is set up."""
    words = settings.value(_COMMAND_SETTING)
    if words is None or words == []:
        return None
    if not _is_command(words):
        raise Invalid(
            f'"{_COMMAND_SETTING}" in {settings.file()} must be a list of words, such as ["my-agent", "acp"].'
        )
    return list(words)


def set_agent_command(words: list[str] | None) -> None:
    """None, or no words, removes the command. Other settings are kept."""
    if words and not _is_command(words):
        raise Invalid("An agent’s command is a list of words that starts with a program.")
    settings.save(**{_COMMAND_SETTING: words})


def _is_command(words: object) -> bool:
    return (
        isinstance(words, list)
        and all(isinstance(word, str) and "\0" not in word for word in words)
        and bool(words[0].strip())
    )


class ConfiguredAgent:
    """Reads the user's settings at each run, so a change needs no restart.

    The agent has `startup` seconds for each opening request. After that it may say nothing for `silence`
    seconds, not counting the time that it waits for an answer from us.
    """

    def __init__(self, *, startup: float = 60, silence: float = 900) -> None:
        self._startup = startup
        self._silence = silence
        self.chosen: dict[str, list[str]] = {}  # by session, where the person has picked another agent

    def command(self, session: str) -> list[str] | None:
        return self.chosen.get(session) or agent_command()

    def check(self, options: Mapping[str, Any]) -> None:
        """The protocol has no way to limit tools, and an agent need not ask before it uses one."""
        if options.get("toolMode", "auto") != "auto" or options.get("toolAllowlist") is not None:
            raise Invalid(
                "toolMode and toolAllowlist cannot be enforced on this agent, so nothing was run. "
                "Limit its tools in its own settings."
            )

    async def run(self, context: RunContext) -> None:
        if (command := await asyncio.to_thread(self.command, context.session.id)) is None:
            raise RunError(supervisor.NO_RUNNER)
        if not (folder := context.session.workspace):
            raise RunError("This session has no project folder for an agent to work in.")
        try:
            workspace = await asyncio.to_thread(Workspace, folder)
        except WorkspaceMissing:
            raise RunError(f"The session’s project folder is missing: {folder}") from None
        conversation_class = await asyncio.to_thread(_import_conversation)
        await conversation_class(context, workspace, self._startup, self._silence).run(command)


def _import_conversation() -> "type[Conversation]":
    """The protocol's library takes about a second to import."""
    from session_browser.agents.conversation import Conversation

    return Conversation
