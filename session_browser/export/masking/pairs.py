"""Finds the values that text pairs with the name of a secret, in whatever notation."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from session_browser.export.masking.judging import (
    UUID,
    Promise,
    is_placeholder,
    is_readable,
    looks_random,
    promise,
)

# For RE2, which finds the few places that are worth a closer look.
_WORD = (
    r"pass|pwd|pw\b|psk|secret|token|key|auth|cred|cookie|salt|pepper|dsn|sig\b|signature|sess(?:ion)?id"
    r"|sid\b|jwt|otp|hmac|bearer|mnemonic|seed|webhook|(?:\b|_)(?:pat|pin|sas|pw)(?:\b|_)"
)
_FOLLOWER = (
    r"""[\\"'`*\])]*(?:[ \t]*[:=|?{<>,;!\n\r│]|\(["']|\.(?:fill|type|send|unwrap)|\\n"""
    r"""|[ \t]+(?:\S{0,9}\d|["'`-]|\S{8}|(?:is|to|as|was|or|for|of|set|values|string|\w*value)\b))"""
)
NAME_PART = rf"(?i)(?:{_WORD})[\w.-]*{_FOLLOWER}"
_NAME_LETTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_NAME_END = re.compile(rb"[\w.-]*")
_NOT_A_NAME = re.compile(rb"PASS[: ]|[\w.-]+\.[a-z]{1,4}[:-]\d")  # a test's result; a file and a line
_LONG_VALUE = re.compile(rb"[\w+/%-]{16}")
_QUOTE = rb"""(?:\\{0,3}["'`])"""
_BREAK = rb"(?:\s|\\[nrt])"
_LINE_NUMBER = rb"(?:[ \t]*\d+(?:\t|\xe2\x86\x92|[:-])|[+-])?"


class Link(Enum):
    """How a name is joined to its value, which says how sure it is that the value is one."""

    ASSIGNED = auto()
    ARGUMENT = auto()  # only a literal counts
    BESIDE = auto()  # as in a table or a sentence


_SPACE = rb"[ \t]{0,40}"
_TYPE = rb"&?(?:str|string|String|SecretStr|Optional\[str\]|\[\]byte|\[\])"
_VALUE_FIELD = rb"(?i:\w{0,12}value|default|secretstring|content)"
_WRAPPER = rb"(?:\[\]byte\(|\w{0,20}(?:Secret\w{0,9}|from)\()"
_CONNECTIVE = rb"(?i:is|was|to|as|set to|--body|--value|--secret-string|-b)\b:?"
_END = rb"(?:%b|\*\*)?" % _QUOTE  # of the name
# Each with an example. The first that leads to a secret counts.
_JOINTS = (
    # name: DB_PASSWORD⏎ value: …
    (
        Link.ASSIGNED,
        (
            _END,
            rb"[,;]?%b{1,80}(?:\{|\d+\t|\+)?%b{0,80}" % (_BREAK, _BREAK),
            _END,
            _VALUE_FIELD,
            _END,
            _SPACE,
            rb"[:=]",
            _SPACE,
        ),
    ),
    # "name": "db_password", "type": "text", "value": …
    (Link.ASSIGNED, (rb'",\s{0,40}(?:"\w{1,20}": ?"[\w -]{0,40}",\s{0,40}){0,3}"', _VALUE_FIELD, rb'": ?')),
    # variable "db_password" { default = …
    (Link.ASSIGNED, (rb'"\s{0,9}\{[^{}]{0,300}?\bdefault\s{0,20}=\s{0,9}',)),
    # <password>…
    (Link.ASSIGNED, (rb'</key>\s{0,40}<string>|"?>(?:<!\[CDATA\[)?(?=[^<>\n]{1,500}(?:</|\]\]))',)),
    # password: |⏎ …
    (Link.ASSIGNED, (rb":[ \t]{0,9}[|>][+-]?\r?\n", _LINE_NUMBER, rb"[ \t]{1,40}")),
    # password: str = "…"
    (Link.ARGUMENT, (_SPACE, rb":?", _SPACE, _TYPE, _SPACE, rb"=", _SPACE)),
    # env.PASSWORD || "…"
    (
        Link.ARGUMENT,
        (_END, rb"[\])]{0,2}", _SPACE, rb"(?:\|\||\?\?|\?:|or\b|[=!]==?|\{|\.unwrap_or\()\s{0,20}"),
    ),
    # password = …
    (
        Link.ASSIGNED,
        (
            _END,
            rb"\]?",
            _SPACE,
            rb"(?::-|=>|:=|\?=|[:=](?![:=]))(?:\*\* )?",
            _SPACE,
            rb"(?:\(?\r?\n[ \t]{1,40}(?=[\"']))?",
            _WRAPPER,
            b"?",
        ),
    ),
    # getenv("PASSWORD", "…") and setPassword("…")
    (Link.ARGUMENT, (_QUOTE, rb",[ \t]{0,9}(?:default ?= ?)?|\(|[\"']\)\.(?:fill|type|send_?[kK]eys)\(")),
    # --password …, | password | …, and "the password for ann is …"
    (
        Link.BESIDE,
        (
            _END,
            rb"(?: (?:for|of) [\w .@-]{1,40}?)?(?:",
            _SPACE,
            rb"(?:\||\xe2\x94\x82)| ",
            _CONNECTIVE,
            rb"|:)?[ \t]{1,80}",
        ),
    ),
)
_LINKS = [(link, re.compile(b"".join(pieces))) for link, pieces in _JOINTS]
_QUOTED = re.compile(rb"""[bru@]?(\\{0,3}["'`])((?:(?!\1)(?:\\.|[^\n\\])){1,4000}+)\1""")
_BARE = re.compile(rb"""(?:[^\s"'`\\\0]|\\(?![nrt"'\\])){1,4000}""")
_ENDS_LINE = re.compile(rb"[ \t]{0,40}(?:\r?\n|\\n|\0|$|#)")
_EXPRESSIONS = (
    rb"[&*!@(]{0,2}[A-Za-z_$][\w$]*(?:[(\[<{]|[^=]*[;}]\w|(?:\??\.|::|->)[A-Za-z_(][\w$]*(?:[.(\[,;)!:?]|$)|[,;)!?}\]:]+$)",
    rb"[\[{(/<]",
    rb"-?[\d._]+[a-z]{0,2}[,;)]*$",
    rb"--?[a-z]",
)
_CODE = re.compile(b"|".join(_EXPRESSIONS))
_COOKIE = re.compile(rb"(?:^|; ?)([\w.%-]{1,80})=([^\s;\"'\\]{8,4000})")
_DELIMITERS = (b"|", "│".encode(), b"\t", b",", b";")
_HEADING = re.compile(rb'[\s"*`]*[\w -]{0,40}[\s"*`]*')
_INSERT = re.compile(rb"""([\w\s,"`]{0,400})\)\s{0,20}values\s{0,20}\(""", re.IGNORECASE)
_SQL_VALUE = re.compile(
    rb"\s*(?:'((?:[^']|''){0,2000})'|[^,()']{0,80}(?:\([^()]{0,200}\))?)\s*(,|\)\s*,\s*\(|\))"
)
_MAX_ROWS = 1000


class Found(NamedTuple):
    start: int
    end: int
    kind: str


def after_names(data: bytes, pattern: Any) -> Iterator[Found]:
    """`pattern` is `NAME_PART`, compiled."""
    at = 0
    while match := pattern.search(data, at):
        start = match.start()
        at = max(start + 1, end := start + len((_NAME_END.match(data, start) or match)[0]))
        head = data[max(0, start - 80) : start]
        start -= len(head) - len(head.rstrip(_NAME_LETTERS))
        start += data[max(0, start - 1) : start + 1] in (b"\\n", b"\\r", b"\\t")
        if end - start <= 120:
            yield from _after_name(data, start, end)


def _after_name(data: bytes, start: int, end: int) -> Iterator[Found]:
    name = data[start:end].decode()
    if not promise(name) or name.endswith((".", "-")) or _NOT_A_NAME.match(data, start, end + 8):
        return
    if name.lower() == "key" and (qualifier := re.search(rb"\w+ $", data[max(0, start - 20) : start])):
        name = qualifier[0].decode().lower() + name
    # In `auth.user`, only the last part says what the value is.
    promised = promise(name)
    if promised and "." in name and not promise(".".join(name.split(".")[-2:])):
        return
    if not promised:
        return
    before = data[max(0, start - 12) : start]
    if promised is Promise.MAYBE and not _LONG_VALUE.search(data, end, end + 150):
        return
    if name.lower().endswith("cookie") and (
        header := re.compile(rb"""["']?[:= ] ?["']?([^\n"']{1,8000})""").match(data, end)
    ):
        yield from _cookies(data, *header.span(1))
    for link, pattern in _LINKS:
        if (joint := pattern.match(data, end)) and (
            found := _value(data, joint, link, _Name(name, promised, before))
        ):
            yield found
            return
    if promised >= Promise.TOKEN:
        yield from _inserted(data, start, end, promised)
        yield from _column(data, start, promised)


class _Name(NamedTuple):
    text: str
    promised: Promise
    before: bytes

    @property
    def is_setting(self) -> bool:
        """Written as a variable of the environment, an option or a part of a URL or a connection string."""
        return (
            self.text.isupper()
            or self.text.startswith("-")
            or self.before.endswith((b"?", b"&", b";", b"/:", b"${"))
        )

    @property
    def kind(self) -> str:
        return "password" if self.promised is Promise.PASSWORD else "secret"


def _value(data: bytes, joint: re.Match[bytes], link: Link, name: _Name) -> Found | None:
    if quoted := _QUOTED.match(data, joint.end()):
        value = quoted[2]
        if link is Link.ASSIGNED and name.before.rstrip(b"\"' ").endswith((b" ?", b"case")):
            return None  # the colon of `a ? "password" : "text"`
        if link is Link.ARGUMENT and b"," in joint[0] and not name.before.rstrip(b"\\\"' ").endswith(b"("):
            return None  # a list of names
        is_sure = link is Link.ASSIGNED or (link is Link.BESIDE and name.is_setting)
        if quoted[1] == b"`" and (name.text.lower() == "pass" or re.search(rb"[ (=]", value)):
            return None  # code in a sentence
        return Found(*quoted.span(2), name.kind) if is_secret(name.text, value, is_sure) else None
    if link is Link.ARGUMENT or (bare := _BARE.match(data, joint.end())) is None:
        return None
    value = _trimmed(bare[0], joint[0], name)
    end = bare.start() + len(value)
    is_tight = joint[0] in (b"=", b":-") or joint[0].endswith(b">")
    is_setting = link is Link.ASSIGNED and is_tight and (name.is_setting or joint[0].endswith(b">"))
    is_setting |= link is Link.BESIDE and name.text.startswith("--") and not value.startswith(b"-")
    is_plain_code = _CODE.match(bare[0] if value == bare[0].rstrip(b",;)") and not is_setting else value)
    if is_plain_code and not _outweighs_code(value, name, is_setting):
        return None
    is_config = link is Link.ASSIGNED and _ENDS_LINE.match(data, end) is not None
    # A plain word at the end of a line is a password in YAML, and a variable in Python.
    is_word = (
        is_config and (is_tight or b":" in joint[0] or len(value) > 15) and re.fullmatch(rb"[a-z]{6,}", value)
    )
    is_sure = (
        is_setting or bool(is_word) or (is_config and not re.fullmatch(rb"[A-Za-z_]+\d?[A-Za-z_]*", value))
    )
    if link is Link.BESIDE and not is_sure:
        is_secret_here = name.promised >= Promise.TOKEN and _stands_out(value, name.promised)
    elif name.promised is Promise.MAYBE and name.before.endswith((b"?", b"&")):
        is_secret_here = looks_random(value, 16)
    else:
        is_secret_here = is_secret(name.text, value, is_sure) and (
            is_sure or not re.fullmatch(rb"[A-Za-z_]+", value) or looks_random(value, 20)
        )
    return Found(bare.start(), end, name.kind) if is_secret_here else None


def _trimmed(value: bytes, joint: bytes, name: _Name) -> bytes:
    """An unquoted value, without what follows it in its notation."""
    if joint.endswith((b">", b"[")):
        return re.split(rb"</|\]\]", value)[0]
    if name.before.endswith(b"${"):
        return value.partition(b"}")[0]
    if name.before.endswith((b"?", b"&")) or re.search(rb"&\w+=", value):
        value = re.split(rb"[&#<>)]", value)[0]
    return re.split(rb";(?:[A-Za-z ]+=|$)", value)[0].rstrip(b",;.)}")


def _outweighs_code(value: bytes, name: _Name, is_setting: bool) -> bool:
    """Whether something that could be an expression is a secret all the same."""
    if value.isdigit():
        return (
            len(value) >= 4
            and (name.promised is Promise.PASSWORD or "pin" in name.text.lower())
            and (is_setting or len(value) >= 6)
        )
    first = re.split(rb"[.(\[<]", value.lstrip(b"/"))
    return any(
        looks_random(part, 12) and re.search(rb"\d\D+\d", part) for part in first[:3]
    ) and not value.startswith((b"[", b"{"))


def _stands_out(value: bytes, promised: Promise) -> bool:
    """Whether it is no word of the sentence, and no count."""
    if promised is Promise.PASSWORD and re.fullmatch(
        rb"(?=.*\d\d|.*\d[!@#$%&*])(?=.*[A-Za-z]{3})[\w!@#$%^&*+-]{8,}", value
    ):
        return not is_placeholder(value)
    return (
        looks_random(value, 10 if promised is Promise.PASSWORD else 16)
        and b"/" not in value[:1]
        and not re.search(rb"\.[a-z]{1,4}(?::\d+)*:?$|[=:]\w", value)
    )


def is_secret(name: str, value: bytes, is_sure: bool = True) -> bool:
    """`is_sure` says that the value is certainly a literal, and certainly the name's."""
    promised = promise(name)
    if not promised or is_placeholder(value):
        return False
    if promised is Promise.MAYBE:
        # Ids, hashes and the signatures of a model's thinking go by these names too.
        is_key = "key" in name.lower() or name.isupper()
        return (
            is_key
            and looks_random(value, 24)
            and not UUID.search(value)
            and re.fullmatch(rb"[\w+/=-]+", value) is not None
            and value.count(b"/") < 3
            and value.count(b"_") + value.count(b"-") < 5
        )
    if b" " in value:
        is_phrase = re.search(r"(?i)phrase|mnemonic", name) or (
            promised is Promise.PASSWORD and (name.isupper() or value.islower())
        )
        return bool(is_sure and is_phrase) and not re.search(
            rb"(?i)pass|secret|[.:(]|\b(?:the|is|not|be|to|must)\b", value
        )
    if promised is Promise.PASSWORD:
        has_more_than_words = re.search(rb"\d|[!@#$%^&*+]", value) is not None
        return (
            len(value) >= 4
            if is_sure
            else len(value) >= 6
            and (
                (has_more_than_words and not re.fullmatch(rb"[A-Za-z_]+\d[A-Za-z_]*", value))
                or not is_readable(value)
            )
        )
    if value.isdigit():
        return is_sure and len(value) >= 4 and re.search(r"(?i)pin|otp", name) is not None
    is_chosen = is_sure and name.isupper() and len(value) >= 16 and re.search(rb"\d\d|-\w+-\w+-", value)
    return looks_random(value) or bool(is_chosen)


def _cookies(data: bytes, start: int, end: int) -> Iterator[Found]:
    for cookie in _COOKIE.finditer(data[start:end]):
        if cookie[1].lower() not in (b"path", b"domain", b"expires") and looks_random(cookie[2], 12):
            yield Found(start + cookie.start(2), start + cookie.end(2), "cookie")


def _in_cell(data: bytes, start: int, end: int, promised: Promise) -> Iterator[Found]:
    value = data[start:end].strip(b" \t\r\"'`")
    if value and is_secret("password" if promised is Promise.PASSWORD else "token", value, is_sure=False):
        at = data.index(value, start)
        yield Found(at, at + len(value), "password" if promised is Promise.PASSWORD else "secret")


def _inserted(data: bytes, start: int, end: int, promised: Promise) -> Iterator[Found]:
    """A column of SQL's INSERT."""
    opening = data.rfind(b"(", max(0, start - 400), start)
    if opening < 0 or (rest := _INSERT.match(data, end)) is None:
        return
    wanted, column, at = data.count(b",", opening, start), 0, rest.end()
    for _ in range(_MAX_ROWS):
        if (cell := _SQL_VALUE.match(data, at)) is None:
            return
        if column == wanted and cell[1]:
            yield from _in_cell(data, *cell.span(1), promised)
        column, at = column + 1 if cell[2] == b"," else 0, cell.end()


def _column(data: bytes, start: int, promised: Promise) -> Iterator[Found]:
    """The cells under a table's heading."""
    first, last = data.rfind(b"\n", max(0, start - 400), start) + 1, data.find(b"\n", start, start + 400)
    if last < 0 or start - first > 400:
        return
    heading = data[first:last]
    delimiter = next((each for each in _DELIMITERS if each in heading.strip()), None)
    if (
        delimiter is None
        or heading.rstrip().endswith((b",", b";"))
        or not all(map(_HEADING.fullmatch, cells := heading.split(delimiter)))
    ):
        return
    wanted = data.count(delimiter, first, start)
    for line in islice(re.compile(rb"\n([^\n]{0,4000})").finditer(data, last), _MAX_ROWS):
        row = line[1].split(delimiter)
        if not re.search(rb"\w", line[1]) and line[1].strip():
            continue  # a rule
        # Another heading is scanned for itself, which keeps this linear.
        if len(row) != len(cells) or promise(row[wanted].decode(errors="replace")):
            return
        at = line.start(1) + sum(len(cell) + len(delimiter) for cell in row[:wanted])
        yield from _in_cell(data, at, at + len(row[wanted]), promised)
