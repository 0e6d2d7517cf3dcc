"""The mask that hides. A secret recognised once, as in `TOKEN=…`, is also hidden where it stands alone."""

import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any

import re2

from session_browser.domain.text import printable
from session_browser.export.masking.custom import CustomPatterns, compiled
from session_browser.export.masking.mask import HOME, Finding, Mask, hint
from session_browser.export.masking.rules import OWN, Span, key_lines, looks_random, scanner

_SHORTEST = 8  # a shorter secret would turn up in other text by chance
_STUB = 6  # how much of a secret has to be left of it at the end of a title
_PER_PATTERN = 2000
_LINE = re.compile(rb"[^\r\n]+")
_SECRET_NAME = re.compile(r"(?i)(?:passw(?:or)?d|passphrase|secret|token|key|credentials?|authorization)$")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Redactor(Mask):
    """Show it everything with `collect_secrets`, then call `ready`."""

    def __init__(self, own: CustomPatterns) -> None:
        self._scanner = scanner(own)
        self._known: dict[bytes, str] = {}
        self._patterns: list[Any] = []
        self._by_stub: dict[bytes, list[bytes]] = {}
        self._found: dict[bytes, Finding] = {}

    def collect_secrets(self, values: Iterable[Any]) -> None:
        """Of JSON values and bytes."""
        data = b"\n\0\n".join(piece for value in values for piece in _pieces(value))
        for start, end, kind in self._scanner.spans(data, homes=False):
            secret = data[start:end]
            for each in key_lines(secret) if kind == "private-key" else [secret]:
                if _SHORTEST <= len(each) <= 2000 and each.isascii() and (kind == OWN or looks_random(each)):
                    self._known.setdefault(each, kind)

    def ready(self) -> None:
        longest_first = sorted(self._known, key=len, reverse=True)
        for at in range(0, len(longest_first), _PER_PATTERN):
            some = longest_first[at : at + _PER_PATTERN]
            self._patterns.append(compiled("|".join(re2.escape(each.decode()) for each in some)))
        for each in longest_first:
            self._by_stub.setdefault(each[:_STUB], []).append(each)

    def data(self, data: bytes) -> bytes:
        if b"\x1b" in data:  # colour codes can sit inside a secret, as in the output of grep
            plain = _bytes(printable(data.decode(errors="replace")))
            if any(self._spans(plain)):
                data = plain
        return self._replaced(data, self._spans(data))

    def text(self, text: str) -> str:
        masked = self.data(data := _bytes(text))
        return text if masked is data else masked.decode(errors="replace")

    def title(self, text: str) -> str:
        data = _bytes(text)
        end = len(data.removesuffix("…".encode()).removesuffix(b"..."))
        for start in range(max(0, end - 200), end - _STUB + 1) if self._by_stub else ():
            for secret in self._by_stub.get(data[start : start + _STUB], ()):
                if secret.startswith(data[start:end]):
                    whole = data[:start] + secret + data[end:]
                    return self.text(whole.decode(errors="replace"))
        return self.text(text)

    def identifier(self, text: str) -> str:
        data = _bytes(text)
        homes = [span for span in self._scanner.spans(data) if span.kind == HOME]
        return self._replaced(data, homes).decode(errors="replace") if homes else text

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(name): self.field(name, each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each) for each in value]
        return value

    def alters(self, content: bytes) -> bool:
        content = content.replace(b"\0", b"")  # so that UTF-16 is read too
        return self.data(content) != content

    def findings(self) -> list[Finding]:
        return sorted(self._found.values(), key=lambda finding: finding.kind == HOME)

    def without_findings(self) -> Mask:
        twin = copy.copy(self)
        twin._found = {}
        return twin

    def field(self, name: object, value: Any) -> Any:
        if (lead := _leading_context(name, value)) is None:
            return self.value(value)
        data = _bytes(value)
        named = (
            Span(span.start - len(lead), min(span.end - len(lead), len(data)), span.kind)
            for span in self._scanner.spans(lead + data + b'"')
            if len(lead) <= span.start < len(lead) + len(data)
        )
        masked = self._replaced(data, [*named, *self._spans(data)])
        return value if masked is data else masked.decode(errors="replace")

    def _spans(self, data: bytes) -> Iterator[Span]:
        for pattern in self._patterns:
            yield from (
                Span(match.start(), match.end(), self._known[match[0]]) for match in pattern.finditer(data)
            )
        yield from self._scanner.spans(data)

    def _replaced(self, data: bytes, spans: Iterable[Span]) -> bytes:
        pieces, at = [], 0
        for start, end, kind in _merged(spans):
            self._note(secret := data[start:end], kind)
            pieces += [
                data[at:start],
                _LINE.sub(b"~" if kind == HOME else _bytes(f"[masked:{kind}]"), secret),
            ]
            at = end
        return b"".join([*pieces, data[at:]]) if pieces else data

    def _note(self, secret: bytes, kind: str) -> None:
        if (found := self._found.get(secret)) is None:
            text = secret.decode(errors="replace")
            found = Finding(kind, text if kind == HOME else hint(kind, text), 0, None)
        self._found[secret] = found._replace(times=found.times + 1, turn=found.turn or self.turn)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        else:
            last = merged[-1]
            merged[-1] = Span(
                last.start, max(last.end, span.end), span.kind if last.kind == HOME else last.kind
            )
    return merged


def _leading_context(name: object, value: object) -> bytes | None:
    """A field's name as it would stand before the value in text, if it may mark that as a secret."""
    is_secret_name = isinstance(value, str) and isinstance(name, str) and _SECRET_NAME.search(name[-16:])
    return _bytes(f'{name}: "') if is_secret_name else None


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, str):
        yield _bytes(printable(value) if "\x1b" in value else value)
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, dict):
        for name, each in value.items():
            if lead := _leading_context(name, each):
                yield lead + _bytes(each) + b'"'
            else:
                yield from _pieces(each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _pieces(each)
