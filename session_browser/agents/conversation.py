"""One prompt's exchange with an agent, from starting its process to seeing it gone."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from acp import AGENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from session_browser import __version__
from session_browser.agents.client import Client, to_json
from session_browser.agents.history import history_prompt
from session_browser.agents.process import AgentProcess
from session_browser.agents.tool_calls import field, list_field, text_field
from session_browser.domain.messages import Tokens, json_text
from session_browser.readers.values import as_count
from session_browser.runs import RunContext, RunError
from session_browser.runs.supervisor import wait_uninterrupted
from session_browser.workspace.files import Workspace

_AUTH_REQUIRED = -32000
_POLL_SECONDS = 0.1
_CANCEL_SECONDS = 1.0
_MAX_ERROR_LENGTH = 470  # a run's error is cut at 500, and the end of stderr is the part worth keeping
_MAX_REASON_LENGTH = 300
_EARLY_STOPS = {
    "max_tokens": "The agent stopped at its token limit.",
    "max_turn_requests": "The agent stopped at its limit of model requests for one turn.",
    "refusal": "The agent declined to go on.",
    "cancelled": "The agent broke off its turn.",
}


def _initialize(*, serves_reads: bool) -> schema.InitializeRequest:
    files = schema.FileSystemCapabilities(read_text_file=serves_reads, write_text_file=True)
    return schema.InitializeRequest(
        protocol_version=PROTOCOL_VERSION,
        client_capabilities=schema.ClientCapabilities(fs=files, terminal=False),
        client_info=schema.Implementation(name="session-browser", version=__version__),
    )


def _usage(answer: object, session: object) -> Iterator[tuple[Tokens, str | None]]:
    """By the protocol, or else as Gemini CLI gives it."""
    options = (each for each in list_field(session, "configOptions") if field(each, "category") == "model")
    model = text_field(field(session, "models"), "currentModelId") or text_field(
        next(options, None), "currentValue"
    )
    if used := field(answer, "usage"):
        names = ("inputTokens", "outputTokens", "thoughtTokens", "cachedReadTokens", "cachedWriteTokens")
        sent, output, thought, *cached = (as_count(field(used, name)) for name in names)
        yield Tokens(sent, output + thought, *cached), model or None
    else:
        for each in list_field(field(field(answer, "_meta"), "quota"), "model_usage"):
            counts = (
                as_count(field(field(each, "token_count"), name))
                for name in ("input_tokens", "output_tokens")
            )
            yield Tokens(*counts), text_field(each, "model") or None


class _AgentError(Exception):
    """The agent failed. What it printed is added to the message once its process has ended."""


class Conversation:
    def __init__(self, context: RunContext, workspace: Workspace, startup: float, silence: float) -> None:
        self._context = context
        self._folder = str(workspace.root)
        self._startup = startup
        self._silence = silence
        self._process = AgentProcess()
        self._client = Client(context, workspace)
        self._connection = Connection(self._client.handle, self._process)
        self._request: asyncio.Task[Any] | None = None
        self._session_id = ""  # set once the prompt is sent
        self._login_hint = ""

    async def run(self, command: list[str]) -> None:
        try:
            try:
                await asyncio.to_thread(self._process.start, command, self._folder)
                await self._converse()
            finally:
                await wait_uninterrupted(asyncio.create_task(self._shut_down()))
        except (_AgentError, ConnectionError) as error:
            reason = (str(error) if isinstance(error, _AgentError) else self._exit_reason())[
                :_MAX_REASON_LENGTH
            ]
            printed = self._process.last_output(_MAX_ERROR_LENGTH - len(reason))
            raise RunError(f"{reason} It last printed:\n{printed}" if printed else reason) from None

    async def _converse(self) -> None:
        initialized = await self._send_request(AGENT_METHODS["initialize"], _initialize(serves_reads=True))
        if (version := field(initialized, "protocolVersion")) != PROTOCOL_VERSION:
            raise _AgentError(f"The agent speaks version {version} of the protocol, not {PROTOCOL_VERSION}.")
        # Gemini CLI reads a file before creating it, and gives up on any error from us, even "not found".
        is_gemini = text_field(field(initialized, "agentInfo"), "name") == "gemini-cli"
        if is_gemini and not await self._context.limits("read"):
            await self._send_request(AGENT_METHODS["initialize"], _initialize(serves_reads=False))
        if logins := list_field(initialized, "authMethods"):
            self._login_hint = text_field(logins[0], "description") or text_field(logins[0], "name")
        session = await self._send_request(
            AGENT_METHODS["session_new"], schema.NewSessionRequest(cwd=self._folder, mcp_servers=[])
        )
        if not (session_id := text_field(session, "sessionId")):
            raise _AgentError("The agent gave its session no id.")
        await self._context.link(session_id)
        earlier = await asyncio.to_thread(history_prompt, await self._context.history())
        texts = filter(None, (earlier, self._context.prompt))
        prompt = schema.PromptRequest(
            session_id=session_id, prompt=[schema.TextContentBlock(type="text", text=text) for text in texts]
        )
        self._session_id = session_id
        try:
            answer = await self._send_request(AGENT_METHODS["session_prompt"], prompt)
        except (_AgentError, ConnectionError):
            await self._client.drain()
            raise
        await self._client.drain()
        for tokens, model in _usage(answer, session):
            await self._context.usage(tokens, model)
        reason = text_field(answer, "stopReason")
        if reason in _EARLY_STOPS and not (reason == "cancelled" and self._client.has_refused):
            raise _AgentError(_EARLY_STOPS[reason])

    async def _send_request(self, method: str, params: BaseModel) -> Any:
        # A task of its own outlives a cancellation, so the agent can still answer it while it winds down.
        request = asyncio.create_task(self._connection.send_request(method, to_json(params)))
        self._request = request
        sent_at = time.monotonic()
        await asyncio.wait([request], timeout=_POLL_SECONDS)
        while not request.done():
            self._check_timeouts(method, sent_at)
            await asyncio.wait([request], timeout=_POLL_SECONDS)
        try:
            return request.result()
        except RequestError as error:
            if error.code == _AUTH_REQUIRED and "auth" in str(error).lower():
                advice = f"Log in with its own program, then try again. {self._login_hint}".strip()
                raise _AgentError(f"The agent needs a login ({error}). {advice}") from None
            details = " ".join(json_text(error.data or None).split())
            raise _AgentError(f"The agent reported an error: {error} {details}".strip()) from None

    def _check_timeouts(self, method: str, sent_at: float) -> None:
        if self._client.failure is not None:
            raise self._client.failure
        if not self._session_id:
            if time.monotonic() - sent_at > self._startup:
                raise _AgentError(
                    f"The agent did not answer {method} within {self._startup:g} s. "
                    "Check that its command starts the Agent Client Protocol, and that it is logged in."
                )
        elif (
            time.monotonic() - max(sent_at, self._process.last_message_at, self._client.busy_at)
            > self._silence
        ):
            raise _AgentError(f"The agent said nothing for {self._silence:g} s, and was stopped.")

    async def _shut_down(self) -> None:
        self._client.stopping = True
        request = self._request
        try:
            if request is not None and not request.done() and self._session_id:
                with suppress(ConnectionError):
                    await self._connection.send_notification(
                        AGENT_METHODS["session_cancel"],
                        to_json(schema.CancelNotification(session_id=self._session_id)),
                    )
                await asyncio.wait([request], timeout=_CANCEL_SECONDS)
        finally:
            await asyncio.gather(
                asyncio.to_thread(self._process.stop),
                self._connection.close(),
                *([request] if request else []),
                return_exceptions=True,
            )

    def _exit_reason(self) -> str:
        if self._process.fault is not None:
            return self._process.fault
        if (code := self._process.exit_code) is None:
            return "The agent closed its output before it had finished."
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"The agent {how} before it had finished."
