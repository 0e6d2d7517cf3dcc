"""Writes the pieces of one file or server into the archive."""

from collections import defaultdict
from dataclasses import dataclass, field

from session_browser.domain.export_schema import FORMAT
from session_browser.domain.records import Batch, Problem
from session_browser.ingest.batches import Piece
from session_browser.ingest.discovery import Found
from session_browser.readers.contract import CUT_SHORT
from session_browser.store import deletion, links, mirror, reimport, rewriting, sessions, sources, tombstones
from session_browser.store.models import Message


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


@dataclass
class _Keys:
    """The keys that a session has in its file, in order."""

    turns: dict[str, None] = field(default_factory=dict)
    messages: dict[str, None] = field(default_factory=dict)
    edits: dict[tuple[str, str], None] = field(default_factory=dict)

    def add(self, batch: Batch) -> None:
        self.turns |= dict.fromkeys(turn.key for turn in batch.turns if not turn.vanished)
        self.messages |= dict.fromkeys(batch.messages)
        self.edits |= dict.fromkeys(batch.edits)


class SourceImport:
    def __init__(self, found: Found, fingerprint: str, rereading: bool, tally: ImportCounts) -> None:
        self._path, self._reader = found
        self._fingerprint, self._rereading, self._tally = fingerprint, rereading, tally
        self._is_rewritten_log = False
        self._lost_words: dict[int, set[str]] = defaultdict(set)
        self._agents: dict[str, str] = {}
        self._keys: dict[int, _Keys] = defaultdict(_Keys)
        self._outranked: set[int] = set()  # sessions that the archive knows better than this export does

    def write(self, piece: Piece, tally: ImportCounts) -> None:
        """Call in a transaction. Records and cursor share it, so a kill loses or repeats nothing.

        `tally` is that of the transaction alone, since one that fails has stored nothing.
        """
        self._rereading |= piece.restarted
        self._is_rewritten_log |= piece.is_rewritten_log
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
        for session_id in sources.sessions_of(file_id) if reader.hides_forks and piece.last else ():
            links.link_unnamed_forks(session_id)
        for session_id in sources.sessions_of(file_id) if self._rereading and piece.last else ():
            if session_id in self._outranked:
                continue
            keys = self._keys[session_id]
            stale = mirror.stale_messages(
                session_id, file_id, keys.messages, keys.turns, is_log=self._is_rewritten_log
            )
            if mirror.reconcile(session_id, file_id, [*keys.turns], [*keys.messages], [*keys.edits]):
                tally.changed.add(session_id)
            self._remove(session_id, stale, tally)
        if piece.last:
            for session_id, words in self._lost_words.items():
                # Only a log is never rewritten by its agent, so only there does a lost word mean a secret.
                rewriting.erase_scrubbed(session_id, words if self._is_rewritten_log else ())
                tally.scrubbed = True

    def _remove(self, session_id: int, stale: list[Message], tally: ImportCounts) -> None:
        if stale:
            deletion.remove_from_import(sessions.by_id(session_id), [message.id for message in stale])
            self._lost_words.setdefault(session_id, set())
            tally.changed.add(session_id)

    def _write(self, name: str, batch: Batch, file_id: int, tally: ImportCounts) -> set[int]:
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
        write = reimport.write if exported else mirror.write
        session, added, changed = write(agent, name, batch, file_id)
        if exported and not reimport.is_authoritative(session, batch, file_id):
            self._outranked.add(session.id)
        tally.seen.add(session.id)
        tally.added.update([session.id] * added)
        tally.changed.update([session.id] * changed)
        if batch.lost_words:
            self._lost_words[session.id] |= batch.lost_words
        if self._rereading:
            self._keys[session.id].add(batch)
        return set()
