"""One prompt's exchange with an agent, from starting its process to seeing it gone."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from session_browser import __version__
from session_browser.agents.client import Client, field, list_field, text_field
from session_browser.agents.process import AgentProcess
from session_browser.api import Message
from session_browser.domain.messages import Part, Reasoning, ToolCall, json_text, part_text
from session_browser.runs import RunContext, RunError
from session_browser.runs.supervisor import to_the_end
from session_browser.workspace.files import Workspace

# Tells a new agent what was said before: each run starts one, which remembers nothing.

LONGEST = 100_000  # characters, or some 25,000 tokens
_LONGEST_MESSAGE, _LONGEST_CALL = 20_000, 2_000
_OPENING = (
    "This session began before you joined it. Its conversation so far follows, as background: do not "
    "repeat its work. Files may have changed since, so read them before you rely on them."
)
_CLOSING = "The user’s new message follows."


def briefing(history: Sequence[Message]) -> str | None:
    """The newest messages that fit, after the summary that may open the history."""
    entries = [entry for message in history if (entry := _entry(message))]
    if not entries:
        return None
    kept = [entries.pop(0)] if history[0].role == "system" else []
    room, first = LONGEST - sum(map(len, kept)), len(entries)
    while first and (room := room - len(entries[first - 1]) - 2) >= 0:
        first -= 1
    if first:
        kept.append(f"[Earlier messages left out for length: {first}]")
    said = "\n\n".join([*kept, *entries[first:]])
    return f"{_OPENING}\n\n<earlier-conversation>\n{said}\n</earlier-conversation>\n\n{_CLOSING}\n\n"


def _entry(message: Message) -> str:
    text = "\n".join(filter(None, map(_text, message.parts))).strip()
    return text and f"[{message.role}]\n{_cut(text, _LONGEST_MESSAGE)}"


def _text(part: Part) -> str:
    if isinstance(part, ToolCall):
        return f"Tool call{' (failed)' * part.failed}: {_cut(part_text(part), _LONGEST_CALL)}"
    return "" if isinstance(part, Reasoning) else part_text(part)


def _cut(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[Characters left out: {len(text) - length}]\n{text[-length // 2 :]}"


_LOGIN_NEEDED = -32000
_POLL_SECONDS, _CANCEL_SECONDS = 0.1, 1.0
_ERROR_LENGTH = 470  # a run's error is cut at 500, and the end of stderr is the part worth keeping
_GREETING = {
    "protocolVersion": PROTOCOL_VERSION,
    "clientCapabilities": {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": False},
    "clientInfo": {"name": "session-browser", "version": __version__},
}
_CUT_SHORT = {
    "max_tokens": "The agent stopped at its token limit.",
    "max_turn_requests": "The agent stopped at its limit of model requests for one turn.",
    "refusal": "The agent declined to go on.",
    "cancelled": "The agent broke off its turn.",
}


class _Failed(Exception):  # noqa: N818
    """The agent's doing. What it printed is added once it has ended."""


class Exchange:
    def __init__(self, context: RunContext, workspace: Workspace, startup: float, silence: float) -> None:
        self._context, self._folder = context, str(workspace.root)
        self._startup, self._silence = startup, silence
        self._process, self._client = AgentProcess(), Client(context, workspace)
        self._connection = Connection(self._client.handle, self._process)
        self._request: asyncio.Task[Any] | None = None
        self._session_id = self._login = ""

    async def run(self, command: list[str]) -> None:
        try:
            try:
                await asyncio.to_thread(self._process.start, command, self._folder)
                await self._converse()
            finally:
                await to_the_end(asyncio.create_task(self._end()))
        except (_Failed, ConnectionError) as error:
            reason = (str(error) if isinstance(error, _Failed) else self._how_it_ended())[:300]
            words = self._process.last_words(_ERROR_LENGTH - len(reason))
            raise RunError(f"{reason} It last printed:\n{words}" if words else reason) from None

    async def _converse(self) -> None:
        greeting = await self._ask("initialize", _GREETING)
        if (version := field(greeting, "protocolVersion")) != PROTOCOL_VERSION:
            raise _Failed(f"The agent speaks version {version} of the protocol, not {PROTOCOL_VERSION}.")
        for login in list_field(greeting, "authMethods")[:1]:
            self._login = text_field(login, "description") or text_field(login, "name")
        session = await self._ask("session/new", {"cwd": self._folder, "mcpServers": []})
        if not (session_id := text_field(session, "sessionId")):
            raise _Failed("The agent gave its session no id.")
        await self._context.link(session_id)
        earlier = await asyncio.to_thread(briefing, await self._context.history())
        blocks = [{"type": "text", "text": text} for text in (earlier, self._context.prompt) if text]
        self._session_id = session_id
        try:
            answer = await self._ask("session/prompt", {"sessionId": session_id, "prompt": blocks})
        except (_Failed, ConnectionError):
            await self._client.settle()
            raise
        await self._client.settle()
        reason = text_field(answer, "stopReason")
        if reason in _CUT_SHORT and not (reason == "cancelled" and self._client.has_refused):
            raise _Failed(_CUT_SHORT[reason])

    async def _ask(self, method: str, params: dict[str, Any]) -> Any:
        # A task of its own outlives a cancellation, so the agent can still answer it while it winds down.
        self._request = request = asyncio.create_task(self._connection.send_request(method, params))
        began = time.monotonic()
        while not (await asyncio.wait([request], timeout=_POLL_SECONDS))[0]:
            self._check_patience(method, began)
        try:
            return request.result()
        except RequestError as error:
            if error.code == _LOGIN_NEEDED and "auth" in str(error).lower():
                advice = f"Log in with its own program, then try again. {self._login}".strip()
                raise _Failed(f"The agent needs a login ({error}). {advice}") from None
            details = " ".join(json_text(error.data or None).split())
            raise _Failed(f"The agent reported an error: {error} {details}".strip()) from None

    def _check_patience(self, method: str, began: float) -> None:
        if self._client.failure is not None:
            raise self._client.failure
        if not self._session_id:
            if time.monotonic() - began > self._startup:
                raise _Failed(
                    f"The agent did not answer {method} within {self._startup:g} s. "
                    "Check that its command starts the Agent Client Protocol, and that it is logged in."
                )
        elif time.monotonic() - max(began, self._process.heard_at, self._client.busy_at) > self._silence:
            raise _Failed(f"The agent said nothing for {self._silence:g} s, and was stopped.")

    async def _end(self) -> None:
        self._client.stopping, request = True, self._request
        try:
            if request is not None and not request.done() and self._session_id:
                with suppress(ConnectionError):
                    await self._connection.send_notification(
                        "session/cancel", {"sessionId": self._session_id}
                    )
                await asyncio.wait([request], timeout=_CANCEL_SECONDS)
        finally:
            await asyncio.gather(
                asyncio.to_thread(self._process.stop),
                self._connection.close(),
                *([request] if request else []),
                return_exceptions=True,
            )

    def _how_it_ended(self) -> str:
        if self._process.fault is not None:
            return self._process.fault
        if (code := self._process.exit_code) is None:
            return "The agent closed its output before it had finished."
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"The agent {how} before it had finished."
