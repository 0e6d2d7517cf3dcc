"""Starts runs, watches over them, and sees that each ends exactly once."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from session_browser.api import Store, message_writing
from session_browser.api.operations import Settings, as_json
from session_browser.domain import clock
from session_browser.domain.errors import Closed, Invalid, SessionBrowserError
from session_browser.runs import snapshots, state
from session_browser.runs.context import ChecksOptions, RunContext, Runner, Stream
from session_browser.runs.events import Events
from session_browser.runs.permissions import Permissions
from session_browser.runs.records import RunConflict, RunError, Timing
from session_browser.store import runs
from session_browser.store.runs import Run

log = logging.getLogger(__name__)
NO_RUNNER = (
    "No agent is set up to run prompts. Give its command in the window, under File › Agent Command, "
    "or as agent_command in settings.json."
)
_POLL_SECONDS = 0.1  # how soon a cancellation from another process is noticed
Ending = tuple[str, str | None]  # a status, and its error


class RunHandle:
    def __init__(self, run: Run, task: "asyncio.Task[str]") -> None:
        self.run, self._task = run, task

    async def wait(self) -> str:
        """completed, error, timeout or cancelled. Giving up waiting does not cancel the run."""
        return await asyncio.shield(self._task)


class Runs:
    """`on_write` is called on the loop after each write, for a host that wants to look at once."""

    def __init__(
        self,
        store: Store,
        runner: Runner | None = None,
        *,
        timing: Timing | None = None,
        on_write: Callable[[], None] = lambda: None,
    ) -> None:
        self.runner, self.timing = runner, timing or Timing()
        self._store, self._engine, self._on_write = store, store.engine, on_write
        self.permissions = Permissions(self._engine, Settings(None, 0))
        self.events = Events(self._engine, Settings(None, 0))
        self._ours: dict[asyncio.Task[str], Run] = {}
        self._starting: set[asyncio.Task[RunHandle]] = set()
        self._closed = False

    async def start(
        self,
        session_id: str,
        prompt: str,
        *,
        options: Mapping[str, Any] | None = None,
        client: str | None = None,
        agent: str | None = None,
        profile: str | None = None,
    ) -> RunHandle:
        """Store the prompt and hand it to the runner. A `RunConflict` stores nothing."""
        if self._closed:
            raise Closed("Runs have been closed.")
        if not isinstance(prompt, str) or not prompt.strip():
            raise Invalid("A prompt needs some text.")
        if isinstance(self.runner, ChecksOptions):
            self.runner.check(options or {})
        run = as_json(
            Run(message_writing.new_id(), session_id, clock.now(), clock.now(), client, agent, profile), Run
        )
        # A caller who gives up half way must not leave a claim that nobody looks after.
        starting = asyncio.create_task(self._start(run, as_json(prompt), dict(options or {})))
        self._starting.add(starting)
        starting.add_done_callback(self._starting.discard)
        return await asyncio.shield(starting)

    async def active(self, session_id: str | None = None) -> list[Run]:
        """The session's run, if any; with no id, every session's."""
        found = await self._engine.read(partial(runs.active, session_id))
        if any(state.is_silent(run, self.timing.silence) for run in found):
            await self._engine.write(partial(state.end_silent, self.timing.silence))
            return await self._engine.read(partial(runs.active, session_id))
        return found

    async def cancel(self, session_id: str, run_id: str | None = None) -> bool:
        """End the active run, in whichever process; with `run_id`, only that one. True if it did.

        Returns once the run has stored its edits and freed the session, or has used up its grace.
        """
        for run in await self._engine.read(partial(runs.active, session_id)):
            if run_id in (None, run.id):
                asked = await self._engine.write(partial(state.ask_to_stop, run))
                self._on_write()
                await self._wait_for_end(run)
                return asked
        return False

    async def _wait_for_end(self, run: Run) -> None:
        deadline = time.monotonic() + (0 if state.is_silent(run, self.timing.grace) else self.timing.grace)
        while await self._engine.read(partial(runs.exists, run)):
            if time.monotonic() >= deadline:
                await self._engine.write(partial(state.end, run, "cancelled"))
            else:
                await asyncio.sleep(_POLL_SECONDS / 4)
        self._on_write()

    async def close(self) -> None:
        """Cancel the runs that this object started, and wait until nothing of them is left."""
        self._closed = True
        await asyncio.gather(*self._starting, return_exceptions=True)
        stops = [self.cancel(run.session_id, run.id) for run in self._ours.values()]
        await asyncio.gather(*stops, *self._ours, return_exceptions=True)

    async def _start(self, wanted: Run, prompt: str, options: dict[str, Any]) -> RunHandle:
        run, turn = await self._engine.write(partial(state.begin, wanted, prompt, self.timing.silence))
        self._on_write()
        if turn is None:
            raise RunConflict(run)
        earlier = [task for task, other in self._ours.items() if other.session_id == run.session_id]
        task = asyncio.create_task(self._supervise(run, turn, prompt, options, earlier))
        self._ours[task] = run
        task.add_done_callback(self._ours.pop)
        return RunHandle(run, task)

    async def _supervise(
        self, run: Run, turn: str, prompt: str, options: dict[str, Any], earlier: list[asyncio.Task[str]]
    ) -> str:
        work = asyncio.create_task(self._work(run, turn, prompt, options, earlier))
        try:
            ending = await self._watch(run, work)
            work.cancel()
            await asyncio.wait([work], timeout=self.timing.grace)  # its edits first, then the session is free
            await self._engine.write_with_retry(partial(state.end, run, *ending))
        finally:
            if not work.cancelling():
                work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        status = await self._engine.write_with_retry(partial(state.outcome, run))
        self._on_write()
        return status

    async def _watch(self, run: Run, work: asyncio.Task[None]) -> Ending:
        """Returns when the run is to end, and says how."""
        began = beaten = time.monotonic()
        limit = self.timing.run
        while not (await asyncio.wait([work], timeout=min(_POLL_SECONDS, self.timing.heartbeat)))[0]:
            if not await self._engine.read(partial(runs.should_continue, run)):
                return "cancelled", None
            if limit is not None and time.monotonic() - began >= limit:
                return "timeout", f"The run took longer than {limit:g} s."
            if time.monotonic() - beaten >= self.timing.heartbeat:
                beaten = time.monotonic()
                with suppress(SessionBrowserError):  # a missed heartbeat is no reason to stop the agent
                    await self._engine.write(partial(runs.heartbeat, run))
        if work.cancelled():
            return "cancelled", None
        if (error := work.exception()) is None:
            return "completed", None
        if not isinstance(error, SessionBrowserError):
            log.info("A runner failed", exc_info=error)
        return "error", str(error) or type(error).__name__

    async def _work(
        self, run: Run, turn: str, prompt: str, options: dict[str, Any], earlier: list[asyncio.Task[str]]
    ) -> None:
        if earlier:  # a cancelled run may still be stopping its agent, whose last writes are not ours
            await asyncio.wait(earlier)
        runner, session = self.runner, await self._store.sessions.get(run.session_id)
        if runner is None or session is None:
            raise RunError(NO_RUNNER)
        stream = Stream(self._engine, run, turn, self._on_write)
        context = RunContext(self._store, run, session, prompt, options, turn, stream, self.timing)
        watch = snapshots.RunRecorder(self._engine.archive.path, session.workspace)
        await asyncio.to_thread(watch.begin)
        recording = asyncio.create_task(self._record(context, turn, stream, watch))
        try:
            await runner.run(context)
        finally:
            # Also after a stop or a crash: what the agent did by then must be revertible.
            context.activity.ended = True
            context.activity.stirred.set()
            await wait_uninterrupted(recording)
        with suppress(SessionBrowserError):
            await self._store.memory.add(run.session_id, only_chat_channels=True)

    async def _record(
        self, context: RunContext, turn: str, stream: Stream, watch: snapshots.RunRecorder
    ) -> None:
        """Stores all that has changed so far after each step, so that a kill loses one step at most."""
        activity, is_last = context.activity, False
        stored: set[tuple[str, str]] = set()
        while not is_last:
            await activity.stirred.wait()
            activity.stirred.clear()
            is_last = activity.ended
            try:
                await stream.drain()
            finally:
                written, makers = dict(activity.written), dict(activity.makers)
                changes, complete = await asyncio.to_thread(watch.changes, written)
                seen = snapshots.Seen(changes, complete if is_last else None, makers, set(written))
                store = partial(snapshots.store_changes, context.session.id, turn, seen, stored)
                stored = await self._engine.write_with_retry(store)
                self._on_write()


async def wait_uninterrupted(task: asyncio.Task[None]) -> None:
    """Wait for a task even if cancelled meanwhile, and only then give way."""
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
