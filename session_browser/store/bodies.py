"""Stores the bulk of messages and edits in compressed chunks, and gets it back."""

import hashlib
import threading
from collections.abc import Collection, Iterable, Mapping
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


def compress(data: bytes | bytearray) -> bytes:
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


def digest(data: bytes | memoryview, more: bytes = b"") -> int:
    hashed = hashlib.sha1(data, usedforsecurity=False)
    hashed.update(more)
    return int.from_bytes(hashed.digest()[:8], signed=True)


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


def store_chunks(session_id: int, chunks: list[bytes]) -> int:
    """Gives the id of the first. The others follow it."""
    insert = "INSERT INTO chunk (session_id, data) VALUES (?, ?)"
    ids = [sql.execute(insert, session_id, chunk).lastrowid or 0 for chunk in chunks]
    return ids[0] if ids else 0


class BodyPacker:
    """Packs bodies into `chunks`, which are numbered from 0. Call `flush` at the end."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self._pending = bytearray()

    def add(self, body: bytes | memoryview) -> tuple[int, int, int]:
        if (start := len(self._pending)) >= CHUNK_BYTES:
            self.flush()
            start = 0
        self._pending += body
        return len(self.chunks), start, len(body)

    def flush(self) -> None:
        if self._pending:
            self.chunks.append(compress(self._pending))
            self._pending.clear()


class BodyWriter(BodyPacker):
    """Stores one session's bodies within one write transaction."""

    def __init__(self, session_id: int) -> None:
        super().__init__()
        self._session_id, self._chunk_id = session_id, 0

    def add(self, body: bytes | memoryview) -> Slice:
        _, start, size = super().add(body)
        if not start:
            self._chunk_id = sql.next_id("chunk")
        return Slice(self._chunk_id, start, size)

    def flush(self) -> None:
        super().flush()
        if self.chunks:
            values = (self._chunk_id, self._session_id, self.chunks.pop())
            sql.execute("INSERT INTO chunk (id, session_id, data) VALUES (?, ?, ?)", *values)


class BodyReader:
    """Reads bodies, keeping the last few chunks unpacked. A damaged one is noted, and reads as a notice."""

    def __init__(self, given: Mapping[int, bytes] | None = None) -> None:
        """With `given` chunks it never touches the archive, and so leaves noting `damaged` to its caller."""
        self._given = given
        self._chunks: dict[int, memoryview] = {}
        self._fetched: dict[int, bytes] = {}
        self.damaged: set[int] = set()

    def expect(self, chunk_ids: Collection[int]) -> None:
        """Fetch the small ones among these at once, since each appended message has a chunk of its own."""
        wanted = {chunk_id for chunk_id in chunk_ids if chunk_id not in self._chunks}
        query = "SELECT id, data FROM chunk WHERE length(data) < ? AND id IN ()"
        self._fetched = dict(sql.select_in(query, _SMALL_BYTES, among=wanted)) if len(wanted) > 1 else {}

    def body(self, chunk_id: int, start: int, size: int) -> memoryview:
        return self.chunk(chunk_id)[start : start + size]

    def parts(self, chunk_id: int, start: int, size: int) -> list[Part]:
        if not (body := self.body(chunk_id, start, size)):
            return list(LOST_PARTS)
        return msgspec.json.decode(body, type=list[Part]) if body[0] == ord("[") else _decode_parts(body)

    def change(self, chunk_id: int, start: int, size: int) -> Change:
        if not (body := self.body(chunk_id, start, size)):
            return Change("(lost)", Kind.EDIT)
        return msgspec.json.decode(body, type=Change) if body[0] == ord("{") else _decode_change(body)

    def chunk(self, chunk_id: int) -> memoryview:
        if chunk_id not in self._chunks:
            if len(self._chunks) == _KEPT_CHUNKS:
                del self._chunks[next(iter(self._chunks))]
            try:
                self._chunks[chunk_id] = memoryview(decompress(self._packed(chunk_id) or b""))
            except ArchiveError:
                self._chunks[chunk_id] = memoryview(b"")
                if self._given is None:
                    note_damage({chunk_id} - self.damaged)
                self.damaged.add(chunk_id)
        return self._chunks[chunk_id]

    def _packed(self, chunk_id: int) -> bytes | None:
        if self._given is not None:
            return self._given.get(chunk_id)
        return self._fetched.pop(chunk_id, None) or sql.scalar(
            "SELECT data FROM chunk WHERE id = ?", chunk_id
        )
