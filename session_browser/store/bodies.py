"""Stores the bulk of messages and edits in compressed chunks, and gets it back."""

import hashlib
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import zstandard

from session_browser.domain.changes import Change, Kind
from session_browser.domain.errors import ArchiveError
from session_browser.domain.messages import Part, Text
from session_browser.store import sql
from session_browser.store.binding import database

# Neighbouring bodies repeat each other, so big chunks pack well, but each search hit unpacks one.
CHUNK_BYTES = 2**18
LOST_PARTS: list[Part] = [Text("[This was lost to damage in the archive.]")]
_KEPT_CHUNKS = 16
_SMALL_BYTES = 2**14
_encode = msgspec.msgpack.Encoder().encode
_decode_parts = msgspec.msgpack.Decoder(list[Part]).decode
_decode_change = msgspec.msgpack.Decoder(Change).decode


class Slice(NamedTuple):
    chunk_id: int
    start: int
    size: int


class _Codecs(threading.local):
    """Setting one up costs more than a short message does, and threads cannot share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    try:
        return _codecs.decompressor.decompress(data)
    except (zstandard.ZstdError, MemoryError, TypeError) as error:  # a damaged header can claim any size
        raise ArchiveError(
            f"Part of the archive is damaged ({error}). Run `session-browser doctor --repair`."
        ) from error


def _damage_file(archive: str | Path) -> Path:
    """Readers cannot write to the archive, so they leave word for the next import beside it."""
    return Path(f"{archive}.recheck")


def note_damage(chunk_ids: Iterable[int]) -> None:
    with suppress(OSError), _damage_file(database.database).open("a") as file:
        file.write("".join(f"{chunk_id}\n" for chunk_id in chunk_ids))


def noticed_damage(archive: Path) -> set[int]:
    with suppress(OSError, ValueError):
        return set(map(int, _damage_file(archive).read_bytes().split()))
    return set()


def forget_damage(archive: Path) -> None:
    with suppress(OSError):
        _damage_file(archive).unlink()


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest()[:8], signed=True)


def encode(value: list[Part] | Change) -> bytes:
    try:
        return _encode(value)
    except OverflowError:  # JSON allows integers that MessagePack does not
        return msgspec.json.encode(value)


def drop_if_alone(chunk_id: int, size: int) -> None:
    """For a body that was just replaced: delete its chunk, if that held nothing else."""
    header = sql.scalar("SELECT substr(data, 1, 18) FROM chunk WHERE id = ?", chunk_id)
    with suppress(zstandard.ZstdError):
        if header and zstandard.frame_content_size(header) == size:
            sql.execute("DELETE FROM chunk WHERE id = ?", chunk_id)


def drop_unused(session_id: int) -> None:
    used = " UNION ".join(
        f"SELECT chunk_id FROM {name} WHERE session_id = ?1" for name in ("message", "edit")
    )
    sql.execute(f"DELETE FROM chunk WHERE session_id = ?1 AND id NOT IN ({used})", session_id)


def store_alone(session_id: int, body: bytes) -> Slice:
    insert = "INSERT INTO chunk (session_id, data) VALUES (?, ?)"
    return Slice(sql.execute(insert, session_id, compress(body)).lastrowid or 0, 0, len(body))


class BodyWriter:
    """Packs one session's bodies within one write transaction. Call `flush` at the end."""

    def __init__(self, session_id: int) -> None:
        self._session_id = session_id
        self._pending = bytearray()
        self._chunk_id = 0

    def add(self, body: bytes) -> Slice:
        if len(self._pending) >= CHUNK_BYTES:
            self.flush()
        if not self._pending:
            self._chunk_id = sql.next_id("chunk")
        self._pending += body
        return Slice(self._chunk_id, len(self._pending) - len(body), len(body))

    def flush(self) -> None:
        if self._pending:
            values = (self._chunk_id, self._session_id, compress(bytes(self._pending)))
            sql.execute("INSERT INTO chunk (id, session_id, data) VALUES (?, ?, ?)", *values)
            self._pending.clear()


class BodyReader:
    """Reads bodies, keeping the last few chunks unpacked. A damaged one is noted, and reads as a notice."""

    def __init__(self) -> None:
        self._chunks: dict[int, memoryview] = {}
        self._fetched: dict[int, bytes] = {}
        self.damaged: set[int] = set()

    def expect(self, chunk_ids: Collection[int]) -> None:
        """Fetch the small ones among these at once, since each appended message has a chunk of its own."""
        wanted = {chunk_id for chunk_id in chunk_ids if chunk_id not in self._chunks}
        query = "SELECT id, data FROM chunk WHERE length(data) < ? AND id IN ()"
        self._fetched = dict(sql.select_in(query, _SMALL_BYTES, among=wanted)) if len(wanted) > 1 else {}

    def parts(self, chunk_id: int, start: int, size: int) -> list[Part]:
        body = self.chunk(chunk_id)[start : start + size]
        if not body:
            return list(LOST_PARTS)
        return msgspec.json.decode(body, type=list[Part]) if body[0] == ord("[") else _decode_parts(body)

    def change(self, chunk_id: int, start: int, size: int) -> Change:
        body = self.chunk(chunk_id)[start : start + size]
        if not body:
            return Change("(lost)", Kind.EDIT)
        return msgspec.json.decode(body, type=Change) if body[0] == ord("{") else _decode_change(body)

    def chunk(self, chunk_id: int) -> memoryview:
        if chunk_id not in self._chunks:
            if len(self._chunks) == _KEPT_CHUNKS:
                del self._chunks[next(iter(self._chunks))]
            query = "SELECT data FROM chunk WHERE id = ?"
            packed = self._fetched.pop(chunk_id, None) or sql.scalar(query, chunk_id)
            try:
                self._chunks[chunk_id] = memoryview(decompress(packed or b""))
            except ArchiveError:
                self._chunks[chunk_id] = memoryview(b"")
                note_damage({chunk_id} - self.damaged)
                self.damaged.add(chunk_id)
        return self._chunks[chunk_id]
