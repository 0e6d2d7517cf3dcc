"""Judges whether a name promises a secret, and whether a value looks like one."""

import re
import tomllib
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

from session_browser.locations import resource

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_GLUED = (
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "storepass",
    "keypass",
    "dbpass",
    "pgpass",
    "sshpass",
)  # as in PGPASSWORD
_READABLE = re.compile(rb"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_UNSPEAKABLE = re.compile(rb"(?i)[^aeiouy]{5}|^[^aeiouy]+$|^[a-f]+$")
_REFERENCE = re.compile(
    rb"\$[{(]|^\$[A-Za-z_]\w*$|^\$\d$|^\$env:|\{\{|#\{|^\{.*\}$|^<.*>$|^\[.*\]$|^%\(?\w+\)?[s%]?$|^[\W_]*$|\.\.\.|\xe2\x80\xa6|\*{3}|\[masked:"
    rb"|^[.~]{0,2}/[\w.-]+(?:/[a-z_.-]+)+/?$|^[.~]{1,2}/|^/(?:home|Users|tmp|var|etc|run|usr|opt)/|^[a-z]+://|^[A-Z]:\\|(?i:x{6}|^x+$)"
    rb"|\(\?[:=!]|\[[^\]]*(?:a-z|a-f|0-9)|^\(?(?:/[^/]+){3,}[.:]\w|^[\d.]+\.\d+$|://"
)
_CONSTANT = re.compile(rb"[A-Z]+\d?(?:_[A-Z]+\d?)+")
UUID = re.compile(rb"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class Promise(IntEnum):
    """What a name says of its value."""

    NOTHING = 0
    MAYBE = 1  # such as a bare "key"
    TOKEN = 2
    PASSWORD = 3


@cache
def knowledge() -> dict[str, Any]:
    return tomllib.loads(resource("export", "secrets.toml").read_text(encoding="utf-8"))


@cache
def words(section: str, name: str) -> frozenset[str]:
    return frozenset(knowledge()[section][name].split())


@lru_cache(maxsize=8192)
def promise(name: str) -> Promise:
    parts = [word.lower() for word in _NAME_WORD.findall(name)]
    best = Promise.NOTHING
    for index, word in enumerate(parts):
        before, after = parts[:index], parts[index + 1 :]
        if (word, after) != ("secret", ["id"]) and (
            words("names", "after").intersection(after) or words("names", "before").intersection(before[-2:])
        ):
            continue
        best = max(best, _of_word(word, before, name.isupper()))
    return best


def _of_word(word: str, before: list[str], is_capitals: bool) -> Promise:
    if word in ("key", "keys"):
        if words("names", "plain_key").intersection(before):
            return Promise.NOTHING
        is_secret = words("names", "secret_key").intersection(before[-2:]) or (is_capitals and before)
        return Promise.TOKEN if is_secret else Promise.MAYBE
    if word in ("signature", "sig", "seed", "sid", "session"):
        return Promise.MAYBE
    if word not in words("names", "token"):
        word = next((each for each in _GLUED if word.endswith(each)), word)
    if word in words("names", "password"):
        return Promise.PASSWORD
    return Promise.TOKEN if word in words("names", "token") else Promise.NOTHING


def is_placeholder(value: bytes) -> bool:
    """A reference, a path, a description or an example."""
    if _REFERENCE.search(value) or _CONSTANT.fullmatch(value):
        return True
    parts = re.split(
        r"[\s_.:/-]+|(?<=[a-z]{2})(?=[A-Z][a-z]{2})", value.decode(errors="replace").strip("_.:!-")
    )
    parts = [part.lower() for part in parts]
    return not words("values", "placeholder").isdisjoint(parts) or all(
        part in words("values", "plain") or re.fullmatch(r"\d{0,3}", part) for part in parts
    )


def is_readable(value: bytes) -> bool:
    """Made of words, as a name in code is."""
    spoken = sum(len(word) for word in _READABLE.findall(value) if not _UNSPEAKABLE.search(word))
    letters = len(re.sub(rb"[\W_]", b"", value))
    return spoken >= 0.6 * letters and len(re.findall(rb"\d+", value)) < 3


def looks_random(value: bytes, shortest: int = 8) -> bool:
    if len(value) < shortest or b" " in value or is_readable(value) or is_placeholder(value):
        return False
    has_digit, has_letter = re.search(rb"\d", value), re.search(rb"[A-Za-z]", value)
    return bool(has_letter) and (bool(has_digit) or (len(value) >= 16 and b"." not in value))
