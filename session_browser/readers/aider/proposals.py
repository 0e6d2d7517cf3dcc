"""What a reply asks to have changed, in any of Aider's usual edit formats."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from session_browser.diff.lines import normalise
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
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


def _name(line: str) -> str:
    return line.strip().rstrip(":").lstrip("#").strip(" `*").replace("\\", "/")


def _means(name: str, path: str) -> bool:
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
        return [block for name, block in self._blocks if _means(name, path) and block[:2] not in self._failed]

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
            each for each in _FENCED.finditer(f"\n{self._reply}") if _means(_name(each["above"]), path)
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
