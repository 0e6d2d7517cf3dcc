"""Runs the user's own `git`, so that reading a repository takes no lock, fetches nothing and always ends."""

import os
import subprocess
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from session_browser.domain.errors import WriteFailed
from session_browser.domain.text import printable
from session_browser.locations import NO_WINDOW, find_program

TIMEOUT_SECONDS = 20.0

_OPTIONS = (
    *("--no-pager", "--no-optional-locks"),
    *("-c", "core.fsmonitor=false"),
    *("-c", "log.showSignature=false"),  # it would run the repository's gpg.program
)
_ENVIRONMENT = {
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # for a git too old to know the variable above
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
# Set when we are started from a git hook, and they would point at that repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def run(
    folder: str | Path, *arguments: str, stdin: bytes = b"", timeout: float = TIMEOUT_SECONDS
) -> bytes | None:
    """The command's output. None if it failed or timed out, or if git is not installed."""
    try:
        ran = subprocess.run(
            _command_line(folder, *arguments),
            creationflags=NO_WINDOW,
            input=stdin,
            capture_output=True,
            env=_environment(),
            timeout=timeout,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return ran.stdout if ran.returncode == 0 else None


def _command_line(folder: str | Path, *arguments: str) -> list[str]:
    if (program := find_program("git")) is None:
        raise FileNotFoundError("git")
    return [program, "-C", os.fspath(folder), *_OPTIONS, *arguments]


def _environment() -> Mapping[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _INHERITED} | _ENVIRONMENT


class CatFile:
    """One `git cat-file --batch`, kept open because a process for each object would be slow."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, name: str) -> tuple[str, str, bytes] | None:
        """An object's id, type and content. None if it is missing or too big."""
        try:
            process = self._process or self._start()
        except (OSError, ValueError):
            return None
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            return self._request(process, name)
        except (OSError, ValueError):
            self.close()  # its output is out of step, so the next read starts another
            return None
        finally:
            watchdog.cancel()

    def close(self) -> None:
        if self._process is not None:
            self._stop()
            self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = subprocess.Popen(
            _command_line(self._folder, "cat-file", "--batch"),
            creationflags=NO_WINDOW,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
        )
        self._stop = weakref.finalize(self, _stop, self._process)
        return self._process

    def _request(self, process: subprocess.Popen[bytes], name: str) -> tuple[str, str, bytes] | None:
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(name.encode() + b"\n")
        process.stdin.flush()
        header = process.stdout.readline().decode().split()
        if header[-1:] in (["missing"], ["ambiguous"]):
            return None
        object_id, kind, size = header
        if int(size) > self._max_bytes:
            raise ValueError("too big")
        data = process.stdout.read(int(size))
        if process.stdout.read(1) != b"\n":
            raise ValueError("cut short")
        return object_id, kind, data


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:  # closes its pipes, and waits for it
        pass


def change(folder: Path, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    """For what the person asked for.

    Hooks and signing get their own environment, and all the time they need.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        ran = subprocess.run(
            [_command_line(folder)[0], "-C", os.fspath(folder), *arguments],
            creationflags=NO_WINDOW,
            input=stdin,
            capture_output=True,
            env=environment | ({"GIT_INDEX_FILE": str(index)} if index else {}),
        )
    except OSError as error:
        raise WriteFailed(f"Git could not be started: {error}.") from error
    if ran.returncode:
        said = printable((ran.stdout + ran.stderr).decode(errors="replace")).strip()[-8000:]
        raise WriteFailed(f"git {arguments[0]} failed. Nothing was changed.\n\n{said}".strip())
    return ran.stdout
