"""Compressed copies, each stored once under the hash of its content."""

import hashlib
import os
import zlib

from session_browser.recorder import files


class Objects:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        name = _name(data)
        if not self.has(name):
            files.write(self._path(name), zlib.compress(data, 1))
        return name

    def has(self, name: str) -> bool:
        try:
            return os.stat(self._path(name)).st_size > 0  # a power cut can leave it empty
        except OSError:
            return False

    def get(self, name: str) -> bytes | None:
        """None if the copy is lost or damaged."""
        try:
            data = zlib.decompress(files.read(self._path(name)))
        except (FileNotFoundError, zlib.error):
            return None
        return data if _name(data) == name else None

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name[:2], name[2:])


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]
