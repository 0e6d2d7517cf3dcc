"""Finds and ends every process that an agent started. All of it blocks, so it belongs on a thread."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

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
