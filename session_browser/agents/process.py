"""An agent's process, as a stream of JSON-RPC messages.

Threads read and write its pipes: they behave alike under every event loop, and parse long lines off the loop.
"""

import asyncio
import json
import os
import queue
import re
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from session_browser.agents.process_tree import SPAWN_OPTIONS, ProcessTree
from session_browser.domain.text import without_escapes
from session_browser.locations import find_program
from session_browser.runs import RunError

Message = dict[str, Any]
_MAX_LINE_BYTES = 128 * 2**20
_TOKEN_VARIABLE = "SESSION_BROWSER_TOKEN"  # with it, an agent could answer its own permission questions
_MAX_STRAY_LINES = 200  # in a row; a banner or a line of logging does no harm
_MAX_UNREAD_MESSAGES = 64
_TAIL_BYTES = 4096
_REFRESH_SECONDS = 0.5
_GRACE_SECONDS = 1.0  # to exit by itself, and again after being asked to
_CLEAN_UP_SECONDS = 1.0  # for killed processes to go, and their pipes to close
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


class AgentProcess:
    """A transport for the protocol's connection. `start` and `stop` block."""

    def __init__(self) -> None:
        self.fault: str | None = None  # why we stopped listening
        self.exit_code: int | None = None  # only if it ended without being made to
        self.last_message_at = time.monotonic()
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._inbox_slots = threading.Semaphore(_MAX_UNREAD_MESSAGES)
        self._stderr = self._last_stray_line = b""
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._supervisor: threading.Thread | None = None

    def start(self, command: list[str], folder: str) -> None:
        # Looked up from here, so that the session's folder has no say in which program it is.
        name = os.path.expanduser(command[0])
        if (program := find_program(os.path.abspath(name) if os.path.dirname(name) else name)) is None:
            raise RunError(
                f"The agent could not be started: {command[0]}: command not found, or not a program. "
                "Install it, or give its full path under File › Agent Command."
            )
        environment = {name: value for name, value in os.environ.items() if name != _TOKEN_VARIABLE}
        with self._lock:
            if self._stopping.is_set():
                return
            try:
                process = subprocess.Popen(
                    [os.path.abspath(program), *command[1:]],
                    cwd=folder,
                    env=environment | {"PWD": folder},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    **SPAWN_OPTIONS,
                )
            except (OSError, ValueError) as error:
                raise RunError(f"The agent could not be started: {error}") from error
            self._supervisor = _start_thread(self._supervise, process, ProcessTree(process.pid))

    def stop(self) -> None:
        """Returns once the agent and every process that it started have ended."""
        with self._lock:
            self._stopping.set()
        self._inbox_slots.release()
        if self._supervisor is not None:
            self._supervisor.join()

    def last_output(self, length: int) -> str:
        """The end of its stderr, else of what it printed that was no message."""
        text = without_escapes(
            (self._stderr.strip() or self._last_stray_line).decode(errors="replace")
        ).strip()
        return text if len(text) <= length else "…" + text[-length:]

    async def send(self, message: Message) -> None:
        self._outbox.put(message)

    async def receive(self) -> Message | None:
        message = await self._inbox.get()
        self._inbox_slots.release()
        return message

    async def close(self) -> None:
        self._outbox.put(None)

    def _supervise(self, process: "subprocess.Popen[bytes]", tree: ProcessTree) -> None:
        stdout_reader = _start_thread(self._read, process.stdout)
        stderr_reader = _start_thread(self._read_stderr, process.stderr)
        _start_thread(self._write, process.stdin)
        while process.poll() is None and not self._stopping.wait(_REFRESH_SECONDS):
            tree.refresh()
        tree.refresh()
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):  # time to finish its own transcript
            self.exit_code = process.wait(_GRACE_SECONDS)
        for force, seconds in ((False, _GRACE_SECONDS), (True, _CLEAN_UP_SECONDS)):
            tree.terminate(force=force)
            deadline = time.monotonic() + seconds
            while tree.refresh() and time.monotonic() < deadline:
                time.sleep(0.02)
        process.kill()
        process.wait()
        tree.close()
        for reader in (stdout_reader, stderr_reader):
            reader.join(_CLEAN_UP_SECONDS)
        if stdout_reader.is_alive():  # a process that got away from us holds the pipe
            self._deliver(None)

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while (message := self._outbox.get()) is not None:
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        strays = 0
        with suppress(OSError), pipe:
            while self.fault is None and (line := pipe.readline(_MAX_LINE_BYTES)):
                if len(line) == _MAX_LINE_BYTES:
                    self.fault = f"The agent sent a line of more than {_MAX_LINE_BYTES // 2**20} MB."
                elif (message := _parse(line)) is not None:
                    strays = 0
                    self.last_message_at = time.monotonic()
                    if not self._stopping.is_set():
                        self._inbox_slots.acquire()
                        self._deliver(message)
                elif line.strip():
                    strays += 1
                    self._last_stray_line = line[-_TAIL_BYTES:]
                    if strays > _MAX_STRAY_LINES:
                        self.fault = "The agent’s output is not the Agent Client Protocol. Check its command."
        self._deliver(None)

    def _read_stderr(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while data := os.read(pipe.fileno(), 2**16):
                self._stderr = (self._stderr + data)[-_TAIL_BYTES:]

    def _deliver(self, message: Message | None) -> None:
        if not self._stopping.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)


def _start_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="agent", daemon=True)
    thread.start()
    return thread


def _parse(line: bytes) -> Message | None:
    try:
        message = json.loads(line.decode(errors="replace"))
        if _SURROGATE_ESCAPE.search(line):  # JavaScript cuts text inside characters, which we cannot store
            message = json.loads(json.dumps(message, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict):
        return None
    if "method" in message:
        return message if isinstance(message["method"], str) else None
    is_response = "result" in message or isinstance(message.get("error"), dict)
    return message if is_response and "id" in message else None
