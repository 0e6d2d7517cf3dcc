"""Reads a request's JSON body, within limits that keep whatever is stored readable."""

import asyncio
from typing import Any, NamedTuple, TypeVar

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from session_browser.server.failures import Failure

T = TypeVar("T")
BODY_LIMIT = 16 * 2**20
DEPTH_LIMIT = 100
_SMALL = 16 * 2**10  # parsed sooner than a thread is woken
_TOO_LARGE = f"A body may hold at most {BODY_LIMIT // 2**20} MiB."
_TOO_DEEP = f"JSON may be nested at most {DEPTH_LIMIT} levels deep."


class Body(NamedTuple):
    value: Any
    size: int

    async def parsed(self, kind: type[T]) -> T:
        if self.size <= _SMALL:
            return convert(self.value, kind)
        return await asyncio.to_thread(convert, self.value, kind)


async def read_body(request: web.Request) -> Body:
    """No body counts as `{}`."""
    if (request.content_length or 0) > BODY_LIMIT:
        raise Failure(413, _TOO_LARGE)
    try:
        data = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Failure(413, _TOO_LARGE) from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise Failure(400, "The body is cut short or wrongly framed.") from None
    is_json = request.content_type == "application/json" or request.content_type.endswith("+json")
    if data and (not is_json or request.headers.get("Content-Encoding", "identity") != "identity"):
        raise Failure(415, "Send the body uncompressed, with “Content-Type: application/json”.")
    value = _decode(data or b"{}") if len(data) <= _SMALL else await asyncio.to_thread(_decode, data)
    return Body(value, len(data))


def convert(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise Failure(422, str(error)) from None


def _decode(data: bytes) -> Any:
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Failure(400, f"The body is not valid JSON in UTF-8: {error}") from None
    except RecursionError:
        raise Failure(400, _TOO_DEEP) from None
    level = [value]
    for _ in range(DEPTH_LIMIT + 1):
        if not (containers := [each for each in level if isinstance(each, list | dict)]):
            return value
        level = [
            child for each in containers for child in (each.values() if isinstance(each, dict) else each)
        ]
    raise Failure(400, _TOO_DEEP)
