"""An agent's process, as a stream of JSON-RPC messages.

Threads work its pipes: they behave alike under every event loop, and parse long lines off the loop.
"""

import asyncio
import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from session_browser.runs import RunError

# Finds and ends every process that an agent started. All of it blocks, so it belongs on a thread.

if sys.platform == "win32":
    import ctypes

    SPAWNING: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
    _EXTENDED_LIMITS, _KILL_ON_CLOSE, _QUOTA_AND_TERMINATE = 9, 0x2000, 0x0101

    class Offspring:
        """A job object, which Windows empties when its last handle closes, also by our own death."""

        def __init__(self, pid: int) -> None:
            self._kernel = kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
            self._job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set.
            limits = (ctypes.c_uint32 * (36 if ctypes.sizeof(ctypes.c_void_p) == 8 else 28))()
            limits[4] = _KILL_ON_CLOSE
            kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            process = ctypes.c_void_p(kernel.OpenProcess(_QUOTA_AND_TERMINATE, False, pid))
            kernel.AssignProcessToJobObject(self._job, process)
            kernel.CloseHandle(process)

        def survey(self) -> bool:
            return False

        def end(self, *, force: bool) -> None:
            self._kernel.TerminateJobObject(self._job, 1)

        def close(self) -> None:
            self._kernel.CloseHandle(self._job)

else:
    SPAWNING: dict[str, Any] = {"start_new_session": True}
    # Its input ends when we do, however we die. The last line that it got names the groups to kill.
    _GUARD = 'while read -r line; do last=$line; done; for group in $last; do kill -9 "-$group"; done'

    class Offspring:
        """The agent's process group and those started from it: agents give each command one of its own."""

        def __init__(self, pid: int) -> None:
            self._groups, self._lock = {pid}, threading.Lock()
            self._guard: subprocess.Popen[bytes] | None = None
            with suppress(OSError):
                self._guard = subprocess.Popen(
                    ["/bin/sh", "-c", _GUARD],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={},
                    start_new_session=True,
                )
            self._tell_guard()

        def survey(self) -> bool:
            """Note new groups, and forget empty ones, whose numbers may be reused. True if any is left."""
            with self._lock:
                with suppress(OSError, ValueError, subprocess.SubprocessError):
                    table = list(_processes())
                    group_of = {pid: group for pid, _, group in table}
                    groups = self._groups & set(group_of.values())
                    while new := {g for _, parent, g in table if group_of.get(parent) in groups} - groups:
                        groups |= new
                    if groups != self._groups:
                        self._groups = groups
                        self._tell_guard()
                return bool(self._groups)

        def end(self, *, force: bool) -> None:
            self.survey()
            for group in self._groups:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL if force else signal.SIGTERM)

        def close(self) -> None:
            if self._guard is not None:
                with self._guard:
                    self._guard.kill()

        def _tell_guard(self) -> None:
            if self._guard is not None and self._guard.stdin is not None:
                with suppress(OSError, ValueError):
                    self._guard.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")

    def _processes() -> Iterator[tuple[int, int, int]]:
        """Each living process, with its parent and its group."""
        for pid, state, parent, group in _from_proc() if sys.platform == "linux" else _from_ps():
            if not state.startswith(b"Z"):
                yield int(pid), int(parent), int(group)

    def _from_proc() -> Iterator[list[bytes]]:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if fields := Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split():
                    yield [pid.encode(), *fields[:3]]

    def _from_ps() -> Iterator[list[bytes]]:
        command = ["/bin/ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid="]
        return map(bytes.split, subprocess.check_output(command, timeout=5).splitlines())


Message = dict[str, Any]
LONGEST_LINE = 128 * 2**20
_WITHHELD = "SESSION_BROWSER_TOKEN"  # with it, an agent could answer its own permission questions
_STRAY_LINES = 200  # in a row; a banner or a line of logging does no harm
_BACKLOG = 64
_KEPT_BYTES = 4096
_SURVEY_SECONDS, _GRACE_SECONDS = 0.5, 1.0
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


class AgentProcess:
    """A transport for the protocol's connection. `start` and `stop` block."""

    def __init__(self) -> None:
        self.fault: str | None = None  # why we stopped listening
        self.exit_code: int | None = None  # only if it ended without being made to
        self.heard_at = time.monotonic()
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_BACKLOG)
        self._stderr = self._stray = b""
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._keeper: threading.Thread | None = None

    def start(self, command: list[str], folder: str) -> None:
        # Looked up from here, so that the session's folder has no say in which program it is.
        if (program := shutil.which(os.path.expanduser(command[0]))) is None:
            raise RunError(
                f"The agent could not be started: {command[0]}: command not found, or not a program. "
                "Install it, or give its full path under File › Agent Command."
            )
        environment = {name: value for name, value in os.environ.items() if name != _WITHHELD}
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
                    **SPAWNING,
                )
            except (OSError, ValueError) as error:
                raise RunError(f"The agent could not be started: {error}") from error
            self._keeper = _thread(self._keep, process, Offspring(process.pid))

    def stop(self) -> None:
        """Returns once nothing of the agent is left."""
        with self._lock:
            self._stopping.set()
        self._room.release()
        if self._keeper is not None:
            self._keeper.join()

    def last_words(self, length: int) -> str:
        """The end of its stderr, else of what it printed that was no message."""
        text = _COLOURS.sub("", (self._stderr.strip() or self._stray).decode(errors="replace")).strip()
        return text if len(text) <= length else "…" + text[-length:]

    async def send(self, message: Message) -> None:
        self._outbox.put(message)

    async def receive(self) -> Message | None:
        message = await self._inbox.get()
        self._room.release()
        return message

    async def close(self) -> None:
        self._outbox.put(None)

    def _keep(self, process: "subprocess.Popen[bytes]", offspring: Offspring) -> None:
        readers = [_thread(self._read, process.stdout), _thread(self._read_stderr, process.stderr)]
        _thread(self._write, process.stdin)
        while process.poll() is None and not self._stopping.wait(_SURVEY_SECONDS):
            offspring.survey()
        offspring.survey()
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):  # time to finish its own transcript
            self.exit_code = process.wait(_GRACE_SECONDS)
        for force in (False, True):
            offspring.end(force=force)
            deadline = time.monotonic() + _GRACE_SECONDS
            while offspring.survey() and time.monotonic() < deadline:
                time.sleep(0.02)
        process.kill()
        process.wait()
        offspring.close()
        for reader in readers:
            reader.join(_GRACE_SECONDS)
        if readers[0].is_alive():  # a process that got away from us holds the pipe
            self._deliver(None)

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while (message := self._outbox.get()) is not None:
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        strays = 0
        with suppress(OSError), pipe:
            while self.fault is None and (line := pipe.readline(LONGEST_LINE)):
                if len(line) == LONGEST_LINE:
                    self.fault = f"The agent sent a line of more than {LONGEST_LINE // 2**20} MB."
                elif (message := _parse(line)) is not None:
                    strays, self.heard_at = 0, time.monotonic()
                    if not self._stopping.is_set():
                        self._room.acquire()
                        self._deliver(message)
                elif line.strip():
                    strays, self._stray = strays + 1, line[-_KEPT_BYTES:]
                    if strays > _STRAY_LINES:
                        self.fault = "The agent’s output is not the Agent Client Protocol. Check its command."
        self._deliver(None)

    def _read_stderr(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while data := os.read(pipe.fileno(), 2**16):
                self._stderr = (self._stderr + data)[-_KEPT_BYTES:]

    def _deliver(self, message: Message | None) -> None:
        if not self._stopping.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)


def _thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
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
    answers = "result" in message or isinstance(message.get("error"), dict)
    return message if answers and "id" in message else None
