"""Git's ignore rules, which also hold in a folder that is no repository."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

_MAX_BYTES = 2**20
# pathspec does not know these.
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class Rules:
    """One file of patterns on top of those that it overrides. Paths are absolute, with `/`."""

    def __init__(self, folder: str = "", text: bytes = b"", below: "Rules | None" = None) -> None:
        self._start, self._text, self._below = len(folder.rstrip("/")) + 1, text, below
        identity = f"{below.key if below else ''}:{self._start}:".encode()
        self.key: str = hashlib.sha256(identity + text).hexdigest()[:16]  # equal keys give equal verdicts

    def within(self, folder: str, *, gitignore: bool = True, repository: bool = True) -> "Rules":
        """The rules for a folder's entries. The flags save looking for what is known not to be there."""
        rules = self
        if repository and (text := _excludes(folder)):
            rules = Rules(folder, text, rules)
        if gitignore and not os.path.islink(path := f"{folder}/.gitignore") and (text := _read(path)):
            rules = Rules(folder, text, rules)
        return rules

    def ignores(self, path: str, is_folder: bool) -> bool:
        inside = path[self._start :]
        for pattern, folders_only, ignored in self._patterns:
            if (is_folder or not folders_only) and pattern.search(inside):
                return ignored
        return self._below is not None and self._below.ignores(path, is_folder)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], bool, bool]]:
        """Last first, as the last match decides. Compiled late: an unchanged project never needs them."""
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        text = self._text.decode("utf-8-sig", "surrogateescape")
        for name, members in _CLASSES.items():
            text = text.replace(f"[:{name}:]", members)
        found = []
        for line in reversed(text.splitlines()):
            with suppress(ValueError, re.error):  # a malformed pattern matches nothing in git either
                regex, ignored = GitIgnoreSpecPattern.pattern_to_regex(line.removesuffix("/"))
                if regex:
                    # A folder's verdict does not pass to its entries: the walk asks about each in turn.
                    itself = regex.replace("(?:(?P<ps_d>/)|$)", "$")
                    found.append((re.compile(itself), line.endswith("/"), bool(ignored)))
        return found


def inherited(root: str) -> Rules:
    """What reaches a project from a repository that it is only a part of."""
    chain = [root]
    while not os.path.lexists(f"{chain[0]}/.git"):
        if (parent := os.path.dirname(chain[0])) == chain[0]:
            return Rules()
        chain.insert(0, parent)
    rules = Rules()
    for folder, inner in pairwise(chain):
        rules = rules.within(folder)
        if rules.ignores(inner, is_folder=True):  # then it is no part of that repository
            return Rules()
    return rules


def _excludes(folder: str) -> bytes:
    repository = f"{folder}/.git"
    if (pointer := _read(repository)).startswith(b"gitdir:"):  # a worktree or a submodule
        repository = os.path.join(folder, os.fsdecode(pointer[7:].strip()))
        repository = os.path.join(repository, os.fsdecode(_read(f"{repository}/commondir").strip()))
    return _read(f"{repository}/info/exclude")


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(_MAX_BYTES)
    except OSError:
        return b""
