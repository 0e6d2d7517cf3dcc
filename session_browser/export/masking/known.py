"""Finds a secret that was recognised once wherever else it stands: alone, encoded, wrapped or cut short."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote_to_bytes

import re2

from session_browser.export.masking.custom import compiled
from session_browser.export.masking.judging import is_readable, words
from session_browser.export.masking.pairs import Found
from session_browser.export.masking.rules import decoded

_SHORTEST, _LONGEST = 5, 4000  # a shorter one would turn up in other text by chance
_ANCHOR, _ENOUGH = 8, 16  # a random secret is looked for by its pieces, and this much of it counts
_PER_PATTERN, _MAX_SHARING = 2000, 20
_WRAP = re.compile(rb"\\?\r?\n[ \t>+|]{0,40}")
_WRAP_BEFORE = re.compile(_WRAP.pattern + rb"\Z")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{12,4000}={0,2}")


class KnownSecrets:
    def __init__(self) -> None:
        self.kinds: dict[bytes, str] = {}
        self._originals: dict[bytes, bytes] = {}  # by each form that they may take
        self._anchors: dict[bytes, list[tuple[bytes, int]]] = defaultdict(list)
        self._patterns: list[Any] = []
        self._by_start: dict[bytes, bytes] = {}

    def add(self, secret: bytes, kind: str, *, chosen: bool = False) -> None:
        """A text that the person has `chosen` is masked however short or common it is."""
        text = secret.decode(errors="replace")
        is_common = len(secret) < _SHORTEST + secret.isdigit() or text.lower() in words("values", "common")
        if (
            secret in self.kinds
            or text.encode() != secret
            or len(secret) > _LONGEST
            or (is_common and not chosen)
        ):
            return
        self.kinds[secret] = kind
        forms = [
            quote(text, safe=""),
            quote(text),
            quote_plus(text),
            json.dumps(text)[1:-1],
            unquote_to_bytes(text).decode(errors="replace"),
        ]
        if (
            _BASE64.fullmatch(secret)
            and (plain := decoded(secret))
            and len(plain) >= _ANCHOR
            and plain.decode().isprintable()
        ):
            forms.append(
                plain.decode().rpartition(":")[2]
                if len(plain.rpartition(b":")[2]) >= _ANCHOR
                else plain.decode()
            )
        for form in (secret, *map(str.encode, forms)):
            self._originals.setdefault(form, secret)

    def ready(self) -> None:
        for form in self._originals:
            is_long = len(form) >= _ENOUGH and form.isascii()
            for at in {0, (len(form) - _ANCHOR) // 2, len(form) - _ANCHOR} if is_long else ():
                if len(sharing := self._anchors[form[at : at + _ANCHOR]]) < _MAX_SHARING:
                    sharing.append((form, at))
        for secret in self.kinds:
            starts = (secret[:size] for size in range(_SHORTEST + 1, _ENOUGH + 1))
            self._by_start |= {
                start: secret for start in starts if len(start) > _ANCHOR or not is_readable(start)
            }
        # Whole forms come first, and so win over their own anchors.
        wanted = sorted({*self._originals, *self._anchors}, key=len, reverse=True)
        self._patterns = [
            compiled("|".join(re2.escape(each.decode()) for each in wanted[at : at + _PER_PATTERN]))
            for at in range(0, len(wanted), _PER_PATTERN)
        ]

    def original(self, found: bytes) -> bytes:
        return self._originals.get(found, found)

    def spans(self, data: bytes) -> Iterator[Found]:
        for pattern in self._patterns:
            for match in pattern.finditer(data):
                start, end = match.span()
                if (secret := self._originals.get(text := data[start:end])) and not _is_inside_word(
                    data, start, end
                ):
                    yield Found(start, end, self.kinds[secret])
                for form, at in self._anchors.get(text, ()):
                    yield from self._around(data, start, form, at)

    def _around(self, data: bytes, anchor: int, form: bytes, at: int) -> Iterator[Found]:
        """As much of the secret as stands around a piece of it, across line breaks."""
        start, first = anchor, at
        while first and start:
            wrap = (
                _WRAP_BEFORE.search(data[max(0, start - 44) : start])
                if data[start - 1] != form[first - 1]
                else None
            )
            before = start - (len(wrap[0]) if wrap else 0)
            if data[max(0, before - 1) : before] != form[first - 1 : first]:
                break
            start, first = before - 1, first - 1
        end, last = anchor, at
        while last < len(form):
            wrap = _WRAP.match(data, end) if data[end : end + 1] != form[last : last + 1] else None
            after = wrap.end() if wrap else end
            if data[after : after + 1] != form[last : last + 1]:
                break
            end, last = after + 1, last + 1
        piece = form[first:last]
        if piece == form or (len(piece) >= _ENOUGH and not is_readable(piece)):
            yield Found(start, end, self.kinds[self._originals[form]])

    def completed(self, cut: bytes) -> bytes | None:
        """A text that ends in the start of a secret, with the rest of that."""
        for start in range(max(0, len(cut) - _ENOUGH), len(cut) - _SHORTEST):
            if secret := self._by_start.get(cut[start:]):
                return cut[:start] + secret
        return None


def _is_inside_word(data: bytes, start: int, end: int) -> bool:
    """A short or readable secret can be part of another word by chance."""
    if end - start >= 12 or (end - start >= _ANCHOR and not data[start:end].isalpha()):
        return False
    before = data[max(0, start - 2) : start]
    follows_letter = before[-1:].isalnum() and before[:1] not in (b"\\", b"-")
    return follows_letter or data[end : end + 1].isalnum()
