"""Looks programs up in `resources/commands.toml`."""

import re
import tomllib
from collections.abc import Collection, Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from session_browser.locations import resource

_LONGEST_ENTRY = 3


class Does(StrEnum):
    READ = "read"
    TEST = "test"
    CHECK = "check"
    FORMAT = "format"
    FIX = "fix"
    WRITE = "write"
    COPY = "copy"
    MOVE = "move"
    REMOVE = "remove"
    CHECKOUT = "checkout"
    COMMIT = "commit"
    STATUS = "status"
    UNKNOWN = "unknown"


class Table(NamedTuple):
    does: dict[str, Does]
    options: dict[str, dict[str, str]]
    kind_options: dict[str, dict[str, str]]
    outputs: dict[str, str]
    wrappers: dict[str, str]
    task_runners: dict[str, str]
    task_words: dict[str, str]


@cache
def table() -> Table:
    data = tomllib.loads(resource("commands.toml").read_text("utf-8"))
    does = {name: Does(kind) for kind, names in data.pop("does").items() for name in names}
    return Table(does, **data)


def entry_for(words: Sequence[str], entries: Collection[str]) -> str | None:
    """The longest entry that these words start with."""
    names = (" ".join(words[:size]) for size in range(_LONGEST_ENTRY, 0, -1))
    return next((name for name in names if name in entries), None)


def classify(words: Sequence[str]) -> tuple[str, Does]:
    """The entry for a command, and what it does with these options."""
    known = table()
    name = entry_for(words, known.does) or words[0]
    does = _by_option(words, known.options.get(name, {})) or known.does.get(name, Does.UNKNOWN)
    does = _by_option(words, known.kind_options.get(does, {})) or does
    return name, (_by_option(words, known.options["*"]) if len(words) <= 3 else None) or does


def classify_task(name: str, arguments: Sequence[str]) -> Does:
    words = set(re.split(r"[^a-z0-9]+", name.lower()))
    kinds = (Does(kind) for kind, names in table().task_words.items() if words.intersection(names.split()))
    does = next(kinds, Does.UNKNOWN)
    return _by_option(arguments, table().kind_options.get(does, {})) or does


def _by_option(words: Sequence[str], rules: dict[str, str]) -> Does | None:
    for kind, options in rules.items():
        if any(_is_option(word, option) for option in options.split() for word in words):
            return Does(kind)
    return None


def _is_option(word: str, option: str) -> bool:
    if option == "-i":  # it is written together with others, and with a suffix for backups
        return bool(re.match(r"-[0-9Eanprsuz]*i", word))
    return word == option or word.startswith(option + "=")
