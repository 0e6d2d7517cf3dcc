"""Texts that the person has had erased. They are recognised in later imports without being kept.

A row holds a text's length, two of its bytes, twelve bits of a checksum, and a slow salted hash. The first
three find the few places that are worth hashing.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from session_browser.diff.net import hunks_of, is_binary
from session_browser.domain.changes import UNKNOWN, Change, Content, Doubt
from session_browser.domain.messages import Attachment, Part, ToolCall
from session_browser.store import sql
from session_browser.store.models import ErasedText

MARK = "[erased]"
SHORTEST = 6
_CHECK_BITS, _ROUNDS = 0xFFF, 5000
_COMMON = b"\0 etaoinsrlcdumhp"  # the rarer the two bytes, the fewer places there are to check


class _Trace(NamedTuple):
    length: int
    offset: int
    anchor: bytes
    checksum: int
    salt: bytes
    digest: bytes


def forms(text: str) -> set[bytes]:
    """As it is stored: plain, inside a raw JSON record, and in a UTF-16 file."""
    return {
        text.encode(),
        json.dumps(text)[1:-1].encode(),
        json.dumps(text, ensure_ascii=False)[1:-1].encode(),
        text.encode("utf-16-le").rstrip(b"\0"),
    }


def remember(text: str) -> None:
    known = Eraser.stored()
    for form in (form for form in forms(text) if form not in known.found_in(form)):
        offset = max(
            range(len(form) - 1), key=lambda at: sum(_COMMON.find(byte) % 50 for byte in form[at : at + 2])
        )
        salt = os.urandom(16)
        trace = _Trace(
            len(form),
            offset,
            form[offset : offset + 2],
            zlib.crc32(form) & _CHECK_BITS,
            salt,
            _hash(form, salt),
        )
        ErasedText.create(**trace._asdict())


@lru_cache(maxsize=4096)
def _hash(candidate: bytes, salt: bytes) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", candidate, salt, _ROUNDS)


class Eraser:
    """Each method gives back what it was given, if that holds none of the texts."""

    def __init__(self, texts: Iterable[bytes] = (), traces: Iterable[_Trace] = ()) -> None:
        self._texts, self._traces = list(texts), list(traces)

    @classmethod
    def stored(cls) -> "Eraser":
        return cls(
            traces=map(_Trace._make, sql.execute(f"SELECT {', '.join(_Trace._fields)} FROM erased_text"))
        )

    def __bool__(self) -> bool:
        return bool(self._texts or self._traces)

    def found_in(self, data: bytes) -> set[bytes]:
        found = {text for text in self._texts if text in data}
        for length, offset, anchor, checksum, salt, digest in self._traces:
            at = offset
            while (at := data.find(anchor, at) + 1) > 0:
                candidate = data[at - 1 - offset : at - 1 - offset + length]
                if zlib.crc32(candidate) & _CHECK_BITS == checksum and _hash(candidate, salt) == digest:
                    found.add(candidate)
        return found

    def data(self, data: bytes) -> bytes:
        for text in sorted(self.found_in(data), key=len, reverse=True):
            data = data.replace(text, MARK.encode())
        return data

    def value(self, value: Any) -> Any:
        """Any JSON."""
        if isinstance(value, str):
            cleaned = self.data(data := value.encode(errors="surrogatepass"))
            return value if cleaned is data else cleaned.decode(errors="replace")
        if isinstance(value, dict):
            return {self.value(name): self.value(each) for name, each in value.items()}
        return [self.value(each) for each in value] if isinstance(value, list | tuple) else value

    def json(self, text: str) -> str:
        if not self.found_in(text.encode(errors="surrogatepass")):
            return text
        return msgspec.json.encode(self.value(msgspec.json.decode(text))).decode()

    def part(self, part: Part) -> Part:
        if isinstance(part, ToolCall):
            fields = {
                name: self.value(getattr(part, name)) for name in ("arguments", "result", "error", "summary")
            }
            if fields["arguments"] != part.arguments and part.summary.endswith(
                "…"
            ):  # it may end in half the text
                fields["summary"] = fields["summary"].rpartition(" ")[0] + "…"
            return replace(part, **fields)
        if isinstance(part, Attachment):
            return replace(part, name=self.value(part.name), data=self.value(part.data))
        return replace(part, text=self.value(part.text))

    def change(self, change: Change) -> Change:
        """Content is dropped and never altered, so that no revert can write the mark into a file."""
        stored = b"".join(line for hunk in change.hunks or () for line in hunk.lines)
        if not any(map(self.found_in, (change.before.data, change.after.data, stored))):
            return change
        hunks = () if is_binary(change) else tuple(hunks_of(change))
        is_clean = hunks and not self.found_in(b"".join(line for hunk in hunks for line in hunk.lines))
        before, after = (side if side.absent else UNKNOWN for side in (change.before, change.after))
        normalised = (
            Content.TEXT in (change.before.content, change.after.content)
            if change.whole
            else change.normalised
        )
        doubts = tuple(dict.fromkeys([*change.doubts, Doubt.ERASED]))
        return replace(
            change,
            before=before,
            after=after,
            hunks=hunks if is_clean else None,
            normalised=normalised,
            doubts=doubts,
        )
