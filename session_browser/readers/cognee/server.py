"""Reads every session on a Redis server, with commands that change nothing.

Failures are explained in our own words, since a server's can quote the password.
"""

import ssl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import InvalidResponse, NoPermissionError
from redis.retry import Retry

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.domain.urls import Url
from session_browser.readers.cognee.layout import Items, KeyKind, Owner, parse_key

CONNECT_SECONDS, REPLY_SECONDS = 3, 5
_HONOURED = ("host", "port", "path", "db", "username", "password", "connection_class", "socket_timeout")
_NOT_REDIS = "does not answer as a Redis server does. Check the port, and whether it needs rediss:// for TLS"
_CAUSES: dict[type[Exception], str] = {
    exceptions.NoPermissionError: "does not let this user run the commands, or use the keys, that are needed",
    exceptions.ReadOnlyError: "is a read-only replica",
    exceptions.OutOfMemoryError: "is out of memory",
    exceptions.BusyLoadingError: "is still loading its data. Try again shortly",
    exceptions.AskError: "is part of a Redis cluster, which cognee does not use",
    exceptions.InvalidResponse: _NOT_REDIS,
}
_PHRASES = {
    "without any password configured": "has no password, but the URL gives one",
    "no password is set": "has no password, but the URL gives one",
    "db index": "has no database of that number",
    "protected mode": "is in protected mode, and takes connections from its own machine only",
    "max number of clients": "has too many clients. Try again shortly",
    "misconf": "refuses writes, because it cannot save to its disk",
    "timeout connecting": f"cannot be reached: no answer within {CONNECT_SECONDS} seconds",
    "timeout": "did not answer in time. It may be busy, need rediss:// for TLS, or not be a Redis server",
}
_SESSIONS_PER_TRIP = 50
_Keys = dict[Owner, dict[KeyKind, bytes]]


@contextmanager
def connected(url: Url) -> Iterator[redis.Redis]:
    """Raises SourceError, whose text reads on from the server's address."""
    options = _options(url)
    pool = redis.ConnectionPool(**options)
    try:
        try:
            pool.release(pool.get_connection())
        except (TypeError, ValueError):
            raise SourceError("has a host name or an option that cannot be used") from None
        yield redis.Redis(connection_pool=pool)
    except (exceptions.RedisError, OSError) as error:
        raise SourceError(_cause(error, "password" in options)) from None
    finally:
        pool.disconnect()


def _options(url: Url) -> dict[str, Any]:
    try:
        given: dict[str, Any] = parse_url(url.secret)  # type: ignore[no-untyped-call]
    except ValueError:
        raise SourceError("has an option whose value cannot be used") from None
    if "path" not in given and "db" not in given and urlsplit(url.secret).path.strip("/"):
        raise SourceError("names no database: after the port comes a number, as in /0")
    return {
        "socket_connect_timeout": CONNECT_SECONDS,
        "socket_timeout": REPLY_SECONDS,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,  # every server speaks it, with no HELLO
        "driver_info": None,  # or the library announces itself with CLIENT SETINFO
    } | {name: value for name, value in given.items() if name in _HONOURED or name.startswith("ssl_")}


def _cause(error: Exception, has_password: bool) -> str:
    text, beneath = str(error).lower(), error if isinstance(error, OSError) else error.__context__
    if isinstance(beneath, ssl.SSLCertVerificationError):
        return f"has a TLS certificate that is not trusted: {beneath.verify_message}"
    if isinstance(beneath, ssl.SSLError) or "handshake" in str(beneath):
        return "did not complete a TLS handshake. If it does not use TLS, write redis://"
    if isinstance(beneath, OSError) and not isinstance(beneath, TimeoutError | ConnectionResetError):
        return f"cannot be reached: {beneath.strerror or type(beneath).__name__}"
    known = [cause for kind, cause in _CAUSES.items() if isinstance(error, kind)]
    known += [cause for phrase, cause in _PHRASES.items() if phrase in text]
    if known:
        return known[0]
    if isinstance(error, exceptions.AuthenticationError):
        if has_password:
            return "refused the user name or password"
        return "needs a password. Put it in the URL: redis://:PASSWORD@HOST:PORT"
    return "refused a command that is needed" if isinstance(error, exceptions.ResponseError) else _NOT_REDIS


def read_server(url: Url) -> Iterator[tuple[Owner, Items] | Problem]:
    with connected(url) as client:
        found: _Keys = defaultdict(dict)
        for key in _scan(client):
            if place := parse_key(key.decode(errors="replace")):
                found[place[0]][place[1]] = key
        ordered = sorted(found.items())
        for start in range(0, len(ordered), _SESSIONS_PER_TRIP):
            yield from _fetch(client, url, dict(ordered[start : start + _SESSIONS_PER_TRIP]))


def _scan(client: Redis) -> Iterator[bytes]:
    try:
        yield from client.scan_iter(count=1000)
    except (TypeError, ValueError):  # another protocol's greeting can pass for a reply, but not for this one
        raise InvalidResponse from None


def _fetch(client: Redis, url: Url, wanted: _Keys) -> Iterator[tuple[Owner, Items] | Problem]:
    pipeline = client.pipeline(transaction=False)
    for keys in wanted.values():
        for key_kind, key in keys.items():
            if key_kind is KeyKind.GRAPH:
                pipeline.get(key)
            else:
                pipeline.lrange(key, 0, -1)
    replies = iter(pipeline.execute(raise_on_error=False))
    for owner, keys in wanted.items():
        items: Items = {}
        for key_kind, reply in zip(keys, replies, strict=False):
            if isinstance(reply, NoPermissionError):
                yield Problem(url.address, None, f"this user may not read the key {owner.key(key_kind)}")
            elif isinstance(reply, Exception):
                if "WRONGTYPE" not in str(reply):
                    raise reply
                message = f"the key {owner.key(key_kind)} was skipped: it is not a {key_kind.redis_type}"
                yield Problem(url.address, None, message)
            elif reply is not None:  # or it expired since the scan
                items[key_kind] = [reply.decode(errors="replace")] if key_kind is KeyKind.GRAPH else reply
        yield owner, items
