"""Git's ignore rules, which also hold in a folder that is no repository."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from session_browser.git import command

_MAX_BYTES = 2**20
_GIT_SECONDS = 2.0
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

    def __init__(
        self,
        folder: str = "",
        text: bytes = b"",
        below: "Rules | None" = None,
        tracked: frozenset[str] = frozenset(),
    ) -> None:
        """`tracked` are files that git has in spite of the patterns, and their folders."""
        self._start, self._text, self._below = len(folder.rstrip("/")) + 1, text, below
        self._tracked: frozenset[str] = tracked | below._tracked if below else tracked
        identity = f"{below.key if below else ''}:{self._start}:{sorted(tracked)}:".encode(errors="replace")
        self.key: str = hashlib.sha256(identity + text).hexdigest()[:16]  # equal keys give equal verdicts

    def within(self, folder: str, *, gitignore: bool = True, repository: bool = True) -> "Rules":
        """The rules for a folder's entries. The flags save looking for what is known not to be there."""
        if folder in self._tracked and self._matches(folder, is_folder=True):
            return Rules(folder, b"*", self)  # it is entered only for its tracked files
        rules = self
        if repository and os.path.lexists(f"{folder}/.git"):
            rules = Rules(
                folder, _global_excludes(folder) + b"\n" + _excludes(folder), rules, _tracked(folder)
            )
        if gitignore and not os.path.islink(path := f"{folder}/.gitignore") and (text := _read(path)):
            rules = Rules(folder, text, rules)
        return rules

    def ignores(self, path: str, is_folder: bool) -> bool:
        return path not in self._tracked and self._matches(path, is_folder)

    def _matches(self, path: str, is_folder: bool) -> bool:
        inside = path[self._start :]
        for pattern, folders_only, ignored in self._patterns:
            if (is_folder or not folders_only) and pattern.search(inside):
                return ignored
        return self._below is not None and self._below._matches(path, is_folder)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], bool, bool]]:
        """Last first, as the last match decides. Compiled late: an unchanged project never needs them."""
        if not self._text.strip():
            return []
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


def _tracked(folder: str) -> frozenset[str]:
    listed = command.run(
        folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", timeout=_GIT_SECONDS
    )
    names = [name.split("/") for name in os.fsdecode(listed or b"").split("\0") if name]
    return frozenset("/".join([folder, *parts[:end]]) for parts in names for end in range(1, len(parts) + 1))


def _global_excludes(folder: str) -> bytes:
    setting = command.run(folder, "config", "-z", "--path", "core.excludesFile", timeout=_GIT_SECONDS)
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return _read(os.path.join(folder, os.fsdecode(setting[:-1])) if setting else f"{settings}/git/ignore")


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
