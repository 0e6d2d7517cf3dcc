"""Reads a request's JSON body within limits, and turns whatever went wrong into `{error, code}`."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from session_browser.domain import errors
from session_browser.domain.text import valid

log = logging.getLogger(__name__)
_CODES = {401: "AUTH_REQUIRED", 413: "BODY_TOO_LARGE", 422: "INVALID", 500: "INTERNAL"}
_EXPECTED: dict[type[Exception], tuple[int, str]] = {
    errors.NotFound: (404, "NOT_FOUND"),
    errors.Invalid: (422, "INVALID"),
    errors.Conflict: (409, "CONFLICT"),
    errors.ReadOnly: (409, "READ_ONLY"),
    errors.Busy: (503, "BUSY"),
    errors.SessionBrowserError: (503, "UNAVAILABLE"),
}
_LONGEST_MESSAGE = 500  # messages quote the request, which can be huge
T = TypeVar("T")
BODY_LIMIT = 16 * 2**20
DEPTH_LIMIT = 100
_SMALL = 16 * 2**10  # parsed sooner than a thread is woken
_TOO_LARGE = f"A body may hold at most {BODY_LIMIT // 2**20} MiB."
_TOO_DEEP = f"JSON may be nested at most {DEPTH_LIMIT} levels deep."


class Failure(Exception):  # noqa: N818
    def __init__(self, status: int, message: str, code: str | None = None, **details: object) -> None:
        super().__init__(message)
        self._status, self._details = status, details
        self._code = code or _CODES.get(status) or HTTPStatus(status).name

    def response(self) -> web.Response:
        message = valid(str(self)[:_LONGEST_MESSAGE])
        return web.json_response({"error": message, "code": self._code} | self._details, status=self._status)


@web.middleware
async def json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Failure as failure:
        return failure.response()
    except errors.SessionBrowserError as error:
        status, code = next(answer for kind, answer in _EXPECTED.items() if isinstance(error, kind))
        return Failure(status, str(error), code).response()
    except web.HTTPException as error:
        response = Failure(error.status, f"{error.reason}: {request.method} {request.path}").response()
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
    except ConnectionError:  # nobody is left to read this
        return Failure(400, "The connection was lost.").response()
    except Exception:
        log.exception("%s %r failed", request.method, request.path)
        return Failure(500, "The server hit a bug. Its log has the details.").response()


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
