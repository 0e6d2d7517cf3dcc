"""Sorts sidechain records into subagents, whether they have a file of their own or lie inline."""

from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Record, Relation, SessionRecord
from session_browser.readers.claude_code import layout, tools
from session_browser.readers.claude_code.calls import call_message
from session_browser.readers.claude_code.content import result_content
from session_browser.readers.claude_code.state import State, Thread
from session_browser.readers.values import Json, as_list, as_object, as_text


def identify(state: State, record: Json, key: str) -> str:
    """The id of the subagent that a sidechain record belongs to."""
    if agent := as_text(record.get("agentId")):
        return agent
    # Parallel subagents interleave, so only the chain of parents tells them apart.
    parent = as_text(record.get("parentUuid")) or as_text(record.get("logicalParentUuid"))
    if parent is not None and state.sidechains:
        agent = state.sidechains.get(parent) or next(reversed(state.sidechains.values()))
    state.sidechains[key] = agent = agent or f"{state.session}-{key}"
    return agent


def is_warm_up(record: Json) -> bool:
    return record.get("type") == "user" and _brief(record) == "Warmup"


def may_be_warm_up(record: Json, first: Json) -> bool:
    """Some versions record no brief, and then a warm-up is one reply that uses no tool."""
    message = as_object(record.get("message"))
    if record.get("type") != "assistant" or message.get("id") != as_object(first.get("message")).get("id"):
        return False
    return all(as_object(block).get("type") != "tool_use" for block in as_list(message.get("content")))


def begin(state: State, path: Path, agent: str, record: Json) -> Iterator[Record]:
    thread = state.subagents[agent] = Thread(agent, subagent=True)
    title = None
    link: list[Record] = []
    if state.main is None:
        details = layout.launch_details(path)
        title, thread.started_by = as_text(details.get("description")), as_text(details.get("toolUseId"))
    elif (key := _launcher(state.main, _brief(record))) is not None:
        call = state.main.calls[key]
        title, thread.started_by, call.child = call.tool.summary, key, agent
        link.append(call_message(state.main, key, call))
    parent = state.session if state.session != agent else None
    yield SessionRecord(agent, title=title or None, parent=parent, relation=Relation.SUBAGENT)
    yield from link


def _brief(record: Json) -> str:
    return result_content(as_object(record.get("message")).get("content"))[0]


def _launcher(main: Thread, brief: str) -> str | None:
    waiting = {
        key: as_object(call.tool.arguments).get("prompt")
        for key, call in main.calls.items()
        if call.tool.name in tools.LAUNCHERS and call.child is None and call.turn == main.turn
    }
    only = next(iter(waiting)) if len(waiting) == 1 else None
    return next((key for key, prompt in waiting.items() if prompt == brief), only)
