"""Our side of the protocol: takes in what the agent reports, and answers what it asks."""

import asyncio
import os
import re
import shlex
import shutil
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import RequestError

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, Side
from session_browser.domain.errors import Refused
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.runs import RunContext, RunError
from session_browser.runs.context import trail_of
from session_browser.runs.supervisor import to_the_end
from session_browser.workspace.files import Workspace, cause
from session_browser.workspace.replacing import replace

# Reads and writes text files for an agent. It blocks, and raises `OSError` or `Refused`.

LARGEST = 32 * 2**20


def read(workspace: Workspace, file: Path, line: int | None, limit: int | None) -> str:
    """Line ends and a byte order mark stay as they are, so writing the text back changes nothing."""
    if file.stat().st_size > LARGEST:
        raise Refused(f"it is larger than {LARGEST // 2**20} MB")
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


def write(workspace: Workspace, file: Path, text: str) -> tuple[Side, Side]:
    """All or nothing, keeping the file's mode. Gives the file before and after."""
    before, data = workspace.read(str(file)), text.encode()
    old = ABSENT if before is None else Side.of(before.data, before.mode)
    sides = old, Side.of(data, old.mode)
    if before is not None and before.data == data:
        return sides  # an agent may write the file itself as well, and not wait for us
    if before is not None and not os.access(file, os.W_OK):
        raise Refused("it is read-only")
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.touch(0o600 if before else 0o666, exist_ok=False)  # the old file may be private
        with temporary.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if before is not None:
            _inherit(temporary, file)
        replace(temporary, file)
    finally:
        temporary.unlink(missing_ok=True)
    return sides


def _inherit(new: Path, old: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            status = old.stat()
            os.chown(new, status.st_uid, status.st_gid)
    shutil.copystat(old, new)
    os.utime(new)


# A tool call as the protocol reports it, piece by piece, and what it means in our terms.

_KINDS = {  # the action, and the name that permission rules know it by
    "read": (Action.READ, "read"),
    "search": (Action.SEARCH, "search"),
    "edit": (Action.EDIT, "edit"),
    "delete": (Action.EDIT, "edit"),
    "move": (Action.EDIT, "edit"),
    "execute": (Action.RUN, "bash"),
    "fetch": (Action.WEB, "webfetch"),
    "think": (Action.PLAN, "think"),
    "switch_mode": (Action.PLAN, "switch_mode"),
}
_UNKNOWN = (Action.OTHER, "other")
_TODO_LIST = (Action.PLAN, "todo_write")  # some agents give it no kind, and send no plan
_STATES = {"in_progress": "running", "completed": "completed", "failed": "failed"}
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filepath", "absolute_path")
_LONGEST_SUMMARY = 200


def field(value: object, name: str) -> Any:
    """Agents differ, so a missing or misshapen field reads as absent."""
    return value.get(name) if isinstance(value, dict) else None


def text_field(value: object, name: str) -> str:
    return found if isinstance(found := field(value, name), str) else ""


def list_field(value: object, name: str) -> list[Any]:
    return found if isinstance(found := field(value, name), list) else []


def block_text(block: object) -> str:
    """A content block in words; one that has none is named."""
    if (kind := text_field(block, "type")) in ("text", ""):
        return text_field(block, "text")
    resource = field(block, "resource") or block
    return text_field(resource, "text") or f"[{text_field(resource, 'uri') or kind}]"


class Call:
    def __init__(self, call_id: str, root: str) -> None:
        self.id, self._root = call_id, root
        self.refusal: str | None = None
        self.granted = False
        self.paths: dict[str, None] = {}  # every file that it has named, in order
        self._fields: dict[str, Any] = {}
        self._tool = ""

    def update(self, fields: dict[str, Any]) -> None:
        self._fields |= {name: value for name, value in fields.items() if value not in (None, {})}
        title = text_field(fields, "title")
        if fields.get("sessionUpdate") == "tool_call" and title.isidentifier():
            self._tool = title  # some agents open each call with its tool's name
        places = [*list_field(fields, "locations"), *list_field(fields, "content")]
        named = [text_field(place, "path") for place in places]
        named += [text_field(self.arguments, name) for name in _PATH_ARGUMENTS]
        self.paths |= dict.fromkeys(paths.relative(path, self._root) for path in named if path)

    @property
    def action(self) -> Action:
        return self._meaning()[0]

    @property
    def permission(self) -> str:
        return self._meaning()[1]

    @property
    def name(self) -> str:
        return text_field(self._fields, "name") or self._tool or self.permission

    @property
    def arguments(self) -> Any:
        return self._fields.get("rawInput")

    @property
    def files(self) -> list[str]:
        """The paths, if the call is about files: a command's may be just its folder."""
        return list(self.paths) if self.action in (Action.READ, Action.SEARCH, Action.EDIT) else []

    @property
    def subject(self) -> str:
        """The command or the address, else the agent's title for the call."""
        wanted = {Action.RUN: "command", Action.WEB: "url", Action.SEARCH: "pattern"}.get(self.action, "")
        words = shlex.join(map(str, list_field(self.arguments, wanted)))
        return text_field(self.arguments, wanted) or words or text_field(self._fields, "title") or self.name

    @property
    def state(self) -> str:
        state = _STATES.get(text_field(self._fields, "status"), "pending")
        return "denied" if self.refusal and state != "completed" else state

    @property
    def changed(self) -> list[str]:
        """The files whose changes are this call's. One that only read a file, or was refused, has none."""
        acted = self.granted or self.state == "completed"
        return self.files if acted and self.action is Action.EDIT else []

    def record(self) -> ToolCall:
        state, action = self.state, self.action
        about = ", ".join(self.files) if action in (Action.READ, Action.EDIT) else ""
        summary = " ".join((about or self.subject)[: 2 * _LONGEST_SUMMARY].split())
        unbounded = action in (Action.RUN, Action.OTHER) or (action is Action.EDIT and not self.paths)
        error = (json_text(self._output()) or "The call failed.") if state == "failed" else None
        return ToolCall(
            self.name,
            self.id,
            self.arguments,
            result=self._output() if state == "completed" else None,
            error=self.refusal if state == "denied" else error,
            action=action,
            summary=summary if len(summary) <= _LONGEST_SUMMARY else summary[: _LONGEST_SUMMARY - 1] + "…",
            effects=Effects.UNRECORDED if unbounded and state != "denied" else Effects.NONE,
        )

    def _meaning(self) -> tuple[Action, str]:
        known = _KINDS.get(text_field(self._fields, "kind"))
        return known or (_TODO_LIST if self._tool == "todowrite" else _UNKNOWN)

    def _output(self) -> Any:
        texts = (block_text(field(each, "content")) for each in list_field(self._fields, "content"))
        return "\n".join(filter(None, texts)) or self._fields.get("rawOutput", "")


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
                return {"content": await asyncio.to_thread(read, self._workspace, file, line, limit)}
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
        sides = await asyncio.to_thread(write, self._workspace, self._workspace.root / name, content)
        trail_of(self._context).wrote(name, *sides)


def _failed(what: str, error: Exception) -> RequestError:
    return RequestError(_INVALID_PARAMS, f"{what}: {cause(error) if isinstance(error, OSError) else error}.")
