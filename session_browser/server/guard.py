"""Who may ask: holders of the token, and never a web page from elsewhere."""

import hmac
import re

from aiohttp import web
from aiohttp.typedefs import Handler

from session_browser.server.calls import Services
from session_browser.server.failures import Failure

HEALTH_PATH = "/global/health"
_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_ORIGIN = re.compile(f"https?://{_HOST.pattern}", _HOST.flags)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _presented(request: web.Request) -> str:
    for name in ("X-Agent-Token", "X-Tandem-Token"):
        if name in request.headers:
            return request.headers[name].strip()
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(self, token: str, services: Services) -> None:
        self._token, self._services = _bytes(token), services

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # A page can point its own name at loopback, but the browser still sends that name.
        hosts, origins = request.headers.getall("Host", [""]), request.headers.getall("Origin", [])
        if not (all(map(_HOST.fullmatch, hosts)) and all(map(_ORIGIN.fullmatch, origins))):
            raise Failure(403, "Host and Origin must name this machine’s loopback address.")
        if request.path != HEALTH_PATH:
            if not hmac.compare_digest(_bytes(_presented(request)), self._token):
                raise Failure(401, "Send the server’s token, as in “Authorization: Bearer TOKEN”.")
            if not self._services.ready:
                raise Failure(503, "The archive is still being opened. Try again.", "ENGINE_STARTING")
        return await handler(request)
