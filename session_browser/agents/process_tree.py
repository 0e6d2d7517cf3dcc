"""Finds and ends every process that an agent started. All of it blocks, so it belongs on a thread."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

if sys.platform == "win32":
    import ctypes

    SPAWN_OPTIONS: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
    _EXTENDED_LIMITS = 9  # JobObjectExtendedLimitInformation
    _KILL_ON_CLOSE = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    _QUOTA_AND_TERMINATE = 0x0101  # PROCESS_SET_QUOTA | PROCESS_TERMINATE

    class ProcessTree:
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

        def refresh(self) -> bool:
            return False

        def terminate(self, *, force: bool) -> None:
            self._kernel.TerminateJobObject(self._job, 1)

        def close(self) -> None:
            self._kernel.CloseHandle(self._job)

else:
    SPAWN_OPTIONS: dict[str, Any] = {"start_new_session": True}
    # A shell script whose input ends when we do, however we die. Its last line names the groups to kill.
    _WATCHDOG = 'while read -r line; do last=$line; done; for group in $last; do kill -9 "-$group"; done'

    class ProcessTree:
        """The agent's process group and those started from it: agents give each command one of its own.

        Groups are tracked, not children, because a process stays in its group when its parent dies.
        """

        def __init__(self, pid: int) -> None:
            self.groups = {pid}
            self._lock = threading.Lock()
            self._watchdog: subprocess.Popen[bytes] | None = None
            with suppress(OSError):
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={},
                    start_new_session=True,
                )
            self._update_watchdog()

        def refresh(self) -> bool:
            """Note new groups, and forget empty ones, whose numbers may be reused. True if any is left."""
            with self._lock:
                with suppress(OSError):
                    groups = _live_groups(self.groups)
                    if groups != self.groups:
                        self.groups = groups
                        self._update_watchdog()
                return bool(self.groups)

        def terminate(self, *, force: bool) -> None:
            self.refresh()
            for group in self.groups:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL if force else signal.SIGTERM)

        def close(self) -> None:
            if self._watchdog is not None:
                with self._watchdog:
                    self._watchdog.kill()

        def _update_watchdog(self) -> None:
            if self._watchdog is not None and self._watchdog.stdin is not None:
                with suppress(OSError, ValueError):
                    self._watchdog.stdin.write(" ".join(map(str, self.groups)).encode() + b"\n")

    def _live_groups(known: set[int]) -> set[int]:
        """The groups of the running processes in `known` groups, and of all their descendants."""
        processes: set[psutil.Process] = set()
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):  # it has just ended, or is not ours to look at
                if os.getpgid(pid) in known and (process := psutil.Process(pid)) not in processes:
                    processes.update([process, *process.children(recursive=True)])
        groups = set()
        for process in processes:
            with suppress(OSError, psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    groups.add(os.getpgid(process.pid))
        return groups
