"""Turns steps into turns, messages, edits and usage."""

from collections.abc import Callable, Iterator

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import (
    SPOKEN,
    Action,
    Attachment,
    Effects,
    MessageKind,
    Part,
    Reasoning,
    Text,
    Tokens,
    ToolCall,
    json_text,
    plain_text,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.atif import tools
from session_browser.readers.atif.files import Trajectory
from session_browser.readers.documents import kept_raw
from session_browser.readers.file_tools import FileTools
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, as_time

Child = Callable[[Json], str | None]  # gives the session that a subagent reference means
_ROLES = {"user": "user", "agent": "assistant", "system": "system"}


class Steps:
    """Follows one session through all of its files."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._turn: str | None = None
        self._time: int | None = None
        self._last_spoken: str | None = None
        self._said: set[tuple[str, str]] = set()
        self._call_ids: set[str] = set()
        self._files = FileTools()

    def records(self, part: Trajectory, number: int, child: Child) -> Iterator[Record]:
        model = as_text(as_object(part.root.get("agent")).get("model_name"))
        for place, given in enumerate(part.steps, start=1):
            key, step = f"{number}.{place}", as_object(given)
            source, self._time = as_text(step.get("source")), as_time(step.get("timestamp"))
            if source is None:
                yield Problem(str(part.path), None, f"step {place} has no source")
            if source is None or source not in _ROLES:
                yield kept_raw(self._session, key, self._turn, given)
                continue
            parts = _parts(step.get("message"))
            said = (source, json_text([step.get("message"), step.get("tool_calls")]))
            if step.get("is_copied_context") is not True:
                yield from self._speech(key, source, step, parts)
                yield from self._calls(key, source, step, child)
                if tokens := _tokens(as_object(step.get("metrics"))):
                    used = as_text(step.get("model_name")) or model
                    yield UsageRecord(self._session, key, self._turn, tokens, used, self._time)
            elif said not in self._said:
                yield from self._copied(key, source, step, parts, handed_over=number > 0)
            self._said.add(said)

    def _message(self, key: str, role: str, kind: MessageKind, parts: list[Part]) -> MessageRecord:
        if kind in SPOKEN:
            self._last_spoken = key
        return MessageRecord(self._session, key, self._turn, role, kind, parts, self._time)

    def _open_turn(self, key: str) -> TurnRecord:
        self._turn = key
        self._files.next_turn()
        return TurnRecord(self._session, key, self._time)

    def _speech(self, key: str, source: str, step: Json, parts: list[Part]) -> Iterator[Record]:
        if source == "user" and (parts or not step.get("observation")):
            yield self._open_turn(key)
            yield self._message(key, "user", MessageKind.PROMPT, parts)
            return
        if thought := as_text(step.get("reasoning_content")):
            yield self._message(f"{key}:thought", "assistant", MessageKind.THINKING, [Reasoning(thought)])
        if parts:
            kind = MessageKind.TEXT if source == "agent" else MessageKind.NOTICE
            yield self._message(key, _ROLES[source], kind, parts)

    def _copied(
        self, key: str, source: str, step: Json, parts: list[Part], handed_over: bool
    ) -> Iterator[Record]:
        """Context that the model was given again. Its calls ran, and its tokens were spent, elsewhere."""
        parts += [Text(json_text(step[name])) for name in ("tool_calls", "observation") if step.get(name)]
        if not parts:
            return
        kind = MessageKind.SUMMARY if handed_over else MessageKind.NOTICE
        yield self._message(key, _ROLES[source], kind, parts)
        if handed_over and source == "user":
            summary = {"text": plain_text(parts) or None, "time": self._time, "boundary": self._last_spoken}
            yield FactRecord(self._session, Fact.SUMMARY, summary)

    def _calls(self, key: str, source: str, step: Json, child: Child) -> Iterator[Record]:
        for index, (entry, results) in enumerate(_paired(step)):
            name = f"{key}:call-{index}"
            references = [
                each for result in results for each in as_list(result.get("subagent_trajectory_ref"))
            ]
            children = [found for each in references if (found := child(as_object(each)))]
            content = tools.content_of(results)
            if entry is not None:
                call = tools.describe(entry, results, self._call_id(entry, name))
            elif children:
                call = ToolCall("subagent", name, result=content, action=Action.AGENT)
            elif source == "agent":  # it acted through its text, in a way that only its harness knows
                call = ToolCall("observation", name, result=content, effects=Effects.UNRECORDED)
            else:
                yield self._message(name, "system", MessageKind.NOTICE, [Text(json_text(content))])
                continue
            changes = tools.changes(call, self._files)
            if changes and self._turn is None:
                yield self._open_turn(key)
            message = self._message(name, "assistant", MessageKind.TOOL, [tools.judged(call, changes)])
            message.child = children[0] if children else None
            yield message
            for place, other in enumerate(children[1:]):  # a message leads to one child
                more = ToolCall("subagent", f"{name}.{place}", result="", action=Action.AGENT)
                message = self._message(f"{name}.{place}", "assistant", MessageKind.TOOL, [more])
                message.child = other
                yield message
            for change in changes:
                yield EditRecord(self._session, self._turn or key, name, change, self._time)

    def _call_id(self, entry: Json, fallback: str) -> str:
        given = as_text(entry.get("tool_call_id"))
        name = given if given and given not in self._call_ids else fallback
        self._call_ids.add(name)
        return name


def _paired(step: Json) -> list[tuple[Json | None, list[Json]]]:
    """Each call with its results, then the results that answer none."""
    calls = [as_object(each) for each in as_list(step.get("tool_calls"))]
    results = [as_object(each) for each in as_list(as_object(step.get("observation")).get("results"))]
    pairs: list[tuple[Json | None, list[Json]]] = []
    for call in calls:
        ids = (call.get("tool_call_id"), None) if len(calls) == 1 else (call.get("tool_call_id") or "",)
        pairs.append((call, [each for each in results if each.get("source_call_id") in ids]))
        results = [each for each in results if each.get("source_call_id") not in ids]
    return pairs + [(None, [each]) for each in results]


def _parts(message: object) -> list[Part]:
    if not isinstance(message, list):
        return [Text(text)] if (text := json_text(message)) else []
    parts: list[Part] = []
    for given in message:
        part = as_object(given)
        if source := as_object(part.get("source")):
            parts.append(Attachment(as_text(source.get("path")), as_text(source.get("media_type"))))
        elif text := json_text(part.get("text", given)):
            parts.append(Text(text))
    return parts


def _tokens(metrics: Json) -> Tokens | None:
    if not any(type(metrics.get(name)) in (int, float) for name in ("prompt_tokens", "completion_tokens")):
        return None
    read = as_count(metrics.get("cached_tokens"))
    written = as_count(as_object(metrics.get("extra")).get("cache_creation_input_tokens"))
    rest = max(0, as_count(metrics.get("prompt_tokens")) - read)
    # Producers differ on whether the prompt's count holds cache writes. A smaller one cannot.
    fresh = rest - written if written <= rest else rest
    return Tokens(fresh, as_count(metrics.get("completion_tokens")), read, written)
