"""A runner's questions, the rules that answer them, and leave to work outside the workspace."""

from msgspec import Struct

from session_browser.runs.permissions import Reply
from session_browser.server import shapes
from session_browser.server.requests import Failure
from session_browser.server.routing import Call, Routes

routes = Routes()
_REPLIES: tuple[Reply, ...] = ("once", "always", "allow", "reject", "deny")


class _Reply(Struct):
    reply: str


class _Override(Struct):
    ttl_seconds: int | None = None


@routes.on("GET", "/permission")
async def listing(call: Call) -> object:
    def read() -> shapes.Json:
        requests = [
            {
                "id": each.id,
                "sessionID": each.session_id,
                "permission": each.permission,
                "pattern": each.pattern,
                "tool": each.tool,
                "args": each.arguments,
                "status": each.status,
            }
            for each in call.runs.permissions.requests.sync()
        ]
        rules = [
            {
                "id": each.id,
                "sessionID": each.session_id,
                "permission": each.permission,
                "pattern": each.pattern,
                "action": each.action,
            }
            for each in call.runs.permissions.rules.sync()
        ]
        return {"requests": requests, "rules": rules}

    return await call.read(read)


@routes.on("POST", "/permission/{requestID}/reply")
async def answer(call: Call) -> object:
    request_id, given = call.path["requestID"], (await call.body(_Reply)).reply
    if (reply := next((each for each in _REPLIES if each == given), None)) is None:
        raise Failure(400, f"A reply is one of {', '.join(_REPLIES)}.", "invalid_permission_reply")
    if not await call.runs.permissions.reply(request_id, reply):
        raise Failure(404, "No open permission request has that id.", "permission_request_not_found")
    persisted = reply in ("always", "allow")
    return {
        "ok": True,
        "requestID": request_id,
        "reply": reply,
        "status": "applied",
        "persistedRule": persisted,
    }


@routes.on("POST", "/session/{id}/workspace/override")
async def override(call: Call) -> object:
    wanted = await call.body(_Override)
    seconds, expires = await call.runs.permissions.grant_override(call.id, wanted.ttl_seconds)
    return {"ok": True, "ttlSeconds": seconds, "expiresAtMs": expires}
