"""One connection through the user's own `ssh`, to a POSIX shell on the host. Nothing is installed there."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, NamedTuple

from session_browser.domain.errors import SourceError
from session_browser.domain.text import one_line, visible
from session_browser.hosts import places
from session_browser.hosts.host import Host
from session_browser.locations import NO_WINDOW, find_program

_CONNECT_SECONDS, _SILENT_SECONDS = 8, 120
_MAX_LISTING_BYTES = 2**27
_OPTIONS = (
    "BatchMode=yes",  # nobody is there to type a password or to accept a key
    f"ConnectTimeout={_CONNECT_SECONDS}",
    "ServerAliveInterval=10",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_LISTED = re.compile(rb"(\d{1,15})\|(\d{1,11})\|([^|]*)\|(.+)")
_RUN_SQL = (
    "import sqlite3,sys; c=sqlite3.connect(sys.argv[1],timeout=5,isolation_level=None,uri=True); "
    "[print(*r) for s in sys.argv[2].split(';') for r in c.execute(s)]"
)
# `sh` reads its commands from standard input, which none of them may take.
_FUNCTIONS = f"""
umask 077
sql() {{
  if command -v sqlite3 >/dev/null; then sqlite3 -init /dev/null -batch -bail -cmd '.timeout 5000' "$1" "$2"
  else python3 -I -c {shlex.quote(_RUN_SQL)} "$1" "$2"; fi
}}
database() (
  t=$(mktemp -d) && trap 'rm -rf "$t"' EXIT && trap 'exit 1' HUP PIPE TERM || exit 1
  if [ -e "$1-wal" ] || [ -e "$1-journal" ]; then how=mode=ro; else how=immutable=1; fi
  before=$(ls -ln "$1"*)
  sql "file:$1?$how" "VACUUM INTO '$t/copy'" || exit 1
  [ $how = mode=ro ] || [ "$before" = "$(ls -ln "$1"*)" ] || exit 1
  others="FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name NOT IN ($2)"
  drops=$(sql "$t/copy" "SELECT 'DROP TABLE IF EXISTS ' || quote(name) || char(59) $others") &&
  sql "$t/copy" "$drops VACUUM" && cat "$t/copy"
)
list() {{
  if stat -c %s . >/dev/null 2>&1; then find -H "$@" -type f -exec stat -L -c '%s|%Y|%y|%n' {{}} +
  else stat -f %z . >/dev/null && find -H "$@" -type f -exec stat -L -f '%z|%m|%Fm|%N' {{}} +; fi
  stat -c %s . >/dev/null || stat -f %z . >/dev/null
}}
"""


class Listed(NamedTuple):
    size: int
    modified: int  # in seconds
    stamp: str  # changes with the content


class Link:
    """Each answer ends with a random marker and the command's exit code."""

    def __init__(self, host: Host, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._host, self._process, self._errors = host, process, errors
        self._marker, self._buffer = os.urandom(16).hex().encode(), b""
        self.heard = time.monotonic()

    def listing(self) -> dict[str, Listed]:
        """The wanted files. A database's stamp covers its write-ahead log."""
        folder = shlex.quote(self._host.home) if self._host.home else '"$HOME"'
        self._send([f"cd {folder}", f"list {' '.join(places.SEARCHED)}"], _FUNCTIONS)
        if not self.receive(BytesIO(), _MAX_LISTING_BYTES):  # also takes whatever a login script prints
            raise SourceError(f"has no folder {self._host.home or 'for this account'}")
        if not self.receive(text := BytesIO(), _MAX_LISTING_BYTES):
            raise SourceError("has no `stat` command, which is needed to list its files")
        rows = filter(None, map(_LISTED.fullmatch, text.getvalue().split(b"\n")))
        found = {row[4].decode(errors="replace"): row for row in rows}

        def listed(path: str, row: re.Match[bytes]) -> Listed:
            parts = [row, *filter(None, [found.get(f"{path}-wal")])]
            stamp = b" ".join(part[1] + b"|" + part[3] for part in parts).decode(errors="replace")
            return Listed(sum(int(part[1]) for part in parts), max(int(part[2]) for part in parts), stamp)

        return {path: listed(path, row) for path, row in found.items() if places.is_wanted(path)}

    def request(self, starts: dict[str, int]) -> None:
        """Asks for each file from this offset on. `receive` then gives them in that order."""

        def command(path: str) -> str:
            if tables := places.tables_of(path):
                return shlex.join(["database", path, ",".join(f"'{name}'" for name in tables)])
            return shlex.join(["tail", "-c", f"+{starts[path] + 1}", path])

        self._send(map(command, starts))

    def _send(self, commands: Iterable[str], opening: str = "") -> None:
        ending = f" </dev/null 2>/dev/null; printf '%s%03d' {self._marker.decode()} $?\n"
        script = (opening + "".join(command + ending for command in commands)).encode()

        def write() -> None:
            assert self._process.stdin
            with suppress(OSError, ValueError):  # `receive` names the cause
                self._process.stdin.write(script)

        # The host stops reading while its answers are not taken.
        threading.Thread(target=write, daemon=True).start()

    def receive(self, out: IO[bytes], limit: int) -> bool:
        """Writes the next answer, and gives whether its command succeeded."""
        assert self._process.stdout
        trailer = len(self._marker) + 3
        while not 0 <= (at := self._buffer.find(self._marker)) <= len(self._buffer) - trailer:
            if (limit := limit - out.write(self._buffer[:-trailer])) < 0:
                raise SourceError("sent much more than it had listed")
            if not (data := self._process.stdout.read(2**16)):
                raise SourceError(self._cause())
            self._buffer, self.heard = self._buffer[-trailer:] + data, time.monotonic()
        out.write(self._buffer[:at])
        code, self._buffer = self._buffer[at + trailer - 3 : at + trailer], self._buffer[at + trailer :]
        return code == b"000"

    def _cause(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._errors.seek(0)
        said = self._errors.read(2**16).decode(errors="replace").strip()
        if "Permission denied (" in said:
            return "accepts none of your keys, and a password cannot be typed here. Set up a key for it"
        if "Host key verification failed" in said:
            return "has a key that ssh does not know or that has changed. Connect once in a terminal"
        last = visible(one_line(said.rpartition("\n")[2].removeprefix("ssh: "), 200)).rstrip(".")
        return f"cannot be reached ({last or 'the connection ended early'})"


@contextmanager
def connected(host: Host, cancelled: Callable[[], bool]) -> Iterator[Link]:
    if (program := find_program("ssh")) is None:
        raise SourceError("cannot be reached, since ssh is not installed")
    options = [word for option in _OPTIONS for word in ("-o", option)]
    words, done = [program, "-T", "-a", "-x", "-C", *options, *host.ssh_arguments, "sh"], threading.Event()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # without a terminal, a jump host cannot ask for a password either
            creationflags=NO_WINDOW,
        ) as process,
    ):
        link = Link(host, process, errors)

        def guard() -> None:
            while not (done.wait(0.1) or cancelled() or time.monotonic() > link.heard + _SILENT_SECONDS):
                pass
            process.kill()

        threading.Thread(target=guard, daemon=True).start()
        try:
            yield link
        finally:
            done.set()
