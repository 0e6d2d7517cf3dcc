"""What the Markdown and HTML exports say, apart from how each lays it out. All text is printable."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from session_browser.diff import notices
from session_browser.diff.lines import count_lines
from session_browser.diff.net import NetChange, hunks_of, net_changes
from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Hunk, Kind
from session_browser.domain.messages import (
    Attachment,
    MessageKind,
    Reasoning,
    Text,
    ToolCall,
    arguments_text,
    json_text,
)
from session_browser.domain.text import count, moment, one_line, printable, visible
from session_browser.export.job import Detail, Job
from session_browser.export.masking.mask import Mask
from session_browser.readers import registry
from session_browser.store import edits, facts, messages, review, sessions, turn_summaries
from session_browser.store.models import Message, Session, Turn
from session_browser.store.turn_summaries import Reverted

_LABELS: dict[str, str] = {MessageKind.SUMMARY: "Summary", MessageKind.UNRECOGNISED: "Unrecognised record"}
UNKNOWN = "unknown"
_REVERTED = {Reverted.WHOLLY: "reverted", Reverted.PARTLY: "partly reverted"}
_KINDS = {Kind.CREATE: "created", Kind.EDIT: "edited", Kind.DELETE: "deleted", Kind.RENAME: "renamed"}


class Prompt(NamedTuple):
    """Shown letter for letter."""

    text: str


class Reply(NamedTuple):
    """Markdown, as is Thinking."""

    text: str


class Thinking(NamedTuple):
    text: str


class Note(NamedTuple):
    """One line in our own words."""

    text: str


class Collapsed(NamedTuple):
    label: str
    detail: str
    sections: list[tuple[str, str]]  # a caption, which may be empty, and literal text
    status: str = ""


Block = Prompt | Reply | Thinking | Note | Collapsed


def flat(text: str) -> str:
    return " ".join(printable(text).split())


def blocks_of(message: Message) -> Iterator[Block]:
    for part in message.parts:
        match part:
            case ToolCall():
                yield _call(part)
            case Attachment():
                yield _attachment(part)
            case Reasoning(text) if text.strip():
                yield Thinking(printable(text))
            case Text(text) if text.strip():
                yield _text(message, printable(text))


def feedback_blocks(score: int | None, comment: str | None) -> Iterator[Block]:
    if score is not None:
        yield Note(f"Score: {score} of 5")
    if comment and comment.strip():
        yield Note(f"Comment: {flat(comment)}")


def _text(message: Message, text: str) -> Block:
    spoken = message.kind in (MessageKind.TEXT, MessageKind.TOOL)  # words can come with a call
    if message.kind == MessageKind.PROMPT or (spoken and message.role == "user"):
        return Prompt(text)
    if message.kind == MessageKind.THINKING:
        return Thinking(text)
    if spoken and message.role == "assistant":
        return Reply(text)
    return Collapsed(_LABELS.get(message.kind, "Notice"), one_line(text), [("", text)])


def _call(call: ToolCall) -> Collapsed:
    texts = {"Input": arguments_text(call.arguments), "Output": json_text(call.result), "Error": call.error}
    sections = [(caption, printable(text)) for caption, text in texts.items() if text]
    status = "failed" if call.failed else "" if call.finished else "no result recorded"
    return Collapsed(flat(call.name), flat(call.summary), sections, status)


def attachment_text(part: Attachment) -> str:
    block = _attachment(part)
    return block.text if isinstance(block, Note) else json_text(part.data)


def _attachment(part: Attachment) -> Note | Collapsed:
    name = flat(", ".join(filter(None, (part.name, part.media_type)))) or "unnamed"
    text = json_text(part.data)
    if not text:
        return Note(f"Attachment ({name}): its content was not recorded.")
    if isinstance(part.data, str) and part.media_type and not part.media_type.startswith("text/"):
        return Note(f"Attachment ({name}): {count(len(text), 'character')} left out. The JSON export has it.")
    return Collapsed("Attachment", name, [("", printable(text))])


class Heading(NamedTuple):
    number: int
    title: str
    time: str | None
    marks: list[str]
    files: int


class FileDiff(NamedTuple):
    path: str
    name: str  # for a rename, both paths
    verb: str
    hunks: list[Hunk]
    added: int
    removed: int
    notes: list[str]


class TurnSection(NamedTuple):
    heading: Heading
    blocks: list[Block]
    files: list[FileDiff]


class Document:
    """Use it within one read transaction. It holds the content of one turn at a time."""

    def __init__(self, job: Job) -> None:
        self._job, self._mask = job, job.mask
        self._session = session = job.session
        self._summaries = turn_summaries.by_turn(session)
        self._subagents = self._subagents_by_turn()
        self._feedback = facts.by_turn(session.id, (Fact.SCORE, Fact.FEEDBACK_TEXT))

    @cached_property
    def title(self) -> str:
        return flat(self._job.title(self._session))

    def facts(self) -> list[tuple[str, str]]:
        session, mask = self._session, self._mask
        known = [
            ("Agent", mask.text(registry.label(session.agent, session.agent_type))),
            ("Model", mask.value(session.model)),
            ("Started", _when(session.created_at)),
            ("Last active", _when(session.updated_at)),
            ("Workspace", mask.value(session.workspace)),
            ("Session", session.own_id),
            ("Branch", mask.value(session.branch)),
            ("Commit", session.head),
            *self._tokens(),
        ]
        if session.parent_source_id:
            known.append(("Subagent of" if session.is_subagent else "Forked from", session.parent_source_id))
        return [(name, flat(mask.identifier(value or UNKNOWN))) for name, value in known]

    def headings(self) -> list[Heading]:
        quiet = self._mask.without_findings()  # each comes again with its chapter
        return [self._heading(turn, quiet) for turn in self._job.turns(self._session)]

    def preamble(self) -> list[Block]:
        return self._blocks(None)

    def sections(self) -> Iterator[TurnSection]:
        for turn in self._job.walk(self._session):
            summary, blocks, files = self._summaries[turn.id], self._blocks(turn.id), []
            if summary.edits and Detail.DIFFS in self._job.choices.without:
                blocks.append(Note(f"Left out here: the changes to {count(summary.files, 'file')}."))
            elif summary.edits:
                nets = net_changes(edits.changes(summary.edits, self._job.bodies))
                if not (files := [file_diff(net, self._mask) for net in nets]):
                    blocks.append(Note("This turn's edits cancel out: every file ended as it began."))
            feedback = self._mask.value(self._feedback.get(turn.id, {}))
            blocks += feedback_blocks(feedback.get(Fact.SCORE), feedback.get(Fact.FEEDBACK_TEXT))
            blocks += self._comments(turn.id)
            yield TurnSection(self._heading(turn, self._mask), blocks, files)

    def _comments(self, turn_id: int) -> Iterator[Block]:
        for comment in review.comments_of(self._session.id, turn_id):
            place = comment.path + f", line {comment.anchor.line}" * bool(comment.anchor.line)
            said = f"Review of {place}{' (resolved)' * comment.resolved}: {comment.text}"
            for text in (said, *(f"Reply: {reply}" for reply in comment.replies)):
                yield Note(flat(self._mask.text(text)))

    def _heading(self, turn: Turn, mask: Mask) -> Heading:
        summary = self._summaries[turn.id]
        marks = [
            _REVERTED.get(summary.reverted),
            "abandoned" if turn.abandoned else None,
            "copied from an earlier session" if turn.copied else None,
            "no longer in the agent's file" if turn.vanished else None,
        ]
        title = flat(mask.title(turn.title or ""))
        return Heading(turn.number, title, _when(turn.time), [mark for mark in marks if mark], summary.files)

    def _blocks(self, turn_id: int | None) -> list[Block]:
        found, omitted = self._job.conversation(self._session, turn_id)
        blocks = [block for message in found for block in blocks_of(message)]
        blocks += [Note(omitted)] * bool(omitted)
        for child in self._subagents[turn_id]:
            left_out = f"A subagent's conversation ({count(child.messages, 'message')}) is left out here."
            blocks.append(Note(f"{left_out} It can be exported as session {child.uid}."))
        return blocks

    def _subagents_by_turn(self) -> dict[int | None, list[Session]]:
        found: dict[int | None, list[Session]] = defaultdict(list)
        for child in map(Session.get_by_id, sessions.subagents(self._session.id)):
            for turn_id in {turn.parent_turn_id for turn in messages.turns(child)}:
                found[turn_id].append(child)
        return found

    def _tokens(self) -> list[tuple[str, str | None]]:
        if (used := sessions.usage(self._session)) is None:
            return [("Tokens", None)]
        scope = " (without subagents)" if sessions.subagents(self._session.id) else ""
        return [
            ("Tokens", f"{used.input:,} in, {used.output:,} out{scope}"),
            ("Cached", f"{used.cache_read:,} read, {used.cache_write:,} written"),
        ]


def line_text(line: bytes) -> str:
    """A hunk's line without its marker and line end. Bytes that are not UTF-8 are spelled out."""
    text = line[1:-2] if line.endswith(b"\r\n") else line[1:].removesuffix(b"\n")
    return visible(text.decode(errors="backslashreplace"))


def changes_line_ends(hunk: Hunk) -> bool:
    """Whether CRs are worth showing: where every line has one, they are only noise."""
    return len({line.endswith(b"\r\n") for line in hunk.lines if line.endswith(b"\n")}) > 1


def file_diff(net: NetChange, mask: Mask) -> FileDiff:
    # Masked after comparing, or the line on which one secret replaced another would look unchanged.
    change, hunks = net.change, [mask.hunk(hunk) for hunk in hunks_of(net.change)]
    notes = notices.remarks(net)
    before, after = change.before.mode, change.after.mode
    if before is not None and after is not None and before != after:
        notes.append(f"Mode changed from {before:o} to {after:o}.")
    if not hunks:
        notes.insert(0, notices.instead_of_hunks(change))
    name = " → ".join(dict.fromkeys((change.old_path, change.path)))
    name = printable(mask.text(name)).replace("\n", "␊")
    return FileDiff(change.path, name, _KINDS[change.kind], hunks, *count_lines(hunks), mask.value(notes))


def _when(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else f"{moment(milliseconds):%Y-%m-%d %H:%M} UTC"
