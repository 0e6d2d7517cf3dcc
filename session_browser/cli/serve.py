"""The `serve` command."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import Argument, command, port_number, with_archive

if TYPE_CHECKING:
    from session_browser.store.archive import Archive


@command(
    "serve",
    "Serve the HTTP API on loopback, until interrupted.",
    Argument("--port", metavar="N", type=port_number, help="default: 39731; 0 picks a free one"),
)
@with_archive
def serve(archive: Archive, options: Namespace) -> int:
    import asyncio

    from session_browser.server.hosting import DEFAULT_PORT, TOKEN_VARIABLE

    # Out of the environment, or an agent would inherit it and could grant its own permission requests.
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()
    asyncio.run(_serve(archive.path, DEFAULT_PORT if options.port is None else options.port, token))
    return output.DONE


async def _serve(path: Path, port: int, token: str) -> None:
    import asyncio
    import signal

    from session_browser.agents import ConfiguredAgent
    from session_browser.api import Store
    from session_browser.runs import Runs
    from session_browser.server.hosting import Server
    from session_browser.signals import stop_signals

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stopping.set)

    for number in stop_signals():
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # on Windows
            signal.signal(number, stop)
    async with Store(path, default_workspace=Path.cwd()) as store:
        runs = Runs(store, ConfiguredAgent())
        server = Server(store, runs, port=port, token=token)
        await server.start()
        try:
            output.say(server.url)
            if not token:
                output.say(f"Token: {server.token}")
            sys.stdout.flush()
            await stopping.wait()
        finally:
            await runs.close()  # first, so that streams see their runs end
            await server.stop()
