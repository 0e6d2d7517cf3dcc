"""Cuts what readers yield into pieces that can each be committed. Nothing here touches the archive."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from session_browser.diff.net import line_counts
from session_browser.domain.errors import KeyNeeded, SourceError
from session_browser.domain.messages import Attachment, Part, ToolCall
from session_browser.domain.paths import display_path
from session_browser.domain.records import (
    UNREAD_TABLE,
    Batch,
    Checkpoint,
    EditRecord,
    Problem,
    Restart,
    SessionData,
    SessionRecord,
)
from session_browser.domain.urls import Url
from session_browser.git.worktrees import main_folder
from session_browser.ingest.discovery import Found, unreadable
from session_browser.readers import sqlite
from session_browser.readers.log import CHECKPOINT_BYTES

log = logging.getLogger(__name__)
# Of source. Larger commits are cheaper, but other writers wait for them.
_COMMIT_BYTES = 12 * 2**20
_COMMIT_PIECES = 100


class Task(NamedTuple):
    found: Found
    cursor: bytes | None
    size: int


@dataclass
class Piece:
    """What one source gave between two checkpoints."""

    task: int  # an index into the tasks
    batches: dict[str, Batch] = field(default_factory=lambda: defaultdict(Batch))
    agents: dict[str, str] = field(default_factory=dict)  # of sessions that name their own
    problems: list[Problem] = field(default_factory=list)
    cursor: bytes | None = None
    restarted: bool = False
    first: bool = False
    last: bool = False

    def add(self, record: SessionData | Problem) -> None:
        if isinstance(record, Problem):
            self.problems.append(
                Problem(display_path(record.path), record.line, record.message, record.session)
            )
            return
        if isinstance(record, SessionRecord) and record.agent:
            self.agents[record.session] = record.agent
        elif isinstance(record, EditRecord) and record.lines is None:
            record.lines = line_counts(record.change)
        self.batches[record.session].add(record)
        if isinstance(record, SessionRecord) and record.workspace and (main := main_folder(record.workspace)):
            self.batches[record.session].columns["repository"] = main


class Failure(NamedTuple):
    """Ends a source that could not be read to its end."""

    task: int
    problem: Problem
    locked: bool


Group = list[Piece | Failure]
Share = list[tuple[int, Task]]  # each with its index


def failure(task: int, path: Path | Url, error: Exception) -> Failure:
    if isinstance(error, OSError):
        problem = unreadable(path, error)
    elif isinstance(error, SourceError):
        problem = Problem(display_path(path), None, str(error))
    else:
        log.info("Reading %s failed", path, exc_info=error)
        problem = Problem(
            display_path(path), None, f"could not be imported ({type(error).__name__}: {error})"
        )
    return Failure(task, problem, isinstance(error, KeyNeeded))


def groups(share: Share, *, is_first: bool = True) -> Iterator[Group]:
    """The pieces for each commit. The first commits are small, so that something shows at once."""
    group: Group = []
    tasks, done, held = dict(share), 0 if is_first else _COMMIT_BYTES, 0
    for each in _pieces(share):
        group.append(each)
        held += _weight(each, tasks[each.task].size)
        if held >= min(done, _COMMIT_BYTES) or len(group) == _COMMIT_PIECES:
            yield group
            group, done, held = [], done + held, 0
    if group:
        yield group


def _weight(piece: Piece | Failure, source_bytes: int) -> int:
    """A checkpoint comes only after a whole line, and a line of images can outweigh many commits."""
    if source_bytes <= CHECKPOINT_BYTES or isinstance(piece, Failure):
        return min(source_bytes, CHECKPOINT_BYTES)
    parts = (
        part for batch in piece.batches.values() for each in batch.messages.values() for part in each.parts
    )
    return max(CHECKPOINT_BYTES, _characters([*map(_bulk, parts)]))


def _characters(value: object) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return sum(map(_characters, value.values()))
    return sum(map(_characters, value)) if isinstance(value, list) else 0


def _bulk(part: Part) -> object:
    if isinstance(part, ToolCall):
        return part.result
    return part.data if isinstance(part, Attachment) else part.text


def _pieces(share: Share) -> Iterator[Piece | Failure]:
    for index, task in share:
        try:
            yield from _read(index, task)
        except Exception as error:
            yield failure(index, task.found.path, error)


def _read(index: int, task: Task) -> Iterator[Piece]:
    (path, reader), piece = task.found, Piece(index, cursor=task.cursor, first=True)
    fresh, empty, reached = task.cursor is None, True, False
    for record in reader.read_url(path) if isinstance(path, Url) else reader.read(path, task.cursor):
        # Ending a piece one record late lets the last checkpoint share one with the closing work.
        if reached:
            yield piece
            piece, reached = Piece(index, cursor=piece.cursor), False
        if isinstance(record, Checkpoint):
            piece.cursor, reached = record.cursor, True
        elif isinstance(record, Restart):
            piece.restarted = fresh = True
        else:
            piece.add(record)
            empty = False
    if fresh and empty and (isinstance(path, Url) or not reader.is_expected_empty(path)):
        piece.problems.append(Problem(display_path(path), None, "holds no session that could be read"))
    if reader.tables and isinstance(path, Path) and (unread := sqlite.unread_tables(path, reader.tables)):
        message = f"{UNREAD_TABLE} the {'tables' if unread[1:] else 'table'} {', '.join(unread)}"
        piece.problems.append(Problem(display_path(path), None, message))
    piece.last = True
    yield piece
