"""Writes the pieces of one file or server into the archive."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from session_browser.domain.export_schema import FORMAT
from session_browser.domain.records import Problem
from session_browser.hosts.host import machine_of
from session_browser.ingest.batches import Piece
from session_browser.ingest.discovery import Found
from session_browser.readers.contract import CUT_SHORT
from session_browser.store import (
    deletion,
    links,
    mirror,
    reimport,
    rereading,
    rewriting,
    sessions,
    sources,
    tombstones,
)
from session_browser.store.models import Session
from session_browser.store.packing import PackedBatch
from session_browser.store.rereading import Keys


@dataclass
class ImportCounts:
    """Row ids of the sessions that an import has met."""

    seen: set[int] = field(default_factory=set)
    added: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    restored: set[str] = field(default_factory=set)  # public ids of deleted sessions asked for again
    forgotten: set[int] = field(default_factory=set)  # stored, and removed again
    scrubbed: bool = False  # text has left a transcript, and so has to leave the archive's bytes

    def add(self, other: "ImportCounts") -> None:
        self.seen |= other.seen
        self.added |= other.added
        self.changed |= other.changed
        self.problems += other.problems
        self.scrubbed |= other.scrubbed
        self.forget(other.forgotten)

    def forget(self, session_ids: set[int]) -> None:
        self.forgotten |= session_ids
        self.seen -= session_ids
        self.added -= session_ids
        self.changed -= session_ids


class SourceImport:
    def __init__(
        self, found: Found, fingerprint: str, tally: ImportCounts, *, was_read: bool, is_upgrade: bool
    ) -> None:
        """`is_upgrade` says that an earlier version of its reader has read it."""
        self._path, self._reader = found
        self._fingerprint, self._rereading, self._tally = fingerprint, was_read, tally
        self._is_upgrade, self._restarted = is_upgrade, False
        self._is_log = isinstance(self._path, Path) and self._reader.is_log(self._path)
        self._machine = machine_of(str(self._path))
        self._lost_words: dict[int, set[str]] = defaultdict(set)
        self._agents: dict[str, str] = {}
        self._keys: dict[str, Keys] = defaultdict(Keys)
        self._outranked: set[int] = set()  # sessions that the archive knows better than this export does

    def write(self, piece: Piece, tally: ImportCounts) -> None:
        """Call in a transaction. Records and cursor share it, so a kill loses or repeats nothing.

        `tally` is that of the transaction alone, since one that fails has stored nothing.
        """
        self._rereading |= piece.restarted
        self._restarted |= piece.restarted
        self._agents |= piece.agents
        reader, fingerprint = self._reader, self._fingerprint if piece.last else None
        cursor = None if self._rereading and not piece.last else piece.cursor
        file_id = sources.save(self._path, reader.agent, reader.version, fingerprint, cursor)
        for name, batch in piece.batches.items():
            tally.forget(self._write(name, batch, file_id, tally))
        if tombstones.in_sources([file_id]):
            sources.forget_cursor(file_id)  # a reader's saved state can quote the transcript
        if piece.first and self._rereading:
            sources.forget_problems(file_id)
        elif piece.first:
            sources.forget_temporary_problems(file_id, CUT_SHORT)
        sources.add_problems(file_id, piece.problems)
        tally.problems += piece.problems
        if piece.last:
            self._finish(file_id, tally)

    def _finish(self, file_id: int, tally: ImportCounts) -> None:
        held = sources.sessions_of(file_id)
        for session in map(sessions.by_id, held) if self._rereading else ():
            if session.id not in self._outranked:
                self._reconcile(session, file_id, tally)
        for session_id in tally.changed.union(self._tally.changed).intersection(held):
            if sources.count_of(session_id) > 1:
                mirror.order_parts(session_id)
            if self._reader.hides_forks:
                links.link_unnamed_forks(session_id)
        for session_id, words in () if self._is_upgrade else self._lost_words.items():
            # Only a log is never rewritten by its agent, so only there does a lost word mean a secret.
            rewriting.erase_scrubbed(session_id, words if self._is_log and self._restarted else ())
            tally.scrubbed = True

    def _reconcile(self, session: Session, file_id: int, tally: ImportCounts) -> None:
        keys = self._keys[session.uid]
        if rereading.remove_stale(session, file_id, keys, is_log=self._is_log, is_upgrade=self._is_upgrade):
            self._lost_words.setdefault(session.id, set())
            tally.changed.add(session.id)
        if self._is_upgrade and self._is_log and rereading.forget_false_copies(session, file_id, keys):
            tally.changed.add(session.id)
        if rereading.reconcile(session.id, file_id, keys):
            tally.changed.add(session.id)

    def _write(self, name: str, batch: PackedBatch, file_id: int, tally: ImportCounts) -> set[int]:
        """Gives the sessions that turned out to be subagents of a deleted one, and were removed again."""
        agent, exported = self._agents.get(name, self._reader.agent), self._reader.agent == FORMAT
        if exported and (original := reimport.original_of(agent, name, batch)):
            tally.seen.add(original.id)
            sources.forget_fingerprint(file_id)  # it is worth reading again once that is deleted
            return set()
        restored = self._tally.restored
        parent = None if sessions.imported_uid(agent, name) in restored else batch.subagent_of
        if tombstones.should_skip(agent, name, parent, file_id):
            return (
                set() if restored else deletion.remove_orphans(agent, name, self._tally.added | tally.added)
            )
        if self._rereading:
            stored = sessions.by_uid(uid := sessions.imported_uid(agent, name))
            self._keys[uid].add(
                batch, batch.columns.get("workspace") or (stored.workspace if stored else None)
            )
            if stored and self._is_log:
                rereading.carry_over(stored, file_id, batch, self._keys[uid])
        write = reimport.write if exported else partial(mirror.write, is_news=not self._is_upgrade)
        session, added, changed = write(agent, name, batch, file_id)
        if exported and not reimport.is_authoritative(session, batch, file_id):
            self._outranked.add(session.id)
        # A session that this machine has too counts as its own.
        if not exported and (added or not self._machine) and session.machine != self._machine:
            Session.set_by_id(session.id, {Session.machine: self._machine})
        tally.seen.add(session.id)
        tally.added.update([session.id] * added)
        tally.changed.update([session.id] * changed)
        if batch.lost_words:
            self._lost_words[session.id] |= batch.lost_words
        return set()
