"""Finds the secrets in some bytes: by the names beside them, by their place, and by their shape."""

import base64
import re
import string
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import re2

from session_browser.export.masking import pairs
from session_browser.export.masking.custom import CustomPatterns, compiled
from session_browser.export.masking.judging import UUID, is_placeholder, knowledge, looks_random
from session_browser.export.masking.pairs import Found

OWN, PRIVATE_KEY = "own-pattern", "private-key"
# Base64 of text has capitals and digits, which spares a look at most paths and names.
ENCODED = r"[A-Za-z0-9+/]*(?:[A-Z][A-Za-z+/]*\d|\d[a-z0-9+/]*[A-Z])[A-Za-z0-9+/]{12,}={0,2}"
_BASE64_LETTERS = (string.ascii_letters + string.digits + "+/=").encode()
_LONGEST_KEY = 16_000
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}={0,2}")
_KEY_END = re.compile(rb"-----END|BEGIN |PuTTY-User-Key")
_LINE_OF_KEY = re.compile(rb"(?:^|[\s+\"'>:|-]|\xe2\x86\x92)([A-Za-z0-9+/]+={0,2})[\s\"'+,\\]*$")
_BLOB = compiled(r"[A-Za-z0-9+/]{200,}={0,2}")
_WRAPPED_END = re.compile(rb"\r?\n[ \t]{0,20}([\w-]{4,200})(?=[\"' ]?(?:\r?\n|$))")
_DATA_OF_SECRET = re.compile(
    rb'(?m)^[\d\t +]*"?(?:data|stringData)"?: ?\{?\r?\n((?:[\d\t+]* +"?[\w.-]+"?: [^\n]*\n?){1,200})'
)
_ENTRY = re.compile(rb': "?([A-Za-z0-9+/]{8,}={0,2})"?,?\r?$', re.MULTILINE)
_SETTING = re.compile(
    rb"(?m)^(?:[ \t\d+-]{0,12}(?:[ \t+-]|\xe2\x86\x92))?(?:export )?"
    rb"""(?:["']?([\w./:@-]{1,100})["']? ?[=:] ?)?["']?([^\s"']{12,4000})["']?,?\r?$"""
)
_TOKEN = re.compile(rb"[\w+][\w+/.~-]+=*")
_NOT_SECRET = re.compile(
    rb"(?i)(?:id|sha\d*|hash|commit|url|uri|host|bucket|region|version|model|name|path|dir|email)$|public"
)

_Finder = Callable[[bytes, Any], Iterator[Found]]


def is_blob(data: bytes) -> bool:
    """Such as an image. Random letters are slow to search, and hold nothing."""
    return len(data) >= 200 and not data.translate(None, _BASE64_LETTERS)


def key_lines(data: bytes) -> list[bytes]:
    return _KEY_LINE.findall(data)


def in_secret_file(data: bytes) -> Iterator[Found]:
    """Every random value of a file that exists to hold secrets."""
    for line in _SETTING.finditer(data):
        if (
            looks_random(line[2], 12)
            and not _NOT_SECRET.search(line[1] or b"")
            and (line[1] or _TOKEN.fullmatch(line[2]))
            and b"://" not in line[0]
        ):
            yield Found(*line.span(2), "secret")


class Scanner:
    """Its time grows with the length of the data alone."""

    def __init__(self, own: CustomPatterns) -> None:
        known = knowledge()
        rules: list[tuple[str, _Finder]] = [
            *((each, _prefixed(kind)) for kind, texts in known["prefixed"].items() for each in texts),
            *((each, _group(kind, _is_literal)) for kind, texts in known["placed"].items() for each in texts),
            *(
                (each, _group(kind, looks_random))
                for kind, texts in known["random"].items()
                for each in texts
            ),
            (
                r"BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?|PuTTY-User-Key-File|BEGIN OpenVPN Static key V1",
                _after_key_header,
            ),
            (r"-----END [A-Z0-9 ]*PRIVATE KEY", _before_key_footer),
            (r'kind"?: "?Secret\b', _kubernetes_secret),
            *((each, _group(OWN, bool)) for each in own.patterns),
        ]
        self._rules = [(compiled(pattern), finder) for pattern, finder in rules]
        self._names, self._base64 = compiled(pairs.NAME_PART), compiled(ENCODED)
        options = re2.Options()
        options.max_mem = 64 << 20
        self._any = re2.Set.SearchSet(options)  # one pass tells which few rules are worth running
        for pattern, _ in rules:
            self._any.Add(pattern)
        self._any.Compile()
        self._secret_file, self._printing = (
            compiled(known["files"][name]) for name in ("secret", "printing")
        )

    def names_secret_file(self, text: str) -> bool:
        return self._secret_file.search(text.encode(errors="replace")) is not None

    def may_print_secret(self, command: str) -> bool:
        return self._printing.search(command.encode(errors="replace")) is not None

    def spans(self, data: bytes) -> list[Found]:
        """In no order; they may overlap."""
        found = [span for match in self._base64.finditer(data) for span in self._encoded(data, match)]
        if is_blob(data):
            return found
        for index in sorted(self._any.Match(data) or ()):
            pattern, finder = self._rules[index]
            found += [span for match in pattern.finditer(data) for span in finder(data, match)]
        found += pairs.after_names(data, self._names)
        # In an image or a signature, some pattern is bound to match by chance.
        blobs = [match.span() for match in _BLOB.finditer(data)] if found else []
        return [
            span
            for span in found
            if (at := bisect_left(blobs, (span.start, 0)) - 1) < 0 or span.end > blobs[at][1]
        ]

    def _encoded(self, data: bytes, match: Any) -> Iterator[Found]:
        start, end = match.span()
        if (text := decoded(data[start:end])) is not None:
            if self.spans(text):
                yield Found(start, end, "encoded-secret")
        # 512 bits that are no checksum are the key of a storage account.
        elif (
            end - start == 88
            and data.endswith(b"==", start, end)
            and not re.search(rb"(?i)sha|integrity|hash|sum|digest|sig", data[max(0, start - 30) : start])
        ):
            yield Found(start, end, "azure-key")


def decoded(run: bytes) -> bytes | None:
    """The text that some Base64 holds. None for a hash or an image."""
    run = run.rstrip(b"=")
    data = base64.b64decode(run[: len(run) - (len(run) % 4 == 1)] + b"==")
    try:
        data.decode()
    except UnicodeDecodeError:
        return None
    return data


def _span(match: Any) -> tuple[int, int]:
    groups = (match.span(n) for n in range(1, match.re.groups + 1))
    found: tuple[int, int] = next((span for span in groups if span[0] >= 0), None) or match.span()
    return found


def _is_literal(value: bytes) -> bool:
    return (
        not is_placeholder(value)
        and not value.startswith((b"{", b"<"))
        and not (value.isdigit() and len(value) < 6)
    )


def _group(kind: str, accepts: Callable[[bytes], bool]) -> _Finder:
    def find(data: bytes, match: Any) -> Iterator[Found]:
        start, end = _span(match)
        if accepts(data[start:end]):
            yield Found(start, end, kind)

    return find


def _prefixed(kind: str) -> _Finder:
    def find(data: bytes, match: Any) -> Iterator[Found]:
        start, end = _span(match)
        value = data[start:end]
        # A long name in code may start like a key.
        if re.search(rb"(?i)x{12}|your[_-]|EXAMPLE$", value) or (
            kind == "api-key" and re.fullmatch(rb"[a-z]+(?:[_.-]+[a-z]{1,14}|[A-Z][a-z]{2,14})+", value)
        ):
            return
        yield Found(start, end, kind)
        rest = _WRAPPED_END.match(data, end)
        if rest and looks_random(rest[1], 4) and not UUID.fullmatch(rest[1]):
            yield Found(*rest.span(1), kind)

    return find


def _after_key_header(data: bytes, match: Any) -> Iterator[Found]:
    """Its lines may be numbered, quoted or cut short."""
    start = match.end()
    stop = _KEY_END.search(data, start, start + _LONGEST_KEY)
    body = data[start : stop.start() if stop else start + _LONGEST_KEY]
    if stop and stop[0] == b"-----END" and re.search(rb"[A-Za-z0-9+/]{16}", body):
        yield Found(start + len(body) - len(body.lstrip(b"-")), stop.start(), PRIVATE_KEY)
    else:
        yield from (Found(start + m.start(), start + m.end(), PRIVATE_KEY) for m in _KEY_LINE.finditer(body))


def _before_key_footer(data: bytes, match: Any) -> Iterator[Found]:
    """The end of a key whose header is out of sight. Only its last line may be short."""
    end, floor = match.start(), max(0, match.start() - _LONGEST_KEY)
    for number in range(_LONGEST_KEY // 40):
        start = max(
            floor,
            data.rfind(b"\n", floor, end) + 1,
            data.rfind(b"\\n", max(floor, end - 200), end) + 2
            if b"\\n" in data[max(floor, end - 200) : end]
            else 0,
        )
        line = _LINE_OF_KEY.search(data[start:end][-200:]) if number else None
        if number and (line is None or (number > 1 and len(line[1]) < 40)):
            return
        if line:
            at = data.rindex(line[1], start, end)
            yield Found(at, at + len(line[1]), PRIVATE_KEY)
        if start <= floor:
            return
        end = start - (1 if data[start - 1 : start] == b"\n" else 2)


def _kubernetes_secret(data: bytes, match: Any) -> Iterator[Found]:
    """Its data comes before its kind where the keys are sorted."""
    start = max(0, match.start() - 4000)
    window = data[start : match.end() + 4000]
    first, last = (
        window.rfind(b"\n---", 0, match.start() - start) + 1,
        window.find(b"\n---", match.start() - start),
    )
    for block in _DATA_OF_SECRET.finditer(window, first, len(window) if last < 0 else last):
        for entry in _ENTRY.finditer(window, *block.span(1)):
            yield Found(start + entry.start(1), start + entry.end(1), "secret")


@lru_cache(maxsize=2)
def scanner(own: CustomPatterns) -> Scanner:
    return Scanner(own)
