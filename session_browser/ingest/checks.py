"""Says where an agent's files hold more than was understood, and describes those for a bug report."""

import re
from collections import Counter
from typing import Any

import msgspec

from session_browser import __version__
from session_browser.domain.annotations import Check
from session_browser.domain.messages import Action, MessageKind, ToolCall, plain_text
from session_browser.domain.records import Problem
from session_browser.domain.text import count, one_line
from session_browser.readers import registry
from session_browser.readers.json_lines import decode_json
from session_browser.store import checks, sources, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn

_NUMBER = re.compile(r"\d{1,9}(?:\.\d{1,9})+")
_NAME = re.compile(r"[A-Za-z_$][A-Za-z_.-]{0,39}\d{0,2}")  # ids, paths and sentences are not
_TAGS = ("type", "subtype", "kind", "role", "operation")
_DEEPEST, _MOST_RECORDS = 6, 5000


def notices(session: Session) -> list[str]:
    found = checks.results(session.id).get(session.id, {})
    return [*_sentences(found), *filter(None, [_newer(session.agent, found.get(Check.VERSION))])]


def all_notices() -> list[Problem]:
    """A version is named once, and not for each of its sessions."""
    problems, versions = [], {}
    found = checks.results()
    for session_id, agent, source_id, path in sources.of_sessions(found):
        problems += [Problem(path, None, text, source_id) for text in _sentences(found[session_id])]
        if text := _newer(agent, found[session_id].get(Check.VERSION)):
            versions[text] = Problem(path, None, text, source_id)
    return problems + list(versions.values())


def _sentences(found: dict[str, Any]) -> list[str]:
    said = []
    if unknown := found.get(Check.UNKNOWN):
        said.append(
            f"{unknown[0]:,} of this session’s {unknown[1]:,} records are of a kind that is not known."
        )
    if turns := found.get(Check.EDITS):
        said.append(f"In {count(len(turns), 'turn')} the agent edited files, but no change could be read.")
    if tokens := found.get(Check.TOKENS):
        said.append(f"The agent counts {tokens[1]:,} output tokens, but only {tokens[0]:,} could be read.")
    return said


def _newer(agent: str, version: str | None) -> str | None:
    reader = registry.reader_of(agent)
    if not (version and reader and reader.tried and _numbers(version) > _numbers(reader.tried)):
        return None
    return f"{reader.label} {one_line(version, 20)} is newer than any version tried ({reader.tried})."


def _numbers(version: str) -> list[int]:
    return [int(part) for part in found[0].split(".")] if (found := _NUMBER.search(version)) else []


def bug_report() -> dict[str, object]:
    """Names of fields and types of values. It holds no text of a session, and no path."""
    found, reader = checks.results(), BodyReader()
    agents = {session_id: agent for session_id, agent, *_ in sources.of_sessions(found)}
    unread = {(owner, key) for owner, each in found.items() for key in each.get(Check.EDITS, ())}
    turn_ids = [
        t.id
        for t in Turn.select().where(Turn.key.in_([k for _, k in unread][:500]))
        if (t.session_id, t.key) in unread
    ]
    wanted = (Message.kind == MessageKind.UNRECOGNISED) | Message.turn_id.in_(turn_ids)
    rows = Message.select(Session.agent, Message.kind, Message.chunk_id, Message.start, Message.size)
    rows = rows.join(Session, on=Session.id == Message.session_id).where(wanted).order_by(Message.id.desc())
    shapes: Counter[tuple[str, bytes]] = Counter()
    for agent, kind, *place in sql.tuples(rows.limit(_MOST_RECORDS)):
        parts = reader.parts(*place)
        values = [_parsed(plain_text(parts))] * (kind == MessageKind.UNRECOGNISED)
        values += [
            {"type": call.name, "arguments": call.arguments, "result": call.result}
            for call in parts
            if isinstance(call, ToolCall) and call.action is Action.EDIT
        ]
        shapes.update((agent, msgspec.json.encode(shape_of(value))) for value in values)
    versions = {
        (agents[owner], *_numbers(each.get(Check.VERSION, "")))
        for owner, each in found.items()
        if owner in agents
    }
    return {
        "version": __version__,
        "agents": [f"{agent} {'.'.join(map(str, numbers))}".strip() for agent, *numbers in sorted(versions)],
        "notices": sorted({each.message for each in all_notices()} | sources.unread_tables()),
        "records": [
            {"agent": agent, "count": times, "shape": msgspec.json.decode(shape)}
            for (agent, shape), times in shapes.most_common()
        ],
    }


def _parsed(text: str) -> object:
    try:
        return decode_json(text.encode())[0]
    except ValueError:
        return text


def shape_of(value: object, name: str = "", depth: int = 0) -> object:
    if isinstance(value, dict) and depth < _DEEPEST:
        return {
            key if _NAME.fullmatch(key) else "(name)": shape_of(each, key, depth + 1)
            for key, each in value.items()
        }
    if isinstance(value, list) and depth < _DEEPEST:
        return [shape_of(each, "", depth + 1) for each in value[:1]]
    if name in _TAGS and isinstance(value, str) and _NAME.fullmatch(value):
        return value
    return f"({type(value).__name__})"
