"""Works out what the SDK's `editor` and `apply_patch` did.

A checkpoint shows a file as its turn began, not as an edit found it. So it gives an edit its place and
context, which a revert checks against the disk, rather than the earlier bytes.
"""

import re
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from session_browser.diff import lines
from session_browser.domain import paths
from session_browser.domain.changes import UNKNOWN, Change, Doubt, Hunk, Kind, Side
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.git.repository import Repository
from session_browser.readers.apply_patch import parse_patch
from session_browser.readers.cline.common import inside
from session_browser.readers.edit_blocks import Block, requested_hunks
from session_browser.readers.file_tools import FileTools
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_NUMBERED = re.compile(r"(?m)^ *\d+ \| ")
_DIFF_LINE = re.compile(r"(?m)^([-+])(\d{1,9}): (.*?)\r?$")


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


class SdkFiles:
    """Follows one session."""

    def __init__(self, cwd: str | None) -> None:
        self._cwd = cwd
        self._pieces = FileTools()
        self._checkpoint: Json = {}
        self._written: dict[str, bytes | None] = {}  # in this turn; None where the result is not known
        self._commands_ran = False
        self._garbled: set[str] = set()  # files that were read with bytes that are not UTF-8

    def next_turn(self, checkpoint: Json) -> None:
        self._checkpoint, self._written, self._commands_ran = checkpoint, {}, False
        self._pieces.next_turn()

    def show(self, path: str, text: str) -> None:
        self._pieces.show(path, _lf(text))
        self._garbled.update([path] * ("\ufffd" in text))

    def follow(self, call: ToolCall) -> tuple[ToolCall, list[Change]]:
        """Takes a finished call. One that changed something in a way we cannot follow says so."""
        changes: list[Change] = []
        if call.name == "read_files" and not call.failed:
            self._read(call)
        elif call.action is Action.EDIT and not call.failed:
            changes = self._patch(call) if call.name == "apply_patch" else self._edit(call)
            call = call if changes else replace(call, effects=Effects.UNRECORDED)
        self._commands_ran |= call.effects is Effects.UNRECORDED or call.action is Action.AGENT
        return call, changes

    def _read(self, call: ToolCall) -> None:
        one = [{"query": call.summary, "result": call.result}]
        for report in map(as_object, as_list(call.result) or one):
            text, query = as_text(report.get("result")) or "", as_text(report.get("query"))
            numbered = [line[at.end() :] for line in text.split("\n") if (at := _NUMBERED.match(line))]
            if query and numbered[1:]:  # whether the last line has an end is not shown
                path = paths.absolute(re.sub(r":\d+-\w+$", "", query), self._cwd)
                self.show(path, "\n".join(numbered[:-1]) + "\n")

    @cached_property
    def _git(self) -> Repository | None:
        return Repository.find(self._cwd) if self._cwd else None

    def _checkpointed(self, path: str) -> Side:
        git = self._git if self._checkpoint else None
        commit = git.commit(self._checkpoint.get("ref")) if git else None
        if not git or not commit or not self._cwd or not (within := inside(path, self._cwd)):
            return UNKNOWN
        if not (name := inside(f"{Path(self._cwd).resolve()}/{within}", str(git.root))):
            return UNKNOWN
        side = git.file(commit.tree, name)
        if side.absent and self._checkpoint.get("kind") == "stash" and commit.parents[2:]:
            untracked = git.commit(commit.parents[2])  # where a stash keeps untracked files
            side = git.file(untracked.tree, name) if untracked else UNKNOWN
        return side.without_mode() if side.whole else UNKNOWN  # an ignored file is in neither

    def _text(self, path: str) -> bytes | None:
        if path in self._written:
            return self._written[path]
        return lines.normalise(side.data) if (side := self._checkpointed(path)).whole else None

    def _edit(self, call: ToolCall) -> list[Change]:
        given, output = as_object(call.arguments), as_text(call.result) or ""
        if not (path := as_text(given.get("path"))):
            return []
        path, old, new = paths.absolute(path, self._cwd), given.get("old_text"), given.get("new_text")
        if output.startswith("File created successfully"):
            change = self._pieces.create(path, new)
            self._written[path] = lines.normalise(change.after.data) if change.after.whole else None
            return [change]
        if output.startswith("Inserted content") and isinstance(new, str):
            return [self._insert(path, as_count(given.get("insert_line")), _lf(new).encode())]
        if output.startswith("Edited ") and isinstance(old, str):
            return [self._replace(path, _lf(old), _lf(as_text(new) or ""), output)]
        return []

    def _insert(self, path: str, number: int, new: bytes) -> Change:
        before = None if self._commands_ran else self._text(path)
        self._pieces.delete(path)
        self._written[path] = None
        if before is None or not 0 < number <= before.count(b"\n") + 2:
            hunks = requested_hunks([Block(b"", new + b"\n")])
        else:
            pieces = before.split(b"\n")
            self._written[path] = after = b"\n".join([*pieces[: number - 1], new, *pieces[number - 1 :]])
            hunks = tuple(lines.diff(before, after))
        return Change(path, Kind.EDIT, hunks=hunks, normalised=True)

    def _replace(self, path: str, old: str, new: str, output: str) -> Change:
        shown = {(sign, int(number)): text for sign, number, text in _DIFF_LINE.findall(output)}
        hunks = self._pieces.replace(path, old, new, matches=1).hunks
        before, self._written[path] = self._text(path), None
        read = before and before.decode(errors="replace").encode()  # the tool writes back what it decoded
        after = read and read.replace(old.encode(), new.encode())
        doubts = (Doubt.ENCODING,) * (path in self._garbled)
        if before and read and after and read.count(old.encode()) == 1 and _agrees(shown, read, after):
            hunks, self._written[path], doubts = tuple(lines.diff(before, after)), after, ()
        elif not hunks or not _holds(hunks, shown):
            hunks = _added(new, shown) or _widened(old, new, shown)
        return Change(path, Kind.EDIT, hunks=hunks, normalised=True, doubts=doubts)

    def _patch(self, call: ToolCall) -> list[Change]:
        patch = as_text(call.arguments) or as_text(as_object(call.arguments).get("input")) or ""
        if not (as_text(call.result) or "").startswith("Successfully applied"):
            return []
        try:
            asked = parse_patch(
                patch if "*** Begin Patch" in patch else f"*** Begin Patch\n{patch}\n*** End Patch"
            )
        except ValueError:
            return []
        changes = []
        for change in (each.change() for each in asked):
            path, origin = (paths.absolute(each, self._cwd) for each in (change.path, change.old_path))
            change = replace(change, path=path, original_path=change.original_path and origin)
            # A checkpoint of another kind may be only HEAD, taken when a snapshot had failed.
            untouched = path not in self._written and not self._commands_ran
            if change.kind is Kind.DELETE and untouched and self._checkpoint.get("kind") == "stash":
                change = replace(change, before=self._checkpointed(path))
            elif change.kind is Kind.CREATE:  # this tool does not end the last line
                after = Side(change.after.content, change.after.data.removesuffix(b"\n"))
                change = replace(change, after=after)
            for name in (path, origin):
                self._written[name] = None
                self._pieces.delete(name)
            changes.append(change)
        return changes


def _agrees(shown: dict[tuple[str, int], str], before: bytes, after: bytes) -> bool:
    """Whether the lines that the tool reported are those of the texts that we take it to have had."""
    texts = {"-": before.split(b"\n"), "+": after.split(b"\n")}
    return bool(shown) and all(
        texts[sign][number - 1 : number] == [text.removeprefix("\ufeff").encode()]
        for (sign, number), text in shown.items()
    )


def _holds(hunks: tuple[Hunk, ...], shown: dict[tuple[str, int], str]) -> bool:
    """Whether hunks made from lines seen earlier still have the first line that the tool says it changed."""
    first = next((text for (sign, _), text in shown.items() if sign == "-"), None)
    changes_lines = any(line[:1] == b"-" for hunk in hunks for line in hunk.lines)
    return first is None or not changes_lines or any(first.encode() + b"\n" in hunk.old for hunk in hunks)


def _added(new: str, shown: dict[tuple[str, int], str]) -> tuple[Hunk, ...] | None:
    """Where lines were only added, the tool reports just those.

    The piece's inner lines are whole, and so context.
    """
    numbers = sorted(number for sign, number in shown if sign == "+")
    if not numbers or len(numbers) < len(shown) or numbers[-1] - numbers[0] >= len(numbers):
        return None
    added, pieces = [shown["+", number] for number in numbers], new.split("\n")
    at = next((at for at in range(len(pieces)) if pieces[at : at + len(added)] == added), None)
    above, below = ([], []) if at is None else (pieces[1:at], pieces[at + len(added) : -1])
    marked = [
        *(f" {line}" for line in above),
        *(f"+{line}" for line in added),
        *(f" {line}" for line in below),
    ]
    return (Hunk(None, None, tuple(f"{line}\n".encode() for line in marked)),)


def _widened(old: str, new: str, shown: dict[tuple[str, int], str]) -> tuple[Hunk, ...] | None:
    """The pieces as whole lines, taking the rest of their first and last line from the reported diff."""
    was, now = old.split("\n"), new.split("\n")
    same = next((at for at, pair in enumerate(zip(was, now, strict=False)) if pair[0] != pair[1]), 0)
    start = min((number for _, number in shown), default=0) - same
    whole = [shown.get(("-", start + at)) for at in range(len(was))]
    known = [line if line is not None else piece for line, piece in zip(whole, was, strict=True)]
    before = "\n".join(known)
    if not old or before.count(old) != 1:
        return None
    after = before.replace(old, new).split("\n")
    for edge in (0, -1):  # an edge that was not reported is no whole line, and must be unchanged
        if whole[edge] is None and (not known or not after or known.pop(edge) != after.pop(edge)):
            return None
    sides = ("".join(line + "\n" for line in side).encode() for side in (known, after))
    return requested_hunks([Block(next(sides), next(sides))]) or None
