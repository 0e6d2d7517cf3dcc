"""What a reply asked to have changed, and what Aider's commits did change.

Aider commits a person's work first, so a commit's parent is the earlier state.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from session_browser.diff.lines import normalise
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side, change_between
from session_browser.git.repository import Repository
from session_browser.readers.edit_blocks import (
    Block,
    apply_blocks,
    diff_blocks,
    requested_hunks,
    search_blocks,
)

_FENCED = re.compile(r"(?ms)^(?P<above>[^\n]*)\n(?P<fence>`{3,})[^\n`]*\n(?P<body>.*?)^(?P=fence)[ \t]*$")
_DIFF_FILE = re.compile(r"(?m)^--- .*\n\+\+\+ (.+)\n")
_FENCE = re.compile(r"`{3,}\w*|</?(?:source|code|pre|codeblock|sourcecode)>")


class Commit(Struct):
    """One of Aider's own, which `/undo` may take back."""

    name: str
    turn: str
    unproved: list[tuple[str, Change]]  # each with the key of its call
    proved: list[str]  # paths, whose bytes stay in git rather than in the cursor


class Run(Struct):
    session: str
    started: int | None = None
    banner: list[str] = []  # held until the first input, without which a run is no session
    inputs: int = 0
    turn: str | None = None
    model: str | None = None
    commits_dirty_files: bool = True
    commits: list[Commit] = []


class State(Struct):
    run: Run | None = None
    headers: dict[str, int] = field(default_factory=dict)  # how often each was seen
    stripped: bool = False


def _name(line: str) -> str:
    return line.strip().rstrip(":").lstrip("#").strip(" `*").replace("\\", "/")


def _matches_name(name: str, path: str) -> bool:
    return name in (path, f"./{path}", f"b/{path}", posixpath.basename(path))


class Proposal:
    def __init__(self, reply: str) -> None:
        self._reply = reply
        self._failed: set[tuple[bytes, bytes]] = set()

    @cached_property
    def _blocks(self) -> list[tuple[str, Block]]:
        return list(self._searches()) or list(self._diffs())

    def _searches(self) -> Iterator[tuple[str, Block]]:
        """A file is named above its block, inside or outside the fence, or else is the last one named."""
        lines, name = self._reply.split("\n"), ""
        for block in search_blocks(self._reply):
            above = (line for line in reversed(lines[max(0, block.line - 3) : block.line]))
            nearest = next((line for line in above if not _FENCE.fullmatch(line.strip())), "")
            name = name if nearest.startswith(">>>>>") else _name(nearest) or name
            yield name, block

    def _diffs(self) -> Iterator[tuple[str, Block]]:
        for fenced in _FENCED.finditer(f"\n{self._reply}"):
            parts = _DIFF_FILE.split(fenced["body"])
            for name, hunks in zip(parts[1::2], parts[2::2], strict=True):
                yield from ((name.strip(), block) for block in diff_blocks(hunks))

    def _for(self, path: str) -> list[Block]:
        return [
            block
            for name, block in self._blocks
            if _matches_name(name, path) and block[:2] not in self._failed
        ]

    def drop_failed(self, report: str) -> list[str]:
        """Gives the files that the other blocks changed, for which Aider logs no line of their own."""
        self._failed = {block[:2] for block in search_blocks(report)}
        if not re.search(r"(?m)^# The other \d+ SEARCH/REPLACE", report):
            return []
        return list(
            dict.fromkeys(name for name, block in self._blocks if name and block[:2] not in self._failed)
        )

    def _whole(self, path: str) -> bytes | None:
        listings = (
            each for each in _FENCED.finditer(f"\n{self._reply}") if _matches_name(_name(each["above"]), path)
        )
        return None if self._blocks else next((each["body"].encode() for each in listings), None)

    def _result(self, path: str, before: bytes) -> bytes | None:
        blocks = self._for(path)
        text = normalise(before) if blocks else None
        for block in blocks:  # one with nothing to search for appends
            if text is not None:
                text = apply_blocks([block], text) if block.old.strip() else text + block.new
        return text

    def change(self, path: str, *, created: bool) -> Change:
        """All that the reply tells, given that it was applied. Aider writes with the system's line ends."""
        text = self._whole(path) or (self._result(path, b"") if created else None)
        after = UNKNOWN if text is None or "\ufffd".encode() in text else Side(Content.TEXT, text)
        if created:
            return Change(path, Kind.CREATE, ABSENT, after)
        blocks = [block if block.old.strip() else block._replace(old=b"") for block in self._for(path)]
        return Change(
            path, Kind.EDIT, UNKNOWN, after, requested_hunks(blocks), True, doubts=(Doubt.LINE_ENDS,)
        )

    def leads_to(self, change: Change) -> bool | None:
        """Whether the reply explains all of a committed change. None if that cannot be told."""
        if change.before.absent and any(block.old.strip() for block in self._for(change.path)[:1]):
            return False  # the file was there, but not in git
        result = self._result(change.path, change.before.data)
        return None if result is None else result.rstrip() == normalise(change.after.data).rstrip()


def commit_changes(git: Repository | None, name: str, subject: str | None = None) -> list[Change]:
    """None of them if the commit is gone, or if its short hash now means another."""
    commit = git.commit(name) if git else None
    if git is None or commit is None or (subject is not None and commit.subject != subject.strip()):
        return []
    changes = git.changes_of(commit) if len(commit.parents) == 1 else []
    found = (
        replace(each, before=each.before.without_mode(), after=each.after.without_mode()) for each in changes
    )
    return [change for change in found if change.whole and change.before != change.after]


def undo_changes(git: Repository | None, commit: Commit, call: str) -> Iterator[tuple[str, Change]]:
    """The changes that cancel a commit's, each with the key of the call to store it under."""
    found = {change.path: change for change in commit_changes(git, commit.name)} if commit.proved else {}
    for path in commit.proved:
        yield call, _reversed(found.get(path, Change(path, Kind.EDIT)))
    for original, change in commit.unproved:
        # Hunks with no place and their opposites do not cancel safely, so the edit itself is emptied.
        yield (original, replace(change, hunks=())) if change.hunks else (call, _reversed(change))


def _reversed(change: Change) -> Change:
    return change_between(change.path, change.after, change.before)
