"""Runs a scan in a child process, and hands on its hits as they come."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from session_browser.api.child import Child
from session_browser.domain.errors import SessionBrowserError
from session_browser.search import scan
from session_browser.search.query import Hit, Query

_decode = msgspec.json.Decoder(Hit | str).decode


async def scan_archive(archive: Path, query: Query, found: Callable[[Hit], None]) -> None:
    loop, failures = asyncio.get_running_loop(), []

    def take(line: bytes) -> None:
        if isinstance(update := _decode(line), Hit):
            loop.call_soon_threadsafe(found, update)
        else:
            failures.append(update)

    code = await Child(scan.__name__).run(msgspec.json.encode(scan.Job(os.fsencode(archive), query)), take)
    if code or failures:
        raise SessionBrowserError(*failures or [f"The search stopped unexpectedly (exit code {code})."])
