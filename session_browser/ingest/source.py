"""Imports one file or server, committing at each of its reader's checkpoints."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from session_browser.domain.document import FORMAT
from session_browser.domain.records import Checkpoint, Problem, Restart, SessionData, SessionRecord
from session_browser.domain.urls import Url
from session_browser.ingest.discovery import Found, shown
from session_browser.readers.contract import CUT_SHORT
from session_browser.store import deleted, exports, mirror, sessions, sources
from session_browser.store.archive import Archive


@dataclass
class Tally:
    """Row ids of the sessions that an import has met."""

    seen: set[int] = field(default_factory=set)
    added: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    restored: set[str] = field(default_factory=set)  # public ids of deleted sessions asked for again

    def add(self, other: "Tally") -> None:
        self.seen |= other.seen
        self.added |= other.added
        self.changed |= other.changed
        self.problems += other.problems

    def forget(self, session_ids: set[int]) -> None:
        self.seen -= session_ids
        self.added -= session_ids
        self.changed -= session_ids


@dataclass
class _Keys:
    """The keys that a session has in its file, in order."""

    turns: dict[str, None] = field(default_factory=dict)
    messages: dict[str, None] = field(default_factory=dict)
    edits: dict[tuple[str, str], None] = field(default_factory=dict)

    def add(self, batch: mirror.Batch) -> None:
        self.turns |= dict.fromkeys(turn.key for turn in batch.turns if not turn.vanished)
        self.messages |= dict.fromkeys(batch.messages)
        self.edits |= dict.fromkeys(batch.edits)


class SourceImport:
    def __init__(self, archive: Archive, found: Found, known: sources.Known | None, tally: Tally) -> None:
        self._archive, self._known, self._tally = archive, known, tally
        self._path, self._reader = found
        self._agents: dict[str, str] = {}
        self._batches: dict[str, mirror.Batch] = defaultdict(mirror.Batch)
        self._problems: list[Problem] = []
        self._keys: dict[int, _Keys] = defaultdict(_Keys)
        self._outranked: set[int] = set()  # sessions that the archive knows better than this export does
        self._rereading = False
        self._commits = 0

    def steps(self, fingerprint: str) -> Iterator[None]:
        """Import, pausing after each commit. Stopping at a pause is safe: the next import goes on from it."""
        cursor = self._stored_cursor()
        self._rereading = cursor is None and self._known is not None
        fresh, empty, reached = cursor is None, True, False
        path, reader = self._path, self._reader
        for record in reader.read_url(path) if isinstance(path, Url) else reader.read(path, cursor):
            # Committing one record late lets the last checkpoint share a commit with the closing work.
            if reached:
                self._commit(None if self._rereading else cursor)
                reached = False
                yield
            if isinstance(record, Checkpoint):
                cursor, reached = record.cursor, True
            elif isinstance(record, Restart):
                self._rereading = fresh = True
            else:
                self._take(record)
                empty = False
        if fresh and empty and (isinstance(path, Url) or not reader.is_expected_empty(path)):
            self._problems.append(Problem(shown(self._path), None, "holds no session that could be read"))
        self._commit(cursor, fingerprint)

    def _stored_cursor(self) -> bytes | None:
        known = self._known
        if known is None or (known.agent, known.version) != (self._reader.agent, self._reader.version):
            return None
        with self._archive.reading():
            return sources.cursor(known.id)

    def _take(self, record: SessionData | Problem) -> None:
        if isinstance(record, Problem):
            self._problems.append(Problem(shown(record.path), record.line, record.message, record.session))
            return
        if isinstance(record, SessionRecord) and record.agent:
            self._agents[record.session] = record.agent
        self._batches[record.session].add(record)

    def _commit(self, cursor: bytes | None, fingerprint: str | None = None) -> None:
        """Records and cursor go in one transaction, so a kill at any point loses or repeats nothing."""
        reader, tally = self._reader, Tally(problems=self._problems)
        removed: set[int] = set()
        with self._archive.writing():
            file_id = sources.save(self._path, reader.agent, reader.version, fingerprint, cursor)
            for name, batch in self._batches.items():
                removed |= self._write(name, batch, file_id, tally)
            if deleted.held_by([file_id]):
                sources.forget_cursor(file_id)  # a reader's saved state can quote the transcript
            if self._rereading and not self._commits:
                sources.forget_problems(file_id)
            elif not self._commits:
                sources.forget_passing_problems(file_id, CUT_SHORT)
            sources.add_problems(file_id, self._problems)
            for session_id in sources.sessions_of(file_id) if self._rereading and fingerprint else ():
                if session_id in self._outranked:
                    continue
                keys = self._keys[session_id]
                if mirror.reconcile(session_id, file_id, [*keys.turns], [*keys.messages], [*keys.edits]):
                    tally.changed.add(session_id)
        self._tally.add(tally)  # only now, since a commit that failed stored nothing
        self._tally.forget(removed)
        self._batches.clear()
        self._problems.clear()
        self._commits += 1

    def _write(self, name: str, batch: mirror.Batch, file_id: int, tally: Tally) -> set[int]:
        """Gives the sessions that turned out to be subagents of a deleted one, and were removed again."""
        agent, exported = self._agents.get(name, self._reader.agent), self._reader.agent == FORMAT
        if exported and (original := exports.original_of(agent, name, batch)):
            tally.seen.add(original.id)
            sources.forget_fingerprint(file_id)  # it is worth reading again once that is deleted
            return set()
        restored = self._tally.restored
        parent = None if sessions.imported_uid(agent, name) in restored else batch.subagent_of
        if deleted.passes_over(agent, name, parent, file_id):
            return set() if restored else deleted.remove_orphans(agent, name, self._tally.added | tally.added)
        write = exports.write if exported else mirror.write
        session, added, changed = write(agent, name, batch, file_id)
        if exported and not exports.leads(session, batch, file_id):
            self._outranked.add(session.id)
        tally.seen.add(session.id)
        tally.added.update([session.id] * added)
        tally.changed.update([session.id] * changed)
        if self._rereading:
            self._keys[session.id].add(batch)
        return set()
