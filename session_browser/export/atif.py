"""Writes a session as a trajectory in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from session_browser.domain.messages import Attachment, MessageKind, Reasoning, Text, ToolCall, json_text
from session_browser.domain.text import iso_time
from session_browser.export.destination import TRAJECTORY_NOTE
from session_browser.export.document import attachment_text
from session_browser.export.job import Job
from session_browser.store.models import Message, Session, Usage
from session_browser.store.turn_summaries import Reverted

Json = dict[str, Any]
_SPOKEN = (MessageKind.TEXT, MessageKind.THINKING, MessageKind.TOOL, MessageKind.RESULT)


def write(job: Job, out: BinaryIO) -> list[str]:
    _trajectory(job, job.session, out)
    out.write(b"\n")
    return []


def _trajectory(job: Job, session: Session, out: BinaryIO) -> None:
    children = [each for each in job.members()[1:] if each.parent_id == session.id]
    out.write(_json_text(_header(job, session)).removesuffix(b"\n}") + b',\n  "steps": [')
    steps = _steps(job, session, {child.source_id: child.uid for child in children})
    first = next(steps, None) or _remark("This session has no messages.")  # the format needs a step
    out.write(b"\n    " + _json_text({"step_id": 1} | first, b"    "))
    for number, step in enumerate(steps, start=2):
        out.write(b",\n    " + _json_text({"step_id": number} | step, b"    "))
    out.write(b"\n  ]")
    for index, child in enumerate(children):
        out.write(b",\n" if index else b',\n  "subagent_trajectories": [\n')
        _trajectory(job, child, out)
    notes = " ".join(filter(None, (TRAJECTORY_NOTE, job.extent(), job.masking())))
    out.write(b"]" * bool(children) + b',\n  "notes": ' + msgspec.json.encode(notes) + b"\n}")


def _json_text(value: Json, margin: bytes = b"") -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).replace(b"\n", b"\n" + margin)


def _known(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _header(job: Job, session: Session) -> Json:
    mask, name = job.mask, session.agent_type or session.agent
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": mask.identifier(session.source_id),
        "trajectory_id": session.uid,
        "agent": mask.value(_known(name=name, version="unknown", model_name=session.model)),
        "extra": {"title": job.title(session)}
        | mask.value(_known(workspace=session.workspace, branch=session.branch)),
    }


def _steps(job: Job, session: Session, children: dict[str, str]) -> Iterator[Json]:
    used: dict[int | None, list[Usage]] = {}
    for row in Usage.select().where(Usage.session_id == session.id):
        used.setdefault(row.turn_id, []).append(row)

    def of_turn(turn_id: int | None) -> list[Json]:
        found, left_out = job.conversation(session, turn_id)
        steps = [_step(job, message, children) for message in found if message.parts]
        # Tokens are stored by turn, so its last answer carries them all.
        answers = [step for step in steps if step["source"] == "agent"]
        if turn_id in used and (job.whole or turn_id is not None):
            if not answers:
                steps += (answers := [{"source": "agent", "message": ""}])
            answers[-1]["metrics"] = _metrics(used[turn_id])
        return steps + [_remark(left_out)] * bool(left_out)

    yield from of_turn(None)
    for turn in job.walk(session):
        yield from of_turn(turn.id)
        if (reverted := job.reverted(turn)) is not Reverted.NO:
            yield _remark(f"The file changes of this turn were {reverted} reverted afterwards.")


def _remark(text: str) -> Json:
    return {"source": "system", "message": text}


def _step(job: Job, message: Message, children: dict[str, str]) -> Json:
    texts: list[str] = []
    thoughts: list[str] = []
    calls: list[ToolCall] = []
    for part in message.parts:
        match part:
            case Reasoning(text):
                thoughts.append(text)
            case Text(text):
                (thoughts if message.kind == MessageKind.THINKING else texts).append(text)
            case Attachment():
                texts.append(attachment_text(part))
            case ToolCall():
                calls.append(part)
    source = "system"
    if calls or thoughts or (message.kind in _SPOKEN and message.role == "assistant"):
        source = "agent"
    elif message.kind in (MessageKind.PROMPT, MessageKind.TEXT) and message.role == "user":
        source = "user"
    key, child = job.mask.identifier(message.key), children.get(message.child or "")
    named = [(call.id or f"{key}.{index}", call) for index, call in enumerate(calls)]
    results = [_result(name, call, child) for name, call in named if call.finished or child]
    return _known(
        timestamp=iso_time(message.time),
        source=source,
        message="\n\n".join(texts),
        reasoning_content="\n\n".join(thoughts) or None,
        tool_calls=[_call(name, call) for name, call in named] or None,
        observation={"results": results} if results else None,
    )


def _call(name: str, call: ToolCall) -> Json:
    arguments = call.arguments if isinstance(call.arguments, dict) else _known(input=call.arguments)
    return {"tool_call_id": name, "function_name": call.name, "arguments": arguments}


def _result(name: str, call: ToolCall, child: str | None) -> Json:
    return _known(
        source_call_id=name,
        content="\n".join(filter(None, (json_text(call.result), call.error))) if call.finished else None,
        subagent_trajectory_ref=[{"trajectory_id": child}] if child else None,
        extra={"is_error": True} if call.failed else None,
    )


def _metrics(rows: list[Usage]) -> Json:
    read, written = sum(row.cache_read for row in rows), sum(row.cache_write for row in rows)
    return {
        "prompt_tokens": sum(row.input for row in rows) + read + written,
        "completion_tokens": sum(row.output for row in rows),
        "cached_tokens": read,
        "extra": {"cache_creation_input_tokens": written},
    }
