"""Writes that wait out a locked archive, because what a run did cannot be asked for again."""

import time
from collections.abc import Callable
from typing import TypeVar

from session_browser.api.engine import Engine
from session_browser.domain.errors import Busy

T = TypeVar("T")
_LONGEST_SECONDS = 300


async def write_patiently(engine: Engine, job: Callable[[], T]) -> T:
    deadline = time.monotonic() + _LONGEST_SECONDS
    while True:
        try:
            return await engine.write(job)
        except Busy:  # raised only after SQLite's own wait, so this loop does not spin
            if time.monotonic() >= deadline:
                raise
