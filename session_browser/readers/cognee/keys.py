"""Reads every session on a Redis server, with commands that change nothing."""

from collections import defaultdict
from collections.abc import Iterator

from redis import Redis
from redis.exceptions import InvalidResponse, NoPermissionError

from session_browser.domain.records import Problem
from session_browser.domain.urls import Url
from session_browser.readers.cognee.cached import Items
from session_browser.readers.cognee.layout import Owner, Shelf, parse_key
from session_browser.readers.cognee.server import connected

_SESSIONS_PER_TRIP = 50
_Keys = dict[Owner, dict[Shelf, bytes]]


def read(url: Url) -> Iterator[tuple[Owner, Items] | Problem]:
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
        for shelf, key in keys.items():
            if shelf is Shelf.GRAPH:
                pipeline.get(key)
            else:
                pipeline.lrange(key, 0, -1)
    replies = iter(pipeline.execute(raise_on_error=False))
    for owner, keys in wanted.items():
        items: Items = {}
        for shelf, reply in zip(keys, replies, strict=False):
            if isinstance(reply, NoPermissionError):
                yield Problem(url.address, None, f"this user may not read the key {owner.key(shelf)}")
            elif isinstance(reply, Exception):
                if "WRONGTYPE" not in str(reply):
                    raise reply
                message = f"the key {owner.key(shelf)} was skipped: it is not a {shelf.redis_type}"
                yield Problem(url.address, None, message)
            elif reply is not None:  # or it expired since the scan
                items[shelf] = [reply.decode(errors="replace")] if shelf is Shelf.GRAPH else reply
        yield owner, items
