"""The `list` and `show` commands."""

import textwrap
from argparse import Namespace
from collections.abc import Iterator

from session_browser.cli import output
from session_browser.cli.options import session_filter
from session_browser.cli.usage import as_json
from session_browser.domain.annotations import Fact, tidy_tags
from session_browser.domain.messages import MessageKind, Reasoning, Text, ToolCall, part_text
from session_browser.domain.text import count, iso_time, one_line
from session_browser.export.job import Repeats
from session_browser.readers.registry import label
from session_browser.store import edits, facts, messages, sessions
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo, Reverted, TurnSummary
from session_browser.store.models import Message, Session, Turn
from session_browser.usage.totals import session_usage

_DEFAULT_LIMIT = 30
_EDIT_FIELDS = ("path", "kind", "original_path", "added", "removed", "fidelity")


def run_list(archive: Archive, options: Namespace) -> int:
    with archive.reading():
        found = sessions.listing(session_filter(options), everything=options.all)
        found = [session for session in facts.attach(found) if _is_labelled_as_asked(session, options)]
        if options.json:
            output.emit_json([_listed(session) for session in found[: options.limit]])
            return output.DONE
        hidden = 0 if found else len(sessions.listing(everything=True))
    shown = found[: _DEFAULT_LIMIT if options.limit is None else options.limit]
    rows = [
        (
            *(s.uid[:8], output.local_time(s.updated_at), _agent(s), one_line(s.project, 24)),
            *(str(s.turns), f"+{s.added} -{s.removed}" if s.edits else "", _labelled_title(s, 60)),
        )
        for s in shown
    ]
    if rows:
        output.table([("ID", "UPDATED", "AGENT", "PROJECT", "TURNS", "LINES", "TITLE"), *rows])
    if hidden:
        output.note(f"No session matches. `session-browser list --all` shows all {hidden:,}.")
    elif not found:
        output.note("No sessions. `session-browser import` looks for them.")
    elif len(found) > len(shown):
        output.note(f"{len(found) - len(shown)} more; raise --limit to see them.")
    return output.DONE


def _is_labelled_as_asked(session: Session, options: Namespace) -> bool:
    # A blank tag is one that no session has, not a filter to pass over.
    tags = (tag for given in options.tag or () for tag in tidy_tags([given]) or [given])
    return (session.labels.starred or not options.starred) and all(map(session.labels.has_tag, tags))


def _labelled_title(session: Session, limit: int = 120) -> str:
    tags = "".join(f" [{tag}]" for tag in session.labels.tags)
    return "* " * session.labels.starred + one_line(session.title, limit) + tags


def _agent(session: Session) -> str:
    return one_line(label(session.agent, session.agent_type), 40)


def _identity(session: Session) -> dict[str, object]:
    return {
        "id": session.uid,
        "agent": session.agent,
        "agent_type": session.agent_type,
        "user": session.user,
        "archived": session.archived,
        "source_id": session.source_id,
        "title": session.title,
        "workspace": session.workspace,
        "parent_id": sessions.uid_of(session.parent_id),
        "source_missing": session.sourceless,
        "starred": session.labels.starred,
        "tags": list(session.labels.tags),
        "note": session.labels.note or None,
    }


def _listed(session: Session) -> dict[str, object]:
    counts = {"turns": session.turns, "messages": session.messages, "edits": session.edits}
    return _identity(session) | counts | {"updated_at": iso_time(session.updated_at)}


def run_show(archive: Archive, options: Namespace) -> int:
    with archive.reading():
        (session,) = facts.attach([sessions.resolve(options.session)])
        if options.json:
            output.emit_json(_shown(session))
        else:
            _print_session(session)
    return output.DONE


def _turns(session: Session) -> Iterator[tuple[Turn, list[Message], TurnSummary]]:
    reader, by_turn, repeats = BodyReader(), edits.by_turn(session), Repeats()
    for turn in messages.turns(session):
        yield turn, repeats.dropped_from(messages.of_turn(session, turn.id, reader)), by_turn[turn.id]


def _shown(session: Session) -> dict[str, object]:
    tokens, spent = sessions.usage(session), session_usage(session.id)
    names = ("input", "output", "cache_read", "cache_write")
    turns = [
        {
            "number": turn.number,
            "prompt": messages.prompt_of(said),
            "reverted": summary.reverted is Reverted.WHOLLY,
            "partly_reverted": summary.reverted is Reverted.PARTLY,
            "abandoned": turn.abandoned,
            "vanished": turn.vanished,
            "score": facts.get(session.id, Fact.SCORE, turn.id),
            "comment": facts.get(session.id, Fact.FEEDBACK_TEXT, turn.id),
            "cost": as_json(spent.turns.get(turn.id)),
            "messages": [
                {"role": m.role, "kind": m.kind, "text": "\n".join(map(part_text, m.parts))} for m in said
            ],
            "edits": [{name: getattr(edit, name) for name in _EDIT_FIELDS} for edit in summary.edits],
        }
        for turn, said, summary in _turns(session)
    ]
    usage = {f"{name}_tokens": getattr(tokens, name, None) for name in names}
    cost = as_json(spent.total) | {"subagents": as_json(spent.subagents)}
    return _identity(session) | {"usage": usage, "cost": cost, "turns": turns}


def _print_session(session: Session) -> None:
    output.say(_labelled_title(session))
    about = [_agent(session), session.workspace, count(session.turns, "turn"), f"id {session.uid}"]
    about.append("its source file is gone" if session.sourceless else None)
    output.say(" · ".join(filter(None, about)))
    if session.labels.note:
        output.say(f"Note: {session.labels.note}")
    for message in Repeats().dropped_from(messages.of_turn(session, None)):
        _print_message(message)
    for turn, said, summary in _turns(session):
        marks = {
            "reverted": summary.reverted is Reverted.WHOLLY,
            "partly reverted": summary.reverted is Reverted.PARTLY,
            "original reverted": summary.original_reverted is Reverted.WHOLLY,
            "original partly reverted": summary.original_reverted is Reverted.PARTLY,
            "abandoned": turn.abandoned,
            "no longer in its source": turn.vanished,
        }
        output.say(f"\nTurn {turn.number}" + "".join(f" ({mark})" for mark, holds in marks.items() if holds))
        for message in said:
            _print_message(message)
        for edit in summary.edits:
            output.say(f"  {_edit_line(edit)}")
        if (score := facts.get(session.id, Fact.SCORE, turn.id)) is not None:
            output.say(f"  Score: {score} of 5")
        if comment := facts.get(session.id, Fact.FEEDBACK_TEXT, turn.id):
            output.say(textwrap.indent(f"Comment: {comment}", "  "))


def _print_message(message: Message) -> None:
    for part in message.parts:
        if isinstance(part, ToolCall):
            outcome = " (failed)" if part.failed else "" if part.finished else " (no result)"
            output.say(f"  [{part.name}] {one_line(part.summary, 100)}{outcome}")
        elif isinstance(part, Reasoning):
            output.say(f"  [{MessageKind.THINKING}] {one_line(part.text, 100)}")
        elif message.kind in (MessageKind.PROMPT, MessageKind.TEXT) or (
            message.kind == MessageKind.TOOL and isinstance(part, Text)
        ):
            output.say(textwrap.indent(part_text(part), "> " if message.kind == MessageKind.PROMPT else "  "))
        else:
            output.say(f"  [{message.kind}] {one_line(part_text(part), 100)}")


def _edit_line(edit: EditInfo) -> str:
    name = f"{edit.original_path} -> {edit.path}" if edit.original_path else edit.path
    lines = "lines unknown" if edit.added is None else f"+{edit.added} -{edit.removed}"
    return f"{edit.kind} {name} ({lines})"
