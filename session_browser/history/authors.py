"""The turns behind each hunk of a diff that git made. Lines are known by their text and their neighbours."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from session_browser.diff.lines import normalise
from session_browser.diff.net import hunks_of, inverted, same
from session_browser.diff.traces import END, START, Lines, Text, added_keys, is_distinct, key_of, new_side
from session_browser.domain import paths
from session_browser.domain.changes import Change, Doubt, Hunk, Kind
from session_browser.history import project
from session_browser.history.build import history_of
from session_browser.store import edits, file_edits, messages, sessions
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo
from session_browser.store.models import Session, Turn

_WEEK = 7 * 86_400_000
_MOST_SESSIONS = 12  # whose commands are looked into
_MOST_EDITS = 300  # of one file, from the latest back


class Author(NamedTuple):
    session: Session
    turn: Turn


@dataclass
class Evidence:
    """A change that some turn made to the file."""

    author: Author
    change: Change
    time: int
    info: EditInfo | None = None
    _written: dict[tuple[bool, bool], tuple[Lines, set[tuple[bytes, bytes]]]] = field(default_factory=dict)

    @cached_property
    def _hunks(self) -> list[Hunk]:
        return hunks_of(self.change)

    def written(self, removed: bool, exact: bool) -> tuple[Lines, set[tuple[bytes, bytes]]]:
        """The lines that it added or removed, and the neighbours that they had."""
        if (removed, exact) not in self._written:
            hunks = [inverted(hunk) if removed else hunk for hunk in self._hunks]
            pairs = {pair for hunk in hunks for pair in new_side(hunk, exact, self.change.whole).pairs}
            self._written[removed, exact] = Lines(added_keys(hunks, exact), exact), pairs
        return self._written[removed, exact]


@dataclass
class Authored:
    """A file of the diff."""

    change: Change
    hunks: list[Hunk]
    behind: list[list[Evidence]] = field(
        default_factory=list
    )  # by hunk, oldest first; one list if it has no hunks

    def authors(self, hunk: int | None = None) -> list[Author]:
        found = self.behind if hunk is None else self.behind[hunk : hunk + 1]
        return list({each.author.turn.id: each.author for own in found for each in own}.values())


class Authorship:
    """Within one read transaction. `since` is the time of the diff's base."""

    def __init__(self, root: Path, since: int) -> None:
        self._root, self._since, self._reader = root, since, BodyReader()
        self._sessions: dict[int, Session] = {}

    def find(self, files: Sequence[Authored]) -> None:
        """By the stored edits of every session."""
        for file in files:
            names = dict.fromkeys((file.change.old_path, file.change.path))
            touches = [
                touch
                for name in names
                for touch in file_edits.of_file(self._root / name, known=self._sessions)
            ][-_MOST_EDITS:]
            evidence = [
                Evidence(Author(touch.session, touch.turn), change, touch.info.time or 0, touch.info)
                for touch, change in zip(
                    touches, edits.changes((t.info for t in touches), self._reader), strict=True
                )
                if Doubt.UNEXPLAINED not in change.doubts
            ]
            file.behind = [[] for _ in range(max(1, len(file.hunks)))]
            self._credit(file, evidence)

    def find_commands(self, files: Sequence[Authored]) -> bool:
        """Then by the history of recent turns that ran commands, which is slower.

        Gives whether any was found.
        """
        unexplained = {file.change.path: file for file in files if not all(file.behind)}
        found: dict[str, list[Evidence]] = {}
        for session, turn_ids in self._with_commands() if unexplained else ():
            turns = {turn.id: turn for turn in messages.turns(session)}
            folder = os.path.realpath(session.folder or "")
            among = {paths.relative((self._root / name).as_posix(), folder) for name in unexplained}
            for entry in history_of(session, turn_ids, among=among).own:
                name = paths.relative(paths.absolute(entry.change.path, folder), self._root.as_posix())
                if name in unexplained and entry.turn_id in turns:
                    found.setdefault(name, []).append(
                        Evidence(Author(session, turns[entry.turn_id]), entry.change, entry.time)
                    )
        for name, evidence in found.items():
            self._credit(unexplained[name], sorted(evidence, key=lambda each: each.time))
        return bool(found)

    def _with_commands(self) -> Iterator[tuple[Session, list[int]]]:
        left = _MOST_SESSIONS
        for session in map(sessions.by_id, project.session_ids(str(self._root))):
            if not left or (session.updated_at or 0) < self._since - _WEEK:
                return
            if not session.is_subagent and (turn_ids := list(messages.unrecorded_commands(session))):
                left -= 1
                yield session, [each for each in turn_ids if each]

    def _credit(self, file: Authored, evidence: list[Evidence]) -> None:
        change, newest_first = file.change, evidence[::-1]
        before, after = Text(change.before), Text(change.after)
        if evidence and (not file.hunks or change.after.absent):
            fitting = (
                e
                for e in newest_first
                if same(e.change.after, change.after) or e.change.kind is change.kind is Kind.RENAME
            )
            last = next(fitting, None)
            file.behind = [own or ([last] if last else []) for own in file.behind]
            return
        for hunk, own in zip(file.hunks, file.behind, strict=False):
            for exact in (False, True) if evidence and not own else ():
                added = self._writers(hunk, newest_first, before, after, (False, exact))
                removed = self._writers(inverted(hunk), newest_first, after, before, (True, exact))
                credited = set(map(id, (*added, *removed)))
                own += [each for each in evidence if id(each) in credited]
                if own:
                    break

    def _writers(
        self, hunk: Hunk, evidence: list[Evidence], old: Text, new: Text, view: tuple[bool, bool]
    ) -> Iterator[Evidence]:
        """Of the hunk's added lines. `evidence` is newest first."""
        exact = view[1]
        lines = [
            (line[:1] == b"+", key)
            for line in hunk.lines
            if line[:1] != b"-" and (key := key_of(normalise(line[1:]), exact))
        ]
        keys, was = [START, *(key for _, key in lines), END], old.view(exact)
        for at, (is_added, key) in enumerate(lines, start=1):
            if not is_added:
                continue
            pairs = ((keys[at - 1], key), (key, keys[at + 1]))
            is_new, best, best_score = key not in was, None, 0
            for each in evidence:
                own, neighbours = each.written(*view)
                if key not in own:
                    continue
                # What the base has already is no sign of an edit from before it.
                score = sum(
                    pair in neighbours and (is_new or pair not in was or each.time > self._since)
                    for pair in pairs
                )
                score = 2 * score + (is_new and new.view(exact).counts[key] <= 1)
                if score > best_score:
                    best, best_score = each, score
                if score >= 4:
                    break
            if best is None and is_new and not exact:
                best = next(
                    (
                        each
                        for each in evidence
                        if _is_joined(key, each.written(*view)[0], was, Doubt.FRAGMENT in each.change.doubts)
                    ),
                    None,
                )
            if best is not None:
                yield best


def _is_joined(key: bytes, written: Lines, was: Lines, is_fragment: bool) -> bool:
    """Whether a formatter has made this line of several, one of which the edit wrote; or it wrote only a
    piece.
    """
    return any(
        (is_fragment or is_distinct(part))
        and part != key
        and b" %b " % part in b" %b " % key
        and part not in was
        for part in written.counts
    )
