"""Lets a zstd file be read as if it were plain, without holding it in memory or writing it out."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

_MAGIC = b"\x28\xb5\x2f\xfd"
_HEAD_BYTES = 2**16


class DamagedError(Exception):
    """The rest of the file cannot be decompressed."""


def open_log(path: Path) -> BinaryIO:
    """The file's lines, whether or not it is compressed."""
    with path.open("rb") as file:
        compressed = file.read(len(_MAGIC)) == _MAGIC
    return io.BufferedReader(_Stream(path)) if compressed else path.open("rb")


class _Stream(io.RawIOBase):
    """Seeking backwards means starting again, so the head, which every checkpoint probes, is kept."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._position = 0
        self._head: bytes | None = None
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(0)
        self._reader = zstandard.ZstdDecompressor().stream_reader(
            self._file, read_across_frames=True, closefd=False
        )

    def _read(self, size: int) -> bytes:
        if self._head is None:
            self._head = self._reader.read(_HEAD_BYTES)
        if self._position < len(self._head):
            return self._head[self._position : self._position + size]
        if self._position < self._reader.tell():
            self._rewind()
        self._reader.seek(self._position)
        return self._reader.read(size)

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._read(len(buffer))
        except zstandard.ZstdError as error:
            raise DamagedError(f"the compressed file is damaged ({error})") from None
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("the size of a compressed file is not known")
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()
