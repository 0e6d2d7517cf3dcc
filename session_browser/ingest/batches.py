"""Cuts what readers yield into pieces that can each be committed. Nothing here touches the archive."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from session_browser.domain.errors import KeyNeeded, SourceError
from session_browser.domain.paths import display_path
from session_browser.domain.records import (
    UNREAD_TABLE,
    Batch,
    Checkpoint,
    Problem,
    Restart,
    SessionData,
    SessionRecord,
)
from session_browser.domain.urls import Url
from session_browser.git.worktrees import main_folder
from session_browser.ingest.discovery import Found, unreadable
from session_browser.readers import sqlite
from session_browser.readers.log import CHECKPOINT_BYTES, trusting_start
from session_browser.store.packing import PackedBatch, pack_batch

log = logging.getLogger(__name__)
# Of source. Larger commits are cheaper, but other writers wait for them.
_COMMIT_BYTES = 12 * 2**20
_COMMIT_PIECES = 100


class Task(NamedTuple):
    found: Found
    cursor: bytes | None
    size: int
    has_grown: bool  # it was read to its end before, so that mostly just a line is new
    is_trusted: bool = False  # not to have been rewritten

    @property
    def work(self) -> int:
        return 0 if self.has_grown else self.size


@dataclass
class Piece:
    """What one source gave between two checkpoints."""

    task: int  # an index into the tasks
    batches: dict[str, PackedBatch] = field(default_factory=dict)
    agents: dict[str, str] = field(default_factory=dict)  # of sessions that name their own
    problems: list[Problem] = field(default_factory=list)
    cursor: bytes | None = None
    restarted: bool = False
    first: bool = False
    last: bool = False


class _Collector:
    """Gathers one source's records into pieces."""

    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self._batches: dict[str, Batch] = defaultdict(Batch)
        self._workspaces: dict[str, str] = {}

    def add(self, record: SessionData | Problem) -> None:
        if isinstance(record, Problem):
            self.piece.problems.append(structs.replace(record, path=display_path(record.path)))
            return
        self._batches[record.session].add(record)
        if isinstance(record, SessionRecord):
            if record.agent:
                self.piece.agents[record.session] = record.agent
            if record.workspace:
                self._workspaces[record.session] = record.workspace
                if main := main_folder(record.workspace):
                    self._batches[record.session].columns["repository"] = main

    def take(self) -> Piece:
        piece, self.piece = self.piece, Piece(self.piece.task, cursor=self.piece.cursor)
        for name in list(self._batches):
            piece.batches[name] = pack_batch(self._batches.pop(name), self._workspaces.get(name))
        return piece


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
    return max(CHECKPOINT_BYTES, sum(batch.content.size for batch in piece.batches.values()))


def _pieces(share: Share) -> Iterator[Piece | Failure]:
    for index, task in share:
        try:
            with trusting_start(task.is_trusted):
                yield from _read(index, task)
        except Exception as error:
            yield failure(index, task.found.path, error)


def _read(index: int, task: Task) -> Iterator[Piece]:
    (path, reader), collector = task.found, _Collector(Piece(index, cursor=task.cursor, first=True))
    fresh, empty, reached = task.cursor is None, True, False
    for record in reader.read_url(path) if isinstance(path, Url) else reader.read(path, task.cursor):
        # Ending a piece one record late lets the last checkpoint share one with the closing work.
        if reached:
            yield collector.take()
            reached = False
        if isinstance(record, Checkpoint):
            collector.piece.cursor, reached = record.cursor, True
        elif isinstance(record, Restart):
            collector.piece.restarted = fresh = True
        else:
            collector.add(record)
            empty = False
    piece = collector.take()
    if fresh and empty and (isinstance(path, Url) or not reader.is_expected_empty(path)):
        piece.problems.append(Problem(display_path(path), None, "holds no session that could be read"))
    if reader.tables and isinstance(path, Path) and (unread := sqlite.unread_tables(path, reader.tables)):
        message = f"{UNREAD_TABLE} the {'tables' if unread[1:] else 'table'} {', '.join(unread)}"
        piece.problems.append(Problem(display_path(path), None, message))
    piece.last = True
    yield piece
