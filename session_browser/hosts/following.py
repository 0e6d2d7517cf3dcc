"""Refreshes the copies of the saved hosts now and then, each on a thread of its own."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from session_browser.domain.errors import Invalid
from session_browser.domain.records import Problem
from session_browser.hosts import mirror
from session_browser.hosts.host import Host, saved

_REST_SECONDS = 30


class HostFollower:
    def __init__(self, archive: Path, changed: Callable[[], None], stop: threading.Event) -> None:
        self._archive, self._changed, self._stop = archive, changed, stop
        self._down: set[str] = set()

    def start(self) -> None:
        with suppress(Invalid):  # the search reports bad settings
            for host in saved():
                threading.Thread(target=self._follow, args=[host]).start()

    def notices(self, problems: Iterable[Problem]) -> list[str]:
        """On the hosts that have gone down since the last call."""
        down = {each.path: each for each in problems if each.path.startswith("ssh://")}
        new = [each for url, each in down.items() if url not in self._down]
        self._down = set(down)
        return [f"{each.path} {each.message}. Its sessions stay readable." for each in new]

    def _follow(self, host: Host) -> None:
        while not self._stop.is_set():
            before = mirror.last_problem(host, self._archive)
            arrived = mirror.refresh(host, self._archive, self._stop.is_set)
            problem = mirror.last_problem(host, self._archive)
            if arrived or problem != before or (problem and host.url not in self._down):
                self._changed()
            self._stop.wait(_REST_SECONDS * (4 if problem else 1))
