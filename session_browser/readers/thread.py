"""Makes the records of one conversation, so that a reader need know only its format."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, tidy_todos, todo_status
from session_browser.domain.changes import Change
from session_browser.domain.messages import (
    Action,
    Attachment,
    Effects,
    Mark,
    MessageKind,
    Part,
    Reasoning,
    Text,
    Tokens,
    ToolCall,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Record,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, first_text
from session_browser.shell.quick import line_of

_PATHS = ("path", "file_path", "filePath", "TargetFile", "AbsolutePath")
_SUBJECTS = (
    "pattern",
    "query",
    "Query",
    "regex",
    "url",
    "Url",
    "description",
    *_PATHS,
    "DirectoryPath",
    "instructions",
)
_MOST_OPEN = 200  # calls without an outcome; they are saved in every cursor


class Call(Struct):
    """One that has no outcome yet."""

    key: str
    turn: str | None
    tool: ToolCall
    time: int | None
    child: str | None = None

    @property
    def given(self) -> Json:
        return as_object(self.tool.arguments)

    @property
    def path(self) -> str:
        return first_text(self.given, *_PATHS) or ""


class Thread(Struct):
    """A log's parser keeps it as its state."""

    session: str = ""
    workspace: str | None = None
    turn: str | None = None
    calls: dict[str, Call] = {}  # by the agent's id

    def prompt(
        self, key: str, parts: list[Part], time: int | None, *, copied: bool | None = None
    ) -> Iterator[Record]:
        self.turn = key
        yield TurnRecord(self.session, key, time, copied=copied)
        yield self.message(key, MessageKind.PROMPT, parts, time)

    def message(
        self, key: str, kind: MessageKind, parts: list[Part], time: int | None, mark: Mark = Mark.NONE
    ) -> MessageRecord:
        role = {MessageKind.PROMPT: "user", MessageKind.NOTICE: "system", MessageKind.SUMMARY: "system"}.get(
            kind, "assistant"
        )
        return MessageRecord(self.session, key, self.turn, role, kind, parts, time, mark=mark)

    def say(
        self, key: str, kind: MessageKind, text: object, time: int | None, mark: Mark = Mark.NONE
    ) -> list[Record]:
        """Nothing for a blank."""
        if not (isinstance(text, str) and text.strip()):
            return []
        said = self.message(
            key, kind, [Reasoning(text) if kind is MessageKind.THINKING else Text(text)], time, mark
        )
        summary = {"text": text, "time": time, "boundary": key}
        return [said, *[FactRecord(self.session, Fact.SUMMARY, summary)] * (kind is MessageKind.SUMMARY)]

    def call(
        self,
        key: str,
        tools: ToolTable,
        given: tuple[object, object, object],
        time: int | None,
        action: Action | None = None,
    ) -> MessageRecord:
        """`given` is the call's id, name and arguments. `action` is for a tool that does several things."""
        call_id, name, arguments = as_text(given[0]) or key, as_text(given[1]) or "", given[2]
        tool = ToolCall(name, call_id, arguments, action=action or tools.action(name))
        line = line_of(tool)
        tool.summary = one_line(line or first_text(as_object(arguments), *_SUBJECTS) or "", 200)
        if tool.action in (Action.READ, Action.EDIT) and (path := first_text(as_object(arguments), *_PATHS)):
            tool.summary = paths.relative(path, self.workspace)
        tool.effects = Effects.NONE if action is Action.READ else tools.effects(name, line)
        self.calls[call_id] = call = Call(key, self.turn, tool, time)
        if len(self.calls) > _MOST_OPEN:
            del self.calls[next(iter(self.calls))]
        return self._with(call, tool)

    def finish(
        self,
        call: Call,
        output: object,
        time: int | None,
        *,
        failed: bool = False,
        change: Change | None = None,
    ) -> Iterator[Record]:
        """`change` is left out if the call failed."""
        self.calls.pop(call.tool.id or "", None)
        text = output if isinstance(output, str) else text_of(output)
        tool = replace(
            call.tool, result=None if failed else text, error=(text or "It failed.") if failed else None
        )
        if time and call.time and time >= call.time:
            tool.duration_ms = time - call.time
        if tool.action is Action.EDIT and (failed or change):
            tool.effects = Effects.NONE
        yield self._with(call, tool)
        if change and change.path and call.turn and not failed:
            yield EditRecord(self.session, call.turn, call.key, change, time or call.time)
        if (
            tool.action is Action.PLAN
            and not failed
            and (listed := call.given.get("todos") or call.given.get("task_list"))
        ):
            items = (
                {"content": first_text(each, "title")} | each for each in map(as_object, as_list(listed))
            )
            todos = [
                {"id": each.id, "content": each.content, "status": todo_status(each.status)}
                for each in tidy_todos(items, numbered=True)
            ]
            yield FactRecord(self.session, Fact.TODOS, todos)

    def usage(
        self, key: str, counts: tuple[object, ...], model: object, time: int | None, *, overlap: bool = False
    ) -> list[Record]:
        """`counts` are as in `Tokens`. With `overlap`, the input includes the cache's tokens."""
        tokens = Tokens(*map(as_count, counts))
        if overlap:
            tokens = tokens.without_overlap()
        return [UsageRecord(self.session, key, self.turn, tokens, as_text(model), time)] * (
            tokens != Tokens()
        )

    def _with(self, call: Call, tool: ToolCall) -> MessageRecord:
        return MessageRecord(
            self.session, call.key, call.turn, "assistant", MessageKind.TOOL, [tool], call.time, call.child
        )


def parts_of(content: object) -> list[Part]:
    """A string, or blocks of text and images."""
    if isinstance(content, str):
        return [Text(content)]
    parts: list[Part] = []
    for block in map(as_object, as_list(content)):
        image = as_object(block.get("inlineData")) or block
        if (text := as_text(block.get("text"))) is not None:
            parts.append(Text(text))
        elif media_type := first_text(image, "mimeType", "mime_type", "media_type"):
            parts.append(Attachment(None, media_type, image.get("data")))
        elif block:
            parts.append(Attachment(as_text(block.get("type")), None, block))
    return parts


def text_of(content: object) -> str:
    return "\n".join(part.text for part in parts_of(content) if isinstance(part, Text))
