"""Review marks and line comments, kept as the user's own facts about turns."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from session_browser.domain.annotations import Comment, Fact, Marks
from session_browser.domain.changes import Change, Kind
from session_browser.domain.errors import NotFound
from session_browser.domain.text import valid
from session_browser.store import facts, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo, changes
from session_browser.store.models import Edit, FactValue, ProjectMark, Turn
from session_browser.store.turn_summaries import Reverted, TurnSummary

TurnFile = tuple[int, str]  # a turn's id and a path
_PASSING = (Kind.CREATE, Kind.DELETE)  # the first and last edit of a file that has left no trace


@dataclass
class Review:
    marked: set[TurnFile] = field(default_factory=set)
    outdated: set[TurnFile] = field(default_factory=set)  # marked, and changed since
    turns: set[int] = field(default_factory=set)  # in which every file is marked
    comments: list[tuple[int, Comment]] = field(default_factory=list)  # with their turns' ids
    files: int = 0  # that the session changed, but for work that is reverted
    reviewed_files: int = 0  # in every turn that changed them

    @property
    def open_comments(self) -> list[tuple[int, Comment]]:
        return [each for each in self.comments if not each[1].resolved]

    def covers(self, edit: EditInfo) -> bool:
        return (edit.turn_id, edit.path) in self.marked


@dataclass
class _FileEdits:
    edits: list[EditInfo] = field(default_factory=list)
    digests: list[int | None] = field(default_factory=list)  # None for one amended since it was read

    def quick(self) -> str:
        return _hash(self.digests)

    def content(self, reader: BodyReader) -> str:
        return _hash(None if None in self.digests else changes(self.edits, reader))


def of(session_id: int, summaries: Mapping[int, TurnSummary]) -> Review:
    review, stored = Review(), facts.by_turn(session_id, (Fact.REVIEWED, Fact.COMMENTS))
    marks = {
        (turn_id, path): fingerprint
        for turn_id, known in stored.items()
        for path, fingerprint in known.get(Fact.REVIEWED, {}).items()
    }
    edits = {turn_id: summaries[turn_id].edits for turn_id in stored if turn_id in summaries}
    noted = [edit for own in edits.values() for edit in own if (edit.turn_id, edit.path) in marks]
    reader = BodyReader()
    for key, file in _by_file(noted).items():
        quick, content = marks[key]
        holds = quick == file.quick() or content == file.content(reader)
        (review.marked if holds else review.outdated).add(key)
    review.turns = {turn_id for turn_id, own in edits.items() if own and all(map(review.covers, own))}
    standing = [e for each in summaries.values() if each.reverted is not Reverted.WHOLLY for e in each.edits]
    first, last = ({edit.path: edit.kind for edit in each} for each in (standing[::-1], standing))
    files = {path for path in first if (first[path], last[path]) != _PASSING}
    unreviewed = {edit.path for edit in standing if not review.covers(edit)} if review.marked else files
    review.files, review.reviewed_files = len(files), len(files - unreviewed)
    for turn_id, known in stored.items():
        review.comments += [(turn_id, comment) for comment in _comments(known.get(Fact.COMMENTS))]
    return review


def mark(session_id: int, edits: Collection[EditInfo], reviewed: bool) -> None:
    """`edits` are those that the person saw: if there are others by now, the mark is outdated already."""
    by_turn: dict[int, Marks] = defaultdict(dict)
    reader = BodyReader()
    for (turn_id, path), file in _by_file(edits).items():
        by_turn[turn_id][path] = (file.quick(), file.content(reader))
    for turn_id, given in by_turn.items():
        known: Marks = facts.get(session_id, Fact.REVIEWED, turn_id) or {}
        kept = {path: fingerprint for path, fingerprint in known.items() if path not in given}
        _put(session_id, turn_id, Fact.REVIEWED, kept | given if reviewed else kept)


def project_marks(folder: str, changes: Collection[Change]) -> tuple[set[str], set[str]]:
    """The paths that are marked as they are now, and those that have changed since."""
    rows = set(
        sql.tuples(
            ProjectMark.select(ProjectMark.path, ProjectMark.digest).where(ProjectMark.folder == folder)
        )
    )
    known = {path for path, _ in rows}
    marked = {c.path for c in changes if c.path in known and (c.path, _project_digest(c)) in rows}
    bases = {(path, digest[:16]) for path, digest in rows}
    outdated = {c.path for c in changes if c.path in known and (c.path, _hash(c.before.data)) in bases}
    return marked, outdated - marked


def mark_in_project(folder: str, change: Change, reviewed: bool) -> None:
    same = (ProjectMark.folder == folder) & (ProjectMark.path == valid(change.path))
    ProjectMark.delete().where(same, ProjectMark.digest.startswith(_hash(change.before.data))).execute()
    if reviewed:
        ProjectMark.create(folder=folder, path=valid(change.path), digest=_project_digest(change))


def _project_digest(change: Change) -> str:
    return _hash(change.before.data) + _hash(change.after)


def commented(session_ids: Collection[int] | None = None) -> list[tuple[int, int]]:
    """The sessions and turns that have comments."""
    rows = FactValue.select(FactValue.session_id, FactValue.turn_id).where(FactValue.name == Fact.COMMENTS)
    return sql.tuples(
        rows if session_ids is None else rows.where(sql.is_in(FactValue.session_id, session_ids))
    )


def put_comments(session_id: int, comments: Iterable[tuple[int, Comment]]) -> None:
    """Add each, or replace the one with its id."""
    for turn_id, comment in comments:
        known = {each.id: each for each in comments_of(session_id, turn_id)}
        _put(session_id, turn_id, Fact.COMMENTS, [*(known | {comment.id: comment}).values()])


def delete_comments(session_id: int, comments: Iterable[tuple[int, Comment]]) -> None:
    for turn_id, comment in comments:
        known = comments_of(session_id, turn_id)
        _put(session_id, turn_id, Fact.COMMENTS, [each for each in known if each.id != comment.id])


def comments_of(session_id: int, turn_id: int) -> list[Comment]:
    return _comments(facts.get(session_id, Fact.COMMENTS, turn_id))


def _comments(value: object) -> list[Comment]:
    return msgspec.convert(value or [], list[Comment])


def _put(session_id: int, turn_id: int, name: Fact, value: object) -> None:
    if not Turn.select().where(Turn.id == turn_id, Turn.session_id == session_id).exists():
        raise NotFound("That turn has been deleted.")
    facts.put(session_id, name, value or None, turn_id)


def _by_file(edits: Collection[EditInfo]) -> dict[TurnFile, _FileEdits]:
    rows = Edit.select(Edit.id, Edit.chunk_id, Edit.start, Edit.size, Edit.digest)
    digests = {
        row[:4]: row[4] for row in sql.tuples(rows.where(sql.is_in(Edit.id, [edit.id for edit in edits])))
    }
    files: dict[TurnFile, _FileEdits] = defaultdict(_FileEdits)
    for edit in edits:
        file = files[edit.turn_id, edit.path]
        file.edits.append(edit)
        file.digests.append(digests.get((edit.id, edit.chunk_id, edit.start, edit.size)))
    return files


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value)).hexdigest()[:16]
