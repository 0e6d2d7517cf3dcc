"""The public session store."""

import os
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, Self

from msgspec import Meta

from session_browser.api.edits import Edits
from session_browser.api.engine import Engine
from session_browser.api.memory import MemoryArchive
from session_browser.api.messages import Messages
from session_browser.api.metadata import GraphContext, Metadata, Todos, Traces
from session_browser.api.operations import Count, Settings, checked
from session_browser.api.qa import Qa
from session_browser.api.review import Review
from session_browser.api.sessions import Sessions
from session_browser.api.summaries import Summaries
from session_browser.api.turns import RestorePoints, Turns
from session_browser.domain.errors import Invalid
from session_browser.locations import archive_path
from session_browser.store.archive import LOCK_SECONDS, Archive
from session_browser.store.maintenance import back_up

StrPath = str | os.PathLike[str]
_Seconds = Annotated[float, Meta(ge=0, le=2_000_000)]  # SQLite counts milliseconds in 32 bits


class Store:
    """Sessions in one archive, which any number of processes may use at once.

    With no `path` it is the archive that the window shows. Constructing it touches no disk.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        default_workspace: StrPath | None = None,
        history_limit: int = 50,
        lock_seconds: float = LOCK_SECONDS,
    ) -> None:
        checked("history_limit", history_limit, Count)
        checked("lock_seconds", lock_seconds, _Seconds)
        if path is not None and not os.fspath(path):  # or an unset variable would open the user's own archive
            raise Invalid("The path is empty. Leave it out to use the default archive.")
        archive = Archive(archive_path(None if path is None else os.fspath(path)), lock_seconds=lock_seconds)
        self.engine = Engine(archive)  # not public: the server, runs and the window share its threads
        workspace = None if default_workspace is None else os.fspath(default_workspace)
        shared = (self.engine, Settings(workspace, history_limit))
        self.sessions = Sessions(*shared)
        self.messages = Messages(*shared)
        self.summaries = Summaries(*shared)
        self.turns = Turns(*shared)
        self.restore_points = RestorePoints(*shared)
        self.edits = Edits(*shared)
        self.qa = Qa(*shared)
        self.metadata = Metadata(*shared)
        self.todos = Todos(*shared)
        self.graph_context = GraphContext(*shared)
        self.traces = Traces(*shared)
        self.review = Review(*shared)
        self.memory = MemoryArchive(*shared)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def backup(self, path: StrPath) -> Coroutine[Any, Any, None]:
        """Write a consistent, compact copy with every write issued so far. Refuses an existing file."""
        return self.engine.work(lambda archive: back_up(archive, Path(path)), after="")

    async def when_idle(self) -> None:
        """Returns once no write is left, even one issued meanwhile. A failed write does not raise here."""
        await self.engine.when_idle()

    async def close(self) -> None:
        """Finishes pending writes first. Later calls raise `Closed`."""
        await self.engine.close()
