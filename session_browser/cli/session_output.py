"""Sessions as `list` and `show` print them, as text and as JSON."""

import textwrap
from collections.abc import Iterator

from session_browser.cli import output
from session_browser.cli.usage import TOKEN_KINDS, spend_as_json
from session_browser.domain.annotations import Fact, State
from session_browser.domain.messages import MessageKind, Reasoning, Text, ToolCall, part_text
from session_browser.domain.text import count, iso_time, one_line
from session_browser.export.job import DuplicateResults
from session_browser.history.status import Fate, fates_of
from session_browser.ingest.checks import notices
from session_browser.readers.registry import label
from session_browser.review.findings import glance
from session_browser.store import facts, messages, sessions, turn_summaries
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo
from session_browser.store.models import Message, Session, Turn
from session_browser.store.turn_summaries import Reverted, TurnSummary
from session_browser.usage.totals import session_usage

_EDIT_FIELDS = ("path", "kind", "original_path", "added", "removed", "fidelity")


def print_table(listed: list[Session]) -> None:
    rows = [
        (
            session.uid[:8],
            output.local_time(session.updated_at),
            "" if session.standing.state is State.DONE else session.standing.state,
            _agent(session),
            one_line(session.project, 24),
            str(session.turns),
            f"+{session.added} -{session.removed}" if session.edits else "",
            _labelled_title(session, 60),
        )
        for session in listed
    ]
    output.table([("ID", "UPDATED", "STATE", "AGENT", "PROJECT", "TURNS", "LINES", "TITLE"), *rows])


def summary_as_json(session: Session) -> dict[str, object]:
    counts = {"turns": session.turns, "messages": session.messages, "edits": session.edits}
    return _common_fields(session) | counts | {"updated_at": iso_time(session.updated_at)}


def session_as_json(session: Session) -> dict[str, object]:
    fates = fates_of(session, list(messages.turn_starts(session)))
    tokens, spent = sessions.usage(session), session_usage(session.id)
    turns = [
        {
            "number": turn.number,
            "prompt": messages.prompt_of(turn_messages),
            "reverted": summary.reverted is Reverted.WHOLLY,
            "partly_reverted": summary.reverted is Reverted.PARTLY,
            "abandoned": turn.abandoned,
            "vanished": turn.vanished,
            "score": facts.get(session.id, Fact.SCORE, turn.id),
            "comment": facts.get(session.id, Fact.FEEDBACK_TEXT, turn.id),
            "cost": spend_as_json(spent.turns.get(turn.id)),
            "status": fates.get(turn.id, Fate()).status,
            "commits": fates.get(turn.id, Fate()).commits,
            "tests": (seen := glance(session, turn.id, summary.edits)).tests,
            "findings": [{"kind": each.kind, "text": each.text} for each in seen.findings],
            "messages": [
                {"role": m.role, "kind": m.kind, "text": "\n".join(map(part_text, m.parts))}
                for m in turn_messages
            ],
            "edits": [{name: getattr(edit, name) for name in _EDIT_FIELDS} for edit in summary.edits],
        }
        for turn, turn_messages, summary in _turns(session)
    ]
    usage = {f"{name}_tokens": getattr(tokens, name, None) for name in TOKEN_KINDS}
    cost = spend_as_json(spent.total) | {"subagents": spend_as_json(spent.subagents)}
    return _common_fields(session) | {
        "usage": usage,
        "cost": cost,
        "notices": notices(session),
        "turns": turns,
    }


def print_session(session: Session) -> None:
    output.say(_labelled_title(session))
    about = [
        _agent(session),
        session.machine,
        session.workspace,
        count(session.turns, "turn"),
        f"id {session.uid}",
    ]
    if session.sourceless:
        about.append("its source file is gone")
    output.say(" · ".join(filter(None, about)))
    for notice in notices(session):
        output.warn(notice)
    if session.labels.note:
        output.say(f"Note: {session.labels.note}")
    for message in DuplicateResults().dropped_from(messages.of_turn(session, None)):
        _print_message(message)
    fates = fates_of(session, list(messages.turn_starts(session)))
    for turn, turn_messages, summary in _turns(session):
        fate = fates.get(turn.id, Fate())
        marks = {
            " ".join((fate.status or "", *(name[:7] for name in fate.commits))): fate.status
            not in (None, "reverted"),
            "reverted": summary.reverted is Reverted.WHOLLY,
            "partly reverted": summary.reverted is Reverted.PARTLY,
            "original reverted": summary.original_reverted is Reverted.WHOLLY,
            "original partly reverted": summary.original_reverted is Reverted.PARTLY,
            "abandoned": turn.abandoned,
            "no longer in its source": turn.vanished,
        }
        output.say(
            f"\nTurn {turn.number}" + "".join(f" ({mark})" for mark, applies in marks.items() if applies)
        )
        for message in turn_messages:
            _print_message(message)
        for edit in summary.edits:
            output.say(f"  {_edit_line(edit)}")
        seen = glance(session, turn.id, summary.edits)
        for text in [f"Tests {seen.tests}"] * bool(seen.tests) + [each.text for each in seen.findings]:
            output.say(f"  ! {text}")
        if (score := facts.get(session.id, Fact.SCORE, turn.id)) is not None:
            output.say(f"  Score: {score} of 5")
        if comment := facts.get(session.id, Fact.FEEDBACK_TEXT, turn.id):
            output.say(textwrap.indent(f"Comment: {comment}", "  "))


def _labelled_title(session: Session, limit: int = 120) -> str:
    star = "* " if session.labels.starred else ""
    tags = "".join(f" [{tag}]" for tag in session.labels.tags)
    return star + one_line(session.title, limit) + tags


def _agent(session: Session) -> str:
    return one_line(label(session.agent, session.agent_type), 40)


def _common_fields(session: Session) -> dict[str, object]:
    return {
        "id": session.uid,
        "agent": session.agent,
        "agent_type": session.agent_type,
        "user": session.user,
        "archived": session.archived,
        "state": session.standing.state,
        "source_id": session.own_id,
        "machine": session.machine,
        "title": session.title,
        "workspace": session.workspace,
        "parent_id": sessions.uid_of(session.parent_id),
        "source_missing": session.sourceless,
        "starred": session.labels.starred,
        "tags": list(session.labels.tags),
        "note": session.labels.note or None,
    }


def _turns(session: Session) -> Iterator[tuple[Turn, list[Message], TurnSummary]]:
    reader, by_turn, repeats = BodyReader(), turn_summaries.by_turn(session), DuplicateResults()
    for turn in messages.turns(session):
        yield turn, repeats.dropped_from(messages.of_turn(session, turn.id, reader)), by_turn[turn.id]


def _print_message(message: Message) -> None:
    for part in message.parts:
        if isinstance(part, ToolCall):
            output.say(f"  [{part.name}] {one_line(part.summary, 100)}{_call_status(part)}")
        elif isinstance(part, Reasoning):
            output.say(f"  [{MessageKind.THINKING}] {one_line(part.text, 100)}")
        elif message.kind in (MessageKind.PROMPT, MessageKind.TEXT) or (
            message.kind == MessageKind.TOOL and isinstance(part, Text)
        ):
            output.say(textwrap.indent(part_text(part), "> " if message.kind == MessageKind.PROMPT else "  "))
        else:
            output.say(f"  [{message.kind}] {one_line(part_text(part), 100)}")


def _call_status(call: ToolCall) -> str:
    if call.failed:
        return " (failed)"
    return "" if call.finished else " (no result)"


def _edit_line(edit: EditInfo) -> str:
    name = f"{edit.original_path} -> {edit.path}" if edit.original_path else edit.path
    lines = "lines unknown" if edit.added is None else f"+{edit.added} -{edit.removed}"
    return f"{edit.kind} {name} ({lines})"
