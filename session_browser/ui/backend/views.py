"""Fully loaded answers for the window, so that painting never has to query."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import takewhile
from typing import Any, NamedTuple

from session_browser.api import records
from session_browser.api.metadata import metadata_of, todos_of
from session_browser.api.qa import entry_of
from session_browser.api.records import session_record
from session_browser.api.sessions import status_of
from session_browser.api.summaries import summary_of
from session_browser.diff import notices
from session_browser.diff.lines import count_lines
from session_browser.diff.net import NetChange, hunks_of, net_changes
from session_browser.domain.annotations import Fact, Todo, TraceStep
from session_browser.domain.changes import Change, Hunk
from session_browser.domain.errors import NotFound
from session_browser.domain.messages import SPOKEN, MessageKind, Text
from session_browser.domain.paths import is_absolute, relative, tree_order
from session_browser.domain.text import listing
from session_browser.git.repository import Repository
from session_browser.history import entries as history_entries
from session_browser.history.shown import shown_changes
from session_browser.history.status import Fate, Fates, Status
from session_browser.ingest import checks
from session_browser.markup.code import lexer_for_path, lexer_named
from session_browser.readers import registry
from session_browser.revert import warnings
from session_browser.revert.plan import with_other_names
from session_browser.review.findings import Glance, glance
from session_browser.store import (
    edits,
    facts,
    growing,
    journal,
    labels,
    messages,
    review,
    sessions,
    turn_summaries,
)
from session_browser.store.edits import EditInfo
from session_browser.store.growing import Rows
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Operation, Session, Turn
from session_browser.store.packing import Uncertainty
from session_browser.store.turn_summaries import TurnSummary
from session_browser.usage.totals import SessionUsage

SHOWN_STEPS = 100
_FENCE = re.compile(r"```([\w+#-]+)")


def first_hunks(files: Sequence[tuple[str, int]], edits: Sequence[Change]) -> list[int]:
    """For each path and count of hunks in a net diff, the number of its first.

    A path also selects its former and later names, and a folder of that name. Where these are other files
    of the same diff, their hunks count too.
    """
    renames = [edit for edit in edits if edit.original_path]
    moved = {name for edit in renames for name in (edit.path, edit.old_path)}
    within: dict[str, set[str]] = defaultdict(set)
    for name in moved | {edit.path for edit in edits}:
        folder = name
        while folder:
            within[folder].add(name)
            folder = folder.rpartition("/")[0]
    seen: dict[str, int] = defaultdict(int)
    firsts = []
    for path, hunks in files:
        names = with_other_names(within[path], renames) if within[path] & moved else within[path]
        firsts.append(1 + sum(seen[name] for name in names))
        seen[path] += hunks
    return firsts


@dataclass
class Inspection:
    record: records.Session
    status: records.Status
    summary: records.Summary | None
    todos: list[Todo]
    metadata: dict[str, str]
    graph_context: str | None
    steps: list[TraceStep]  # one more than is shown, where there are more
    entry: records.QaEntry | None


def inspect(session: Session, turn_key: str | None) -> Inspection:
    turn = messages.turn_by_key(session, turn_key or "")
    return Inspection(
        session_record(session),
        status_of(session),
        summary_of(session),
        todos_of(session),
        metadata_of(session),
        facts.get(session.id, Fact.GRAPH_CONTEXT),
        list(facts.trace_steps(session.id, SHOWN_STEPS + 1).values()),
        entry_of(session, turn) if turn else None,
    )


@dataclass
class SessionView:
    session: Session
    parent: Session | None
    children: dict[str, Session]  # by the agent's own id
    stored_turns: Rows[Turn]
    stored_entries: Rows[Entry]
    summaries: dict[int, TurnSummary]  # by turn id
    entries: list[Entry]
    edits_by_call: dict[str, list[EditInfo]]
    edits_by_maker: dict[tuple[int, int], list[EditInfo]]  # by turn id and subagent
    status: records.Status
    turn_facts: dict[int, dict[str, Any]]  # feedback and what the answer used, by turn id
    summary: records.Summary | None  # unless the timeline shows it already, as a compaction
    summary_after: int | None  # the id of the message that it follows, if it has a boundary
    review: review.Review
    commands: dict[int, int]  # by turn id: those whose changes are no stored edits
    reverts: list[int]  # in force
    notices: list[str]  # on what could not be read
    first_new: int | None = None  # the id of the first message that had not been shown when it was opened
    usage: SessionUsage | None = None  # filled in once the session is on show

    @property
    def turns(self) -> list[Turn]:
        return self.stored_turns.items

    @cached_property
    def paths(self) -> set[str]:
        return {edit.path for summary in self.summaries.values() for edit in summary.edits}

    def find_file(self, name: str) -> str | None:
        """The file that a reply means: one that the session changed, or any that it gives with its folder."""
        name = relative(name, self.session.workspace)
        changed = [path for path in self.paths if f"/{path}".endswith(f"/{name}")]
        return changed[0] if len(changed) == 1 else name if "/" in name and not is_absolute(name) else None


def listed(uids: Collection[str] | None) -> list[Session]:
    found = sessions.listing(everything=True) if uids is None else sessions.by_uids(uids)
    for agent in {session.agent for session in found}:
        registry.reader_of(agent)  # it has the agent's name, and is loaded here, off the window's thread
    return labels.attach(found)


def session_view(name: str) -> SessionView:
    return _view(sessions.resolve(name), None)


def refreshed(earlier: SessionView) -> SessionView:
    if (session := sessions.by_uid(earlier.session.uid)) is None:
        raise NotFound("That session has been deleted.")
    view = _view(session, earlier if session.id == earlier.session.id else None)
    view.first_new = earlier.first_new
    return view


def _view(session: Session, earlier: SessionView | None) -> SessionView:
    by_turn = turn_summaries.by_turn(session)
    progress = review.of(session.id, by_turn)
    labels.attach([session], {session.id: progress})
    by_call: dict[str, list[EditInfo]] = defaultdict(list)
    by_maker: dict[tuple[int, int], list[EditInfo]] = defaultdict(list)
    for edit in (edit for summary in by_turn.values() for edit in summary.edits):
        if edit.session_id == session.id:
            by_call[edit.call].append(edit)
        else:
            by_maker[edit.turn_id, edit.session_id].append(edit)
    stored = growing.read("message", session, messages.outline, earlier.stored_entries if earlier else None)
    entries, summary, after = _shown_entries(session, stored.items)
    unrecorded = Uncertainty.UNRECORDED_COMMAND.value
    return SessionView(
        session,
        sessions.by_uid(sessions.uid_of(session.parent_id) or ""),
        {child.source_id: child for child in sessions.children(session)},
        growing.read("turn", session, messages.turns_after, earlier.stored_turns if earlier else None),
        stored,
        by_turn,
        entries,
        dict(by_call),
        dict(by_maker),
        status_of(session),
        facts.by_turn(session.id, (Fact.SCORE, Fact.FEEDBACK_TEXT, Fact.CONTEXT, Fact.GRAPH_ELEMENTS)),
        summary,
        after,
        progress,
        Counter([entry.turn_id or 0 for entry in stored.items if entry.uncertain == unrecorded]),
        journal.reverts_in_force(session.uid, ()),
        checks.notices(session),
        None if earlier or not session.unread else _first_new(session, entries),
    )


def _first_new(session: Session, entries: list[Entry]) -> int | None:
    seen = next((at for at, entry in enumerate(entries) if entry.id == session.seen), None)
    return entries[seen + 1].id if seen is not None and entries[seen + 1 :] else None


def _shown_entries(
    session: Session, entries: list[Entry]
) -> tuple[list[Entry], records.Summary | None, int | None]:
    """The timeline's messages, without results that their calls show already, and the summary's place."""
    summary, after = summary_of(session), None
    hidden = MessageKind.RESULT.value
    if summary is not None and (boundary := messages.by_key(session, summary.boundary or "")):
        at = next(index for index, entry in enumerate(entries) if entry.id == boundary.id)
        after = next((entry.id for entry in reversed(entries[: at + 1]) if entry.kind != hidden), None)
        beside = takewhile(lambda entry: entry.kind not in SPOKEN, entries[at + 1 :])
        summary = None if any(entry.kind == MessageKind.SUMMARY for entry in beside) else summary
    return [entry for entry in entries if entry.kind != hidden], summary, after


def message_page(ids: Collection[int]) -> list[Message]:
    loaded = messages.by_ids(ids)
    import_module("markdown_it")  # as the lexers below
    for part in (part for message in loaded for part in message.parts if isinstance(part, Text)):
        for language in _FENCE.findall(part.text)[:20]:
            lexer_named(language)  # loaded here, off the window's thread
    return loaded


class HunkLabel(NamedTuple):
    """What a hunk's bar says of its authors or its fate."""

    text: str
    tone: str = "muted"
    turn: tuple[str, int] | None = None  # that a click opens


@dataclass
class FileDiff:
    change: Change
    hunks: list[Hunk]
    notes: list[str]
    added: int
    removed: int
    first_hunk: int  # its number within the diff of this path alone
    reverted: dict[int, int] = field(default_factory=dict)  # by hunk: the revert that took it back
    made_of: Sequence[history_entries.Entry] = ()  # that it is the net change of
    labels: dict[int, list[HunkLabel]] = field(default_factory=dict)  # by hunk; filled in once it is on show


@dataclass
class DiffView:
    files: list[FileDiff] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what it leaves out
    edits: int = 0


def file_diffs(nets: Iterable[NetChange]) -> list[FileDiff]:
    files = []
    for net in nets:
        change, hunks = net.change, hunks_of(net.change)
        notes = notices.remarks(net) + ([] if hunks else [notices.instead_of_hunks(change)])
        files.append(FileDiff(change, hunks, notes, *count_lines(hunks), 1))
        lexer_for_path(change.path)  # loaded here, off the window's thread
    return files


def separate_diffs(changes: Iterable[Change]) -> list[FileDiff]:
    return file_diffs(NetChange(change, []) for change in changes)


def net_diff(
    session: Session, turn_ids: Collection[int] | None, without: Collection[review.TurnFile] = ()
) -> DiffView:
    """Of some turns, or with None of the whole session."""
    shown = shown_changes(session, turn_ids)
    entries = [entry for entry in shown.entries if (entry.turn_id, entry.change.path) not in without]
    changes = [entry.shown for entry in entries]
    files = file_diffs(nets := net_changes(changes))
    for file, net in zip(files, nets, strict=True):
        file.made_of = [entries[index] for index in net.members]
    firsts = first_hunks([(file.change.path, len(file.hunks)) for file in files], changes)
    for file, first in zip(files, firsts, strict=True):
        file.first_hunk = first
    if turn_ids is not None:
        _note_reverted(files, [edit_id for entry in entries for edit_id in entry.edit_ids])
    files.sort(key=lambda file: tree_order(file.change.path))
    return DiffView(files, shown.notes + warnings.about_commands(shown.history.unrecorded), len(changes))


def _note_reverted(files: list[FileDiff], edit_ids: list[int]) -> None:
    def changed(hunks: Iterable[Hunk], marker: bytes) -> set[bytes]:
        return {line[1:].strip() for hunk in hunks for line in hunk.lines if line[:1] == marker} - {b""}

    for operation in sorted({mark.operation_id for mark in journal.marks(edit_ids)}):
        written = {each.path: each for each in journal.files(operation)}
        for file in (file for file in files if file.change.path in written):
            back = hunks_of(written[file.change.path].as_change())
            gone, restored = changed(back, b"-"), changed(back, b"+")
            for number, hunk in enumerate(file.hunks):
                added, removed = changed([hunk], b"+"), changed([hunk], b"-")
                if (added or removed) and added - removed <= gone and removed - added <= restored:
                    file.reverted[number] = operation


def net_counts(session: Session, turn_ids: Collection[int] | None) -> tuple[int, int]:
    """The lines added and removed, as the diff has them."""
    nets = net_changes(shown_changes(session, turn_ids).changes)
    return count_lines([hunk for net in nets for hunk in hunks_of(net.change)])


class TurnFigures(NamedTuple):
    glance: Glance
    files: int
    added: int
    removed: int
    fate: Fate


def label_fates(session: Session, files: Sequence[FileDiff]) -> Fate:
    """Gives the fate of them all."""
    found = []
    with closing(Fates(session, names=[file.change.path for file in files])) as fates:
        for file in (file for file in files if file.made_of):
            found += (own := fates.of_change(file.change, file.made_of))
            file.labels.update(
                {
                    at: [fate_label(fate)]
                    for at, fate in enumerate(own)
                    if fate.status not in (None, Status.REVERTED)
                }
            )
    return Fate.of(found)


def fate_label(fate: Fate) -> HunkLabel:
    if Status.LOST in fate.parts or fate.status is Status.LOST:
        return HunkLabel("Lost" if fate.status is Status.LOST else "Partly lost", "removed")
    if fate.commits:
        partly = Status.UNCOMMITTED in fate.parts
        return HunkLabel(
            f"{'Partly committed' if partly else 'Committed'} "
            f"{listing([each[:7] for each in fate.commits], 2)}",
            "added",
        )
    if fate.status is Status.REPLACED and (by := fate.replaced_by):
        return HunkLabel(f"Replaced by turn {by.turn.number}", "accent", (by.session.uid, by.turn.number))
    return HunkLabel("Uncommitted" if Status.UNCOMMITTED in fate.parts else (fate.status or "").capitalize())


def turn_figures(view: SessionView, turn_id: int) -> TurnFigures:
    made = view.summaries[turn_id].edits
    files = net_diff(view.session, [turn_id]).files if made or view.commands.get(turn_id) else []
    counts = sum(file.added for file in files), sum(file.removed for file in files)
    return TurnFigures(
        glance(view.session, turn_id, made),
        len({file.change.path for file in files}),
        *counts,
        label_fates(view.session, files),
    )


def call_behind(made: Sequence[EditInfo], line: bytes | None) -> tuple[str, int] | None:
    """The session and the message of the last of these edits that has this line of a diff."""

    def has_line(edit: EditInfo) -> bool:
        hunks = hunks_of(edits.changes([edit])[0])
        return line is None or any(
            each[:1] == line[:1] and each[1:].split() == line[1:].split() for h in hunks for each in h.lines
        )

    if (edit := next(filter(has_line, reversed(made)), made[-1] if made else None)) is None:
        return None
    session = sessions.by_id(edit.session_id)
    return (session.uid, message.id) if (message := messages.by_key(session, edit.call)) else None


def commit_diff(session: Session, name: str) -> list[FileDiff]:
    git = Repository.find(session.folder) if session.folder else None
    if git is None or (commit := git.commit(name)) is None:
        raise NotFound(f"The commit {name} is not in this project’s repository.")
    return separate_diffs(git.changes_of(commit))


class HistoryEntry(NamedTuple):
    operation: Operation
    files: int
    session: Session | None


def history() -> list[HistoryEntry]:
    operations = journal.history()
    known = {each.uid: each for each in sessions.by_uids({op.session_uid or "" for op in operations})}
    return [HistoryEntry(op, len(journal.paths(op.id)), known.get(op.session_uid or "")) for op in operations]


def operation_diff(operation_id: int) -> list[FileDiff]:
    return separate_diffs(file.as_change() for file in journal.files(operation_id))


def edit_diff(edit: EditInfo) -> DiffView:
    return DiffView(separate_diffs(edits.changes([edit])), edits=1)
