"""Git's ignore rules, without git."""

import hashlib
import os
import re
from functools import cached_property
from itertools import pairwise

_MAX_BYTES = 2**20
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:\w+:\]|\\.|.", re.DOTALL)
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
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
        inside, name = path[self._start :], path.rpartition("/")[2]
        for pattern, anchored, folders_only, negated in self._patterns:
            if (is_folder or not folders_only) and pattern.fullmatch(inside if anchored else name):
                return not negated
        return self._below is not None and self._below.ignores(path, is_folder)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], bool, bool, bool]]:
        """Last first, as the last match decides. Compiled late: an unchanged project never needs them."""
        found = []
        text = self._text.decode("utf-8-sig", "surrogateescape")
        for raw in reversed(text.replace("\r\n", "\n").split("\n")):
            line = raw.rstrip(" ")
            line += " " if line.endswith("\\") and line != raw else ""
            glob = line.removeprefix("!").removesuffix("/")
            if glob and not line.startswith("#") and (pattern := _compile(glob.removeprefix("/"))):
                found.append((pattern, "/" in glob, line.endswith("/"), line.startswith("!")))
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


def _compile(glob: str) -> re.Pattern[str] | None:
    """None for a malformed pattern, which matches nothing in git either."""
    *folders, last = glob.split("/")
    pieces = ["(?:[^/]+/)*" if part == "**" else _part(part) + "/" for part in folders]
    try:
        return re.compile("".join(pieces) + (".+" if folders and last == "**" else _part(last)), re.DOTALL)
    except re.error:
        return None


def _part(glob: str) -> str:
    return "".join(map(_token, _TOKEN.findall(glob)))


def _token(token: str) -> str:
    if token[0] in "*?":
        return "[^/]*" if token[0] == "*" else "[^/]"
    if token in ("[", "\\"):
        return "(?!)"
    if token[0] != "[":
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = _MEMBER.findall(token[1 + negated : -1])
    body = "".join(m if m == "-" else _CLASSES.get(m) or re.escape(m[-1]) for m in members)
    return f"(?!/)[{'^' * negated}{body}]"
