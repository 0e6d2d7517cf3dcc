"""Reads the stored text itself, for an exact substring or a regular expression.

The window runs this in a process of its own, since only killing stops a regular expression that runs away.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from session_browser.domain.errors import SessionBrowserError
from session_browser.locations import own_command
from session_browser.search.hits import MARKED, Hit, hit
from session_browser.search.query import Mode, Query, matcher
from session_browser.store import search
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader
from session_browser.store.text_index import text_of


class Job(Struct):
    archive: bytes
    query: Query


def scan(archive: Archive, query: Query) -> Iterator[Hit]:
    """Hits as they are found, the newest session's first."""
    return islice(_scan(archive, query), query.limit)


def scan_within(archive: Archive, query: Query, seconds: int) -> Iterator[Hit]:
    """As `scan`, in a process that is killed if it takes longer."""
    job = msgspec.json.encode(Job(os.fsencode(archive.path), query)) + b"\n"
    try:
        done = subprocess.run(own_command(__name__), input=job, stdout=subprocess.PIPE, timeout=seconds)
        output, failure = (
            done.stdout,
            f"The search stopped unexpectedly (exit code {done.returncode})." * bool(done.returncode),
        )
    except subprocess.TimeoutExpired as error:
        output, failure = (
            error.stdout or b"",
            f"The search was stopped after {seconds} s. Simplify the expression, or raise --timeout.",
        )
    yield from map(hit_from, output.split(b"\n")[:-1])
    if failure:
        raise SessionBrowserError(failure)


def hit_from(line: bytes) -> Hit:
    """Of a line that the child wrote. Raises the failure that it may be."""
    update: Hit | str = msgspec.json.decode(line, type=Hit | str)
    if isinstance(update, str):
        raise SessionBrowserError(update)
    return update


def _scan(archive: Archive, query: Query) -> Iterator[Hit]:
    with archive.reading():
        session_ids = query.sessions.session_ids()
    for session_id in session_ids:
        with archive.reading():  # one for each, since an open view keeps the log from being emptied
            hits = list(islice(in_session(session_id, query), query.limit))
        yield from hits


def in_session(session_id: int, query: Query) -> Iterator[Hit]:
    """Newest first."""
    reader, marker = BodyReader(), matcher(query)
    may_hold = _prefilter(query, reader)
    rows = search.of_session(session_id, query.row_filter)
    found = set()
    for row in sorted(rows, key=lambda row: (row.time or 0, not row.is_edit, row.id), reverse=True):
        if may_hold(row.chunk_id, row.start, row.size) and not (row.is_edit and row.call in found):
            text = row.text(reader)
            if spans := marker.spans(text, MARKED):
                found.add(None if row.is_edit else row.call)
                yield hit(row, text, spans)


def messages_with(session_id: int, text: str) -> set[int]:
    query, reader = Query(text, Mode.EXACT), BodyReader()
    may_hold, marker = _prefilter(query, reader), matcher(query)
    rows = search.message_bodies(session_id)
    return {
        message_id
        for message_id, *body in rows
        if may_hold(*body) and any(marker.spans(text_of(part), 1) for part in reader.parts(*body))
    }


def _prefilter(query: Query, reader: BodyReader) -> Callable[[int, int, int], bool]:
    """Rules most bodies out without decoding them. Their strings are stored as plain UTF-8."""
    text = query.text
    if query.mode is Mode.REGEX or not (text.isascii() and text.isprintable()) or {*text} & {'"', "\\"}:
        return lambda *_: True
    wanted = text.lower().encode()

    @lru_cache(4)
    def lowered(chunk_id: int) -> bytes:
        return reader.chunk(chunk_id).tobytes().lower()

    def may_hold(chunk_id: int, start: int, size: int) -> bool:
        data = lowered(chunk_id)
        # Colour codes are left out of what is searched, and so may stand inside a match.
        return data.find(wanted, start, start + size) >= 0 or data.find(b"\x1b", start, start + size) >= 0

    return may_hold


def _exit_with_parent(parent: int) -> None:
    """Should the window crash, nobody is left to kill us. A signal reaches into a match; a thread cannot."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(1))
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)  # the handler is dropped on the way out


def main() -> None:
    """Reads a `Job`, and writes a JSON line for each hit, or the text of a failure."""
    _exit_with_parent(os.getppid())
    if not (line := sys.stdin.buffer.readline()):
        return
    job = msgspec.json.decode(line, type=Job)

    def send(value: Hit | str) -> None:
        os.write(sys.stdout.fileno(), msgspec.json.encode(value) + b"\n")

    try:
        with Archive(Path(os.fsdecode(job.archive))) as archive:
            for each in scan(archive, job.query):
                send(each)
    except SessionBrowserError as error:
        send(str(error))
    except (BrokenPipeError, KeyboardInterrupt):
        pass


if __name__ == "__main__":
    main()
