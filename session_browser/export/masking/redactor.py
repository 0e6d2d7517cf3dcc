"""The mask that hides. A secret recognised once, as in `TOKEN=…`, is also hidden where it stands alone."""

import copy
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from session_browser.diff.net import hunks_of
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Part, ToolCall, json_text
from session_browser.domain.text import printable
from session_browser.export.masking import pairs
from session_browser.export.masking.custom import CustomPatterns, compiled
from session_browser.export.masking.homes import Homes
from session_browser.export.masking.judging import Promise, looks_random, promise
from session_browser.export.masking.known import KnownSecrets
from session_browser.export.masking.mask import HOME, Finding, Mask, hint
from session_browser.export.masking.pairs import Found
from session_browser.export.masking.rules import (
    ENCODED,
    OWN,
    PRIVATE_KEY,
    decoded,
    in_secret_file,
    is_blob,
    key_lines,
    scanner,
)

_LINE = re.compile(rb"[^\r\n]+")
_BASE64 = compiled(ENCODED)
_SEPARATOR = b"\n\0\n"
_CONTEXT = 32


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Redactor(Mask):
    """Show it everything with the `collect` methods, then call `ready`."""

    def __init__(
        self, own: CustomPatterns, shown: Collection[str] = (), hidden: Collection[str] = ()
    ) -> None:
        """The person has chosen to leave `shown` in clear, and to mask `hidden`."""
        self._scanner, self._homes, self._known = scanner(own), Homes(own.home), KnownSecrets()
        self._shown = set(map(_bytes, shown))
        self._found: dict[bytes, Finding] = {}
        self._clean: set[int] = set()  # hashes of texts in which the scanner found nothing
        for text in set(hidden).difference(shown):
            for line in filter(None, map(str.strip, text.splitlines())):
                self._known.add(_bytes(line), OWN, chosen=True)

    def collect_folder(self, path: str | None) -> None:
        self._homes.add(path or "")

    def collect(self, values: Iterable[Any]) -> None:
        """Of JSON values and bytes."""
        pieces = [
            piece for value in values for piece in self._pieces(value) if hash(piece) not in self._clean
        ]
        for blob in filter(is_blob, pieces):
            if not self._scanner.spans(blob):
                self._clean.add(hash(blob))
        data = _SEPARATOR.join(pieces := [piece for piece in pieces if not is_blob(piece)])
        found = sorted(self._scanner.spans(data), reverse=True)
        self._learn(data, found)
        for _ in self._homes.spans(data):
            pass
        end = 0
        for piece in pieces:
            end += len(piece) + len(_SEPARATOR)
            if not (found and found[-1].start < end):
                self._clean.add(hash(piece))
            while found and found[-1].end < end:
                found.pop()

    def collect_parts(self, parts: Iterable[Part]) -> None:
        """A call also says what its output is: the file that it read, or what a command prints."""
        values: list[Any] = []
        for part in parts:
            values += [
                getattr(part, name)
                for name in part.__struct_fields__
                if name in ("text", "data", "arguments", "result", "error", "summary")
            ]
            if isinstance(part, ToolCall) and part.action in (
                Action.READ,
                Action.RUN,
                Action.EDIT,
                Action.SEARCH,
            ):
                output = json_text(part.result).strip()
                if self._scanner.names_secret_file(part.summary):
                    self._collect_file(part.summary, _bytes(output))
                elif (
                    len(output) < 500
                    and self._scanner.may_print_secret(part.summary)
                    and looks_random(_bytes(output), 12)
                    and "\n" not in output
                    and ":" not in output
                ):
                    self._learn(data := _bytes(output), in_secret_file(data))
        self.collect(values)

    def collect_change(self, change: Change) -> None:
        """An export shows only a file's hunks, so the rest counts only where it says what those are."""
        contents = [b"".join(side) for hunk in hunks_of(change) for side in (hunk.old, hunk.new)]
        whole = [change.before.data, change.after.data]
        if self._scanner.names_secret_file(change.path) or any(b"PRIVATE KEY" in each for each in whole):
            self._collect_file(change.path, b"\n".join(contents := contents + whole))
        self.collect(contents)

    def _collect_file(self, path: str, content: bytes) -> None:
        if self._scanner.names_secret_file(path):
            self._learn(content, in_secret_file(content))

    def ready(self) -> None:
        self._known.ready()

    def data(self, data: bytes) -> bytes:
        if hash(data) in self._clean and not (self._known.kinds or self._homes.may_be_in(data)):
            return data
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
        cut = data.removesuffix("…".encode()).removesuffix(b"...")
        whole = self._known.completed(cut)
        return self.text((whole + data[len(cut) :]).decode(errors="replace") if whole else text)

    def identifier(self, text: str) -> str:
        homes = list(self._homes.spans(data := _bytes(text)))
        return self._replaced(data, homes).decode(errors="replace") if homes else text

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            names = _names_of_values(value)
            return {self.value(name): self.field(names.get(name, name), each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each) for each in value]
        return value

    def field(self, name: object, value: Any) -> Any:
        if (kind := _kind_by_name(name, value)) is None:
            return self.value(value)
        return self._replaced(data := _bytes(value), [Found(0, len(data), kind), *self._spans(data)]).decode(
            errors="replace"
        )

    def alters(self, content: bytes) -> bool:
        content = content.replace(b"\0", b"")  # so that UTF-16 is read too
        return self.data(content) != content

    def secret_lines(self, content: bytes) -> list[int]:
        content = content.replace(b"\0", b"")
        spans = [span for span in _merged(self._spans(content)) if span.kind != HOME]
        spans = [
            span for span in spans if self._known.original(content[span.start : span.end]) not in self._shown
        ]
        self._replaced(content, spans)
        lines, at = [0], 0
        for span in spans:
            lines.append(lines[-1] + content.count(b"\n", at, span.start))
            at = span.start
        return lines[1:]

    def findings(self) -> list[Finding]:
        return sorted(self._found.values(), key=lambda finding: finding.kind == HOME)

    def without_findings(self) -> Mask:
        twin = copy.copy(self)
        twin._found = {}
        return twin

    def _learn(self, data: bytes, spans: Iterable[Found]) -> None:
        for start, end, kind in spans:
            for secret in key_lines(data[start:end]) if kind == PRIVATE_KEY else [data[start:end]]:
                if secret not in self._shown:
                    self._known.add(secret, kind)

    def _pieces(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, str):
            yield _bytes(printable(value) if "\x1b" in value else value)
        elif isinstance(value, bytes):
            yield value
        elif isinstance(value, dict):
            names = _names_of_values(value)
            for name, each in value.items():
                if kind := _kind_by_name(names.get(name, name), each):
                    self._learn(data := _bytes(each), [Found(0, len(data), kind)])
                yield from self._pieces(name)
                yield from self._pieces(each)
        elif isinstance(value, list | tuple):
            for each in value:
                yield from self._pieces(each)

    def _spans(self, data: bytes) -> Iterator[Found]:
        if hash(data) not in self._clean:
            yield from self._scanner.spans(data)
        yield from self._homes.spans(data)
        if self._known.kinds:
            yield from self._known.spans(data)
            for run in _BASE64.finditer(data):
                if (text := decoded(run[0])) and any(self._known.spans(text)):
                    yield Found(run.start(), run.end(), "encoded-secret")

    def _replaced(self, data: bytes, spans: Iterable[Found]) -> bytes:
        pieces, at = [], 0
        for start, end, kind in _merged(spans):
            if (secret := self._known.original(data[start:end])) in self._shown:
                continue
            pieces.append(data[at:start])
            self._note(secret, kind, pieces[-1])
            pieces.append(_LINE.sub(b"~" if kind == HOME else _bytes(f"[masked:{kind}]"), data[start:end]))
            at = end
        return b"".join([*pieces, data[at:]]) if pieces else data

    def _note(self, secret: bytes, kind: str, before: bytes) -> None:
        if (found := self._found.get(secret)) is None:
            text, context = (
                each.decode(errors="replace") for each in (secret, before[-_CONTEXT:].rpartition(b"\n")[2])
            )
            found = Finding(kind, text if kind == HOME else hint(kind, text), 0, None, text, context.lstrip())
        self._found[secret] = found._replace(times=found.times + 1, turn=found.turn or self.turn)


def _merged(spans: Iterable[Found]) -> list[Found]:
    """Of those that start and end together, the first given counts."""
    merged: list[Found] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        else:
            last = merged[-1]
            merged[-1] = Found(
                last.start, max(last.end, span.end), span.kind if last.kind == HOME else last.kind
            )
    return merged


def _names_of_values(fields: dict[Any, Any]) -> dict[Any, Any]:
    """In `{"name": "DB_PASSWORD", "value": …}`, the one field names the other."""
    return {"value": fields.get("name") or fields.get("key")} if "value" in fields else {}


def _kind_by_name(name: object, value: object) -> str | None:
    if not (
        isinstance(name, str) and isinstance(value, str) and len(name) < 100 and (promised := promise(name))
    ):
        return None
    if "\n" in value or not pairs.is_secret(name, _bytes(value)):
        return None
    return "password" if promised is Promise.PASSWORD else "secret"
