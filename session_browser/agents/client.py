"""Our side of the protocol: takes in what the agent reports, and answers what it asks."""

import asyncio
import os
import time
import uuid
from typing import Any

from acp import RequestError

from session_browser.agents import files
from session_browser.agents.calls import Call, block_text, field, list_field, text_field
from session_browser.domain import paths
from session_browser.domain.errors import Refused
from session_browser.domain.messages import Action
from session_browser.runs import RunContext, RunError
from session_browser.runs.context import trail_of
from session_browser.runs.supervisor import to_the_end
from session_browser.workspace.files import Workspace, cause

_INVALID_PARAMS = -32602
_NOT_ALLOWED = "Permission was refused."


class Client:
    def __init__(self, context: RunContext, workspace: Workspace) -> None:
        self.failure: Exception | None = None  # one of our own, which the connection would only log
        self.stopping = self.has_refused = False
        self._context, self._workspace, self._root = context, workspace, str(workspace.root)
        self._calls: dict[str, Call] = {}
        self._refused_edits: set[str] = set()
        self._planning, self._writing = asyncio.Lock(), asyncio.Lock()
        self._handling, self._handled_at = 0, time.monotonic()

    @property
    def busy_at(self) -> float:
        """When the agent last had to wait for us."""
        return time.monotonic() if self._handling else self._handled_at

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        handler = {
            "session/update": self._update,
            "session/request_permission": self._request_permission,
            "fs/read_text_file": self._serve_read,
            "fs/write_text_file": self._serve_write,
        }.get(method)
        self._handling += 1
        try:
            if handler is None:
                raise RequestError.method_not_found(method)
            return await handler(params)
        except RequestError:
            if not is_notification:
                raise
        except Exception as error:
            self.failure = self.failure or error
            if not is_notification:
                raise RequestError.internal_error() from error
        finally:
            self._handling, self._handled_at = self._handling - 1, time.monotonic()
        return None

    async def settle(self) -> None:
        """Wait for plans and writes that the agent sent just before it finished."""
        async with self._planning, self._writing:
            if self.failure is not None:
                raise self.failure

    async def _update(self, params: Any) -> None:
        # Each message has a task of its own: they keep their order as long as nothing is awaited first.
        update = field(params, "update")
        match text_field(update, "sessionUpdate"):
            case "agent_message_chunk":
                self._context.text(block_text(update.get("content")))
            case "agent_thought_chunk":
                self._context.thinking(block_text(update.get("content")))
            case "tool_call" | "tool_call_update":
                self._report(call := self._call(update))
                if call.permission == "todo_write" and call.state == "completed":
                    await self._plan(list_field(call.arguments, "todos"))
            case "plan":
                await self._plan(list_field(update, "entries"))

    async def _plan(self, items: list[Any]) -> None:
        async with self._planning:
            await self._context.plan(items)

    def _call(self, fields: dict[str, Any]) -> Call:
        name = text_field(fields, "toolCallId") or uuid.uuid4().hex
        if name not in self._calls:
            # Some agents count from one at each start, but an id must be unique in the session.
            self._calls[name] = Call(f"{name}-{self._context.run.id[-8:]}", self._root)
        self._calls[name].update(fields)
        return self._calls[name]

    def _report(self, call: Call) -> None:
        self._context.tool(call.record(), call.state, paths=call.changed)

    async def _request_permission(self, params: Any) -> dict[str, Any]:
        if not isinstance(fields := field(params, "toolCall"), dict):
            raise RequestError(_INVALID_PARAMS, "A permission request needs a toolCall.")
        self._report(call := self._call(fields))
        # Never the agent's "always": it would stop asking, and the session's rules would count no more.
        options = {text_field(o, "kind"): field(o, "optionId") for o in list_field(params, "options")[::-1]}
        if options.get("allow_once") is None:
            call.refusal = "The agent offered no way to allow this just once."
        else:
            call.refusal = await self._objection(call)
        call.granted = call.refusal is None
        self.has_refused |= not call.granted
        self._report(call)
        chosen = None if self.stopping else options.get("allow_once" if call.granted else "reject_once")
        outcome = {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}
        return {"outcome": outcome}

    async def _objection(self, call: Call) -> str | None:
        """Why the call may not go ahead. Nobody is asked about one path if another is ruled out."""
        permission = call.permission
        patterns: dict[str, None] = {}
        for path in call.files:
            try:
                patterns[await self._admit(permission, path)] = None
            except (Refused, RunError) as error:
                return str(error)
        edited = set(patterns) if call.action is Action.EDIT else set()
        for pattern in patterns or [call.subject]:
            if not await self._context.permit(permission, pattern, tool=call.name, arguments=call.arguments):
                self._refused_edits |= edited
                return _NOT_ALLOWED
        self._refused_edits -= edited
        return None

    async def _admit(self, permission: str, path: str) -> str:
        """The real file's name as rules know it, unless it is out of bounds or denied by either name."""
        real = await self._context.reachable(path)
        name = paths.relative(str(real), self._root)
        if permission == "edit":
            try:
                await asyncio.to_thread(self._workspace.resolve, path, allow_outside=True)
            except Refused as error:
                raise Refused(f"{path} {error}.") from None
        for spelling in {name, paths.relative(path, self._root)}:
            if await self._context.denies(permission, spelling):
                raise Refused(f"A rule of this session denies {permission} for {spelling}.")
        return "." if real == self._workspace.root else name

    async def _served(self, permission: str, params: Any) -> str:
        if not (path := text_field(params, "path")):
            raise RequestError(_INVALID_PARAMS, "A file request needs a path.")
        try:
            return await self._admit(permission, path)
        except (Refused, RunError) as error:
            raise RequestError(_INVALID_PARAMS, str(error)) from None

    async def _serve_read(self, params: Any) -> dict[str, Any]:
        line, limit = (n if isinstance(n := field(params, key), int) else None for key in ("line", "limit"))
        async with self._writing:
            name = await self._served("read", params)
            file = self._workspace.root / name
            try:
                return {"content": await asyncio.to_thread(files.read, self._workspace, file, line, limit)}
            except FileNotFoundError:
                raise RequestError.resource_not_found(os.fspath(file)) from None
            except (OSError, Refused) as error:
                raise _failed(f"{name} cannot be read", error) from None

    async def _serve_write(self, params: Any) -> dict[str, Any]:
        if not isinstance(content := field(params, "content"), str):
            raise RequestError(_INVALID_PARAMS, "A write needs its content, as text.")
        async with self._writing:
            name = await self._served("edit", params)
            if self.stopping or name in self._refused_edits:
                raise RequestError(_INVALID_PARAMS, _NOT_ALLOWED)
            try:
                await to_the_end(asyncio.create_task(self._write(name, content)))  # or it goes unrecorded
            except (OSError, Refused) as error:
                raise _failed(f"{name} cannot be written", error) from None
        return {}

    async def _write(self, name: str, content: str) -> None:
        sides = await asyncio.to_thread(files.write, self._workspace, self._workspace.root / name, content)
        trail_of(self._context).wrote(name, *sides)


def _failed(what: str, error: Exception) -> RequestError:
    return RequestError(_INVALID_PARAMS, f"{what}: {cause(error) if isinstance(error, OSError) else error}.")
