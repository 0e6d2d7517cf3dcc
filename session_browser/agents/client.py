"""Our side of the protocol: records what the agent reports, and answers its requests.

What we send is built with `acp.schema`. What we receive is read field by field, because validation would
drop a whole tool call over one field that an agent gets wrong.
"""

import asyncio
import os
import re
import time
import uuid
from pathlib import Path
from typing import Any

from acp import CLIENT_METHODS, RequestError, schema
from pydantic import BaseModel

from session_browser.agents.tool_calls import (
    ReportedCall,
    block_text,
    field,
    int_field,
    list_field,
    text_field,
)
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, Side
from session_browser.domain.errors import Refused
from session_browser.domain.messages import Action
from session_browser.files import PRIVATE, atomic_write, inherit
from session_browser.runs import RunContext, RunError
from session_browser.runs.supervisor import wait_uninterrupted
from session_browser.workspace.files import Workspace, cause

_MAX_READ_BYTES = 32 * 2**20
_INVALID_PARAMS = -32602
_NOT_ALLOWED = "Permission was refused."


def to_json(message: BaseModel) -> dict[str, Any]:
    """Only the fields that were given. The library's own serialiser would drop a `type` that is a default."""
    return message.model_dump(by_alias=True, exclude_unset=True)


class Client:
    def __init__(self, context: RunContext, workspace: Workspace) -> None:
        self.failure: Exception | None = None  # one of our own, which the connection would only log
        self.stopping = False
        self.has_refused = False
        self._context = context
        self._workspace = workspace
        self._root = str(workspace.root)
        self._calls: dict[str, ReportedCall] = {}
        self._refused_edits: set[str] = set()
        self._plan_lock = asyncio.Lock()
        self._file_lock = asyncio.Lock()
        self._in_flight = 0
        self._last_handled_at = time.monotonic()

    @property
    def busy_at(self) -> float:
        """The last moment at which the agent was waiting for an answer from us."""
        return time.monotonic() if self._in_flight else self._last_handled_at

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        handler = {
            CLIENT_METHODS["session_update"]: self._update,
            CLIENT_METHODS["session_request_permission"]: self._request_permission,
            CLIENT_METHODS["fs_read_text_file"]: self._serve_read,
            CLIENT_METHODS["fs_write_text_file"]: self._serve_write,
        }.get(method)
        self._in_flight += 1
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
            self._in_flight -= 1
            self._last_handled_at = time.monotonic()
        return None

    async def drain(self) -> None:
        """Wait for plans and writes that the agent sent just before it finished."""
        async with self._plan_lock, self._file_lock:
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
                call = self._merge_call(update)
                self._report(call)
                if call.permission == "todo_write" and call.state == "completed":
                    await self._save_plan(list_field(call.arguments, "todos"))
            case "plan":
                await self._save_plan(list_field(update, "entries"))

    async def _save_plan(self, items: list[Any]) -> None:
        async with self._plan_lock:
            await self._context.plan(items)

    def _merge_call(self, fields: dict[str, Any]) -> ReportedCall:
        name = text_field(fields, "toolCallId") or uuid.uuid4().hex
        if name not in self._calls:
            # Some agents count from one at each start, but an id must be unique in the session.
            self._calls[name] = ReportedCall(f"{name}-{self._context.run.id[-8:]}", self._root)
        self._calls[name].update(fields)
        return self._calls[name]

    def _report(self, call: ReportedCall) -> None:
        self._context.tool(call.record(), call.state, paths=call.changed)

    async def _request_permission(self, params: Any) -> dict[str, Any]:
        fields = field(params, "toolCall")
        if not isinstance(fields, dict):
            raise RequestError(_INVALID_PARAMS, "A permission request needs a toolCall.")
        call = self._merge_call(fields)
        self._report(call)
        option_ids: dict[str, str] = {}  # by kind
        for option in list_field(params, "options"):
            if isinstance(option_id := field(option, "optionId"), str):
                option_ids.setdefault(text_field(option, "kind"), option_id)
        # Never the agent's "always": it would stop asking, and the session's rules would no longer apply.
        if "allow_once" not in option_ids:
            call.refusal = "The agent offered no way to allow this just once."
        else:
            call.refusal = await self._refusal_reason(call)
        call.granted = call.refusal is None
        self.has_refused |= not call.granted
        self._report(call)
        chosen = option_ids.get("allow_once" if call.granted else "reject_once")
        outcome: schema.AllowedOutcome | schema.DeniedOutcome
        if chosen is None or self.stopping:
            outcome = schema.DeniedOutcome(outcome="cancelled")
        else:
            outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return to_json(schema.RequestPermissionResponse(outcome=outcome))

    async def _refusal_reason(self, call: ReportedCall) -> str | None:
        """Why the call may not go ahead. Nobody is asked about one path if another is ruled out."""
        permission = call.permission
        patterns: dict[str, None] = {}
        for path in call.files:
            try:
                patterns[await self._check_path(permission, path)] = None
            except (Refused, RunError) as error:
                return str(error)
        edited = set(patterns) if call.action is Action.EDIT else set()
        for pattern in patterns or [call.subject]:
            if not await self._context.permit(permission, pattern, tool=call.name, arguments=call.proposal):
                self._refused_edits |= edited
                return _NOT_ALLOWED
        self._refused_edits -= edited
        return None

    async def _check_path(self, permission: str, path: str) -> str:
        """The name that permission rules match, with links resolved. Raises if either name is off limits."""
        real = await self._context.reachable(path)
        name = paths.relative(str(real), self._root)
        if permission == "edit":
            try:
                await asyncio.to_thread(self._workspace.resolve, path, allow_outside=True)
            except Refused as error:
                raise Refused(f"{path} {error}.") from None
        for alias in {name, paths.relative(path, self._root)}:
            if await self._context.denies(permission, alias):
                raise Refused(f"A rule of this session denies {permission} for {alias}.")
        return "." if real == self._workspace.root else name

    async def _requested_path(self, permission: str, params: Any) -> str:
        if not (path := text_field(params, "path")):
            raise RequestError(_INVALID_PARAMS, "A file request needs a path.")
        try:
            return await self._check_path(permission, path)
        except (Refused, RunError) as error:
            raise RequestError(_INVALID_PARAMS, str(error)) from None

    async def _serve_read(self, params: Any) -> dict[str, Any]:
        line, limit = int_field(params, "line"), int_field(params, "limit")
        async with self._file_lock:
            name = await self._requested_path("read", params)
            file = self._workspace.root / name
            try:
                text = await asyncio.to_thread(_read_text, self._workspace, file, line, limit)
            except FileNotFoundError:
                raise RequestError.resource_not_found(os.fspath(file)) from None
            except (OSError, Refused) as error:
                raise _request_error(f"{name} cannot be read", error) from None
        return to_json(schema.ReadTextFileResponse(content=text))

    async def _serve_write(self, params: Any) -> dict[str, Any]:
        if not isinstance(content := field(params, "content"), str):
            raise RequestError(_INVALID_PARAMS, "A write needs its content, as text.")
        async with self._file_lock:
            name = await self._requested_path("edit", params)
            if self.stopping or name in self._refused_edits:
                raise RequestError(_INVALID_PARAMS, _NOT_ALLOWED)
            try:
                await wait_uninterrupted(
                    asyncio.create_task(self._write(name, content))
                )  # or it goes unrecorded
            except (OSError, Refused) as error:
                raise _request_error(f"{name} cannot be written", error) from None
        return to_json(schema.WriteTextFileResponse())

    async def _write(self, name: str, content: str) -> None:
        sides = await asyncio.to_thread(_write_text, self._workspace, self._workspace.root / name, content)
        self._context.activity.wrote(name, *sides)


def _request_error(what: str, error: Exception) -> RequestError:
    return RequestError(_INVALID_PARAMS, f"{what}: {cause(error) if isinstance(error, OSError) else error}.")


def _read_text(workspace: Workspace, file: Path, line: int | None, limit: int | None) -> str:
    """Line ends and a byte order mark stay as they are, so writing the text back changes nothing."""
    if file.stat().st_size > _MAX_READ_BYTES:
        raise Refused(f"it is larger than {_MAX_READ_BYTES // 2**20} MB")
    if (state := workspace.read(str(file))) is None:
        raise FileNotFoundError
    try:
        text = state.data.decode()
    except UnicodeDecodeError:
        raise Refused("it is not UTF-8 text") from None
    if line is None and limit is None:
        return text
    lines = re.split(r"(?<=\n)", text)[max((line or 1) - 1, 0) :]
    return "".join(lines if limit is None else lines[: max(limit, 0)])


def _write_text(workspace: Workspace, file: Path, text: str) -> tuple[Side, Side]:
    """Write atomically, keeping the file's mode and owner. Returns the file before and after."""
    existing = workspace.read(str(file))
    data = text.encode()
    before = ABSENT if existing is None else Side.of(existing.data, existing.mode)
    after = Side.of(data, before.mode)
    if existing is not None and existing.data == data:
        return before, after  # an agent may write the file itself as well, and not wait for us
    if existing is not None and not os.access(file, os.W_OK):
        raise Refused("it is read-only")
    file.parent.mkdir(parents=True, exist_ok=True)
    # The old file may be private, so its replacement is too until it has been given the same mode.
    with atomic_write(file, mode=None if existing is None else PRIVATE) as stream:
        stream.write(data)
        if existing is not None:
            inherit(stream, file, existing.mode)
    return before, after
