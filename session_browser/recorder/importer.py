"""Moves what the recorder saw into the archive, as ordinary edits.

A session's events are attributed anew whenever they or its transcript have changed, and only the difference
is written. So the two can arrive in any order, and an import that is cut off is finished by the next.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.errors import ArchiveError, Busy
from session_browser.domain.paths import display_path
from session_browser.domain.records import Problem
from session_browser.readers import registry
from session_browser.recorder import turn_matching
from session_browser.recorder.agents import AGENTS
from session_browser.recorder.attribution import Attributed, Attribution, may_write
from session_browser.recorder.compare import Comparer
from session_browser.recorder.forgetting import forget_deleted, uid_of
from session_browser.recorder.pruning import prune
from session_browser.recorder.spool import Event, Log, Spool
from session_browser.recorder.timeline import Timeline
from session_browser.store import bodies, recorded, sessions, tombstones
from session_browser.store.archive import Archive
from session_browser.store.models import Session
from session_browser.store.recorded import Call, EditRow, Placement

logger = logging.getLogger(__name__)

# What one commit takes, so that other writers are not kept waiting.
_SLICE_EDITS, _SLICE_BYTES = 200, 2 * 2**20
_Key = tuple[int, str, str]  # an edit's session, call and path


class Imported(NamedTuple):
    changed: set[int]  # row ids of sessions
    problems: list[Problem]


def import_recorded(archive: Archive, just_read: set[int], cancelled: Callable[[], bool]) -> Imported:
    """`just_read` are the sessions whose transcripts this import changed."""
    _restore_order(archive, just_read)
    result = Imported(set(), [])
    spool = Spool(archive.path)
    if not os.path.isdir(spool.folder):
        return result
    try:
        for log in spool.logs():
            if cancelled():
                return result
            _import_log(archive, spool, log, result)
        with archive.reading():
            uids = [uid_of(log) for log in spool.logs()]
            has_deleted = any(map(tombstones.is_deleted, uids))
        if has_deleted:  # its agent may still be at work
            forget_deleted(archive)
        prune(spool, lambda log: _is_imported(archive, log))
    except OSError as error:
        result.problems.append(Problem(display_path(spool.folder), None, f"cannot be used: {error.strerror}"))
    return result


def _restore_order(archive: Archive, session_ids: set[int]) -> None:
    """Reading a transcript puts edits in its own order."""
    with archive.reading():
        due = recorded.with_recorded_edits(session_ids)
    for session_id in due:
        with archive.writing():
            recorded.restore_order(session_id)


def _import_log(archive: Archive, spool: Spool, log: Log, result: Imported) -> None:
    try:
        with archive.reading():
            session = sessions.by_uid(uid_of(log))
            if session is None or _stamp(log, session) == recorded.progress(session)[0]:
                return
            work = _SessionImport(session, log, Comparer(spool.snapshots.objects))
        changed = work.write(archive)
    except (ArchiveError, Busy):
        raise
    except Exception as error:  # one bad log spares the rest
        logger.info("Importing %s failed", log.folder, exc_info=error)
        if os.path.isdir(log.folder):
            result.problems.append(
                Problem(display_path(log.folder), None, f"could not be imported ({error})")
            )
    else:
        result.changed.update(changed)


def _stamp(log: Log, session: Session) -> str:
    return f"{log.stamp()} {recorded.transcript_stamp(session)}"


def _is_imported(archive: Archive, log: Log) -> bool:
    with archive.reading():
        uid = uid_of(log)
        if (session := sessions.by_uid(uid)) is None:
            return tombstones.is_deleted(uid)  # or its snapshots would be kept for ever
        return recorded.progress(session) == (_stamp(log, session), True)


def _is_up_to_date(session: Session) -> bool:
    """Whether the archive has all that the session's transcript holds."""
    path, fingerprint = recorded.transcript(session)
    reader = registry.reader_of(session.agent)
    with suppress(OSError):
        return path is not None and reader is not None and reader.fingerprint(path) == fingerprint
    return fingerprint is not None


def _as_in_session(root: str, workspace: str | None) -> str:
    """The session's name for the recorded folder, which differs through a link or after a move."""
    if not workspace:
        return root
    nested = not all(
        map(paths.is_absolute, (paths.relative(root, workspace), paths.relative(workspace, root)))
    )
    moved = not nested and not os.path.isdir(workspace)
    return workspace if moved or os.path.realpath(root) == os.path.realpath(workspace) else root


def _in_order(events: list[Event]) -> list[Event]:
    """With times that rise, even if the clock was set back."""
    result: list[Event] = []
    for event in events:
        result.append(event._replace(time=max(event.time, result[-1].time + 1)) if result else event)
    return result


class _SessionImport:
    """Constructing it reads the archive and works out what to write."""

    def __init__(self, session: Session, log: Log, comparer: Comparer) -> None:
        self._session, self._comparer, self._agent = session, comparer, AGENTS.get(log.agent)
        self._stamps = log.stamp(), recorded.transcript_stamp(session)
        events = _in_order(log.events())
        self._recorded_root = next((event.root for event in events if event.root), "")
        self._root = _as_in_session(self._recorded_root, session.workspace)
        self._since = min((event.time for event in events if event.time), default=None)
        members = sessions.with_subagents(session.id)
        self._workspaces = {member: Session.get_by_id(member).workspace for member in members}
        self._uids = {member: sessions.uid_of(member) for member in members}
        self._rows = {(row.session_id, row.call, row.path): row for row in recorded.rows(members)}
        prompts, calls = recorded.conversation(session)
        self._calls = {call.key: call for call in calls}
        self._timeline = self._build_timeline(
            turn_matching.with_calls(events, calls, self._agent), prompts, calls
        )
        reported: dict[str, dict[str, EditRow]] = defaultdict(dict)
        for row in filter(lambda row: row.reported, self._rows.values()):
            reported[row.call][self._in_project(row.path, row.session_id)] = row
        reader = bodies.BodyReader()

        def load(row: EditRow) -> Change:
            return reader.change(row.chunk_id, row.start, row.size)

        self._attribution = Attribution(session.id, self._timeline, comparer, self._calls, reported, load)
        self._wanted = {self._key(edit): edit for edit in map(self._rebased, self._attribution.edits())}

    def _build_timeline(
        self, events: list[Event], prompts: list[recorded.Prompt], calls: list[Call]
    ) -> Timeline:
        found = turn_matching.cut(events)
        own = {call.key: call.turn_id for call in calls if call.session_id == self._session.id}
        turn_matching.find_turns(found, prompts, own, _is_up_to_date(self._session))
        timeline = Timeline(events, turn_matching.joined(found))
        by_turn = defaultdict(list)
        for call in calls:
            by_turn[call.counts_in].append(call)
        for turn_id, members in by_turn.items():
            timeline.place_unseen(turn_id, members, prompts)
        return timeline

    def _in_project(self, path: str, session_id: int) -> str:
        """A transcript's path as the snapshots spell it."""
        inside = paths.relative(paths.absolute(path, self._workspaces[session_id]), self._root)
        return paths.relative(inside, self._recorded_root)

    def _rebased(self, edit: Attributed) -> Attributed:
        def moved(path: str) -> str:
            return paths.relative(paths.absolute(path, self._root), self._workspaces[edit.owner.session_id])

        original = edit.delta.original_path
        edit.delta = edit.delta._replace(
            path=moved(edit.delta.path), original_path=original and moved(original)
        )
        return edit

    @staticmethod
    def _key(edit: Attributed) -> _Key:
        return edit.owner.session_id, edit.owner.call, edit.delta.path

    def write(self, archive: Archive) -> set[int]:
        """Gives the sessions that changed."""
        changed: set[int] = set()
        for batch in self._batches():
            with archive.writing():
                if self._lost_a_member():
                    return changed
                recorded.put(batch)
        with archive.writing():
            if self._lost_a_member():
                return changed
            if recorded.transcript_stamp(self._session) != self._stamps[1]:
                return changed  # another import has read on, and will attribute the events again
            changed |= {key[0] for key, place in self._placements() if not self._is_stored(key, place)}
            changed |= self._remove_outdated()
            recorded.rerank(
                (place.rank, row.id)
                for key, place in self._placements()
                if (row := self._rows.get(key)) and row.recorded != place.rank
            )
            changed |= {member for member, keys in self._watched().items() if recorded.watch(member, keys)}
            if recorded.set_ends(self._ends()):
                changed.add(self._session.id)
            # An import that was cut off may have written to any of them.
            for member in changed.union(recorded.with_recorded_edits(self._workspaces)):
                recorded.restore_order(member)
                sessions.refresh_totals(member)
            # Taken again, since marking a command as watched changes its message.
            stamp = f"{self._stamps[0]} {recorded.transcript_stamp(self._session)}"
            recorded.save_progress(self._session, stamp, not self._attribution.waiting)
        return changed

    def _lost_a_member(self) -> bool:
        """Whether the session or a subagent was deleted since the events were attributed."""
        return any(sessions.uid_of(member) != uid for member, uid in self._uids.items())

    def _placements(self) -> Iterator[tuple[_Key, Placement]]:
        for rank, (key, edit) in enumerate(self._wanted.items()):
            digest = bodies.digest(repr((edit.owner, edit.delta, edit.time)).encode())
            yield key, Placement(*edit.owner[:3], edit.time, rank, digest)

    def _is_stored(self, key: _Key, place: Placement) -> bool:
        return key in self._rows and self._rows[key].digest == place.digest

    def _batches(self) -> Iterator[list[tuple[Placement, Change]]]:
        batch, size = [], 0
        for key, place in self._placements():
            if not self._is_stored(key, place):
                edit = self._wanted[key]
                change = self._comparer.change(edit.delta, edit.doubts)
                batch.append((place, change))
                size += len(change.before.data) + len(change.after.data)
            if len(batch) >= _SLICE_EDITS or size >= _SLICE_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _remove_outdated(self) -> set[int]:
        """The transcript's edits that recorded ones cover, and recorded ones that now have a better owner."""
        successors: dict[tuple[object, str], _Key] = {}
        for key, edit in self._wanted.items():
            for path in filter(None, (edit.delta.path, edit.delta.original_path)):
                successors[edit.owner.call, path] = successors[edit.owner.turn_id, path] = key
        changed = set()
        for key, row in self._rows.items():
            # Older ones came from events that have been pruned.
            from_events = not row.reported and self._since is not None and (row.time or 0) >= self._since
            if key not in self._wanted and (from_events or row in self._attribution.covered):
                recorded.remove(
                    row, successors.get((row.call, row.path)) or successors.get((row.turn_id, row.path))
                )
                changed.add(row.session_id)
        return changed

    def _watched(self) -> dict[int, list[str]]:
        events = self._timeline.events
        ran = [(self._calls.get(w.key), w.first, w.last) for w in self._timeline.spans.values()]
        for interval in self._timeline.intervals:
            ran += [(call, interval.first, interval.last) for call in interval.unseen if call.tool.finished]
        found = defaultdict(list)
        for call, first, last in ran:
            if call and may_write(call) and events[first].complete and events[last].complete:
                lasting = events[last].call == call.key and events[last].lasting
                if not lasting and not self._may_go_on(call):
                    found[call.session_id].append(call.key)
        return found

    def _may_go_on(self, call: Call) -> bool:
        if self._agent is None:
            return False
        unseen_end = self._agent.ends_are_late and self._timeline.is_open(call.key)
        return unseen_end or self._agent.outlasts(call.tool.arguments)

    def _ends(self) -> dict[int, bool]:
        ends: dict[int, bool] = {}
        for period in self._timeline.periods:
            if period.turn_id is not None:
                ends[period.turn_id] = ends.get(period.turn_id, True) and period.stopped
        return ends
