"""OpenHands' conversations: a folder with a file of state and a file for each event."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from session_browser.domain.changes import ABSENT, Change, Doubt, Kind
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import (
    Action,
    Mark,
    MessageKind,
)
from session_browser.domain.records import (
    Checkpoint,
    Problem,
    Record,
    Relation,
    SessionRecord,
)
from session_browser.readers import documents
from session_browser.readers.contract import Home, Reader
from session_browser.readers.file_tools import (
    exact_side,
    text_side,
)
from session_browser.readers.thread import Call, Thread, parts_of, text_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import (
    SHAPE_ERRORS,
    Json,
    as_list,
    as_object,
    as_text,
    as_time,
    digest,
    first_text,
)

TOOLS = ToolTable(
    {
        Action.SEARCH: "glob grep",
        Action.EDIT: "file_editor str_replace_editor",
        Action.RUN: "terminal execute_bash",
        Action.AGENT: "task",
        Action.PLAN: "task_tracker think",
    }
)
STATE = "base_state.json"
_SILENT = (
    "SystemPromptEvent",
    "ConversationStateUpdateEvent",
    "CondensationRequest",
    "HookExecutionEvent",
    "TokenEvent",
)
_COUNTS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")


def _time(value: object) -> int | None:
    """It names no zone, and is that of the machine."""
    with suppress(ValueError, OverflowError, OSError):
        return as_time(datetime.fromisoformat(str(value)).astimezone().isoformat())
    return None


def _event_files(folder: Path) -> list[Path]:
    return sorted((folder / "events").glob("event-*.json"), key=lambda file: (len(file.name), file.name))


class _Conversation:
    def __init__(self, path: Path, state: Json) -> None:
        self._folder, self._state = path.parent, state
        self._thread = Thread(
            as_text(state.get("id")) or path.parent.name,
            as_text(as_object(state.get("workspace")).get("working_dir")),
        )
        self._turns: dict[str, tuple[str | None, int | None]] = {}  # and times, by response
        self._written: set[str] = set()

    def records(self) -> Iterator[Record]:
        thread, above = self._thread, self._folder.parent
        parent = (
            as_text(documents.peek(above.with_name(STATE)).get("id")) if above.name == "subagents" else None
        )
        model = as_text(as_object(as_object(self._state.get("agent")).get("llm")).get("model"))
        yield SessionRecord(
            thread.session,
            workspace=thread.workspace,
            model=model,
            parent=parent,
            relation=Relation.SUBAGENT if parent else None,
        )
        for file in _event_files(self._folder):
            try:
                document = documents.load(file, None)
                yield from list(self._event(as_object(document.value))) if document else ()
            except (SourceError, OSError, *SHAPE_ERRORS) as error:
                yield Problem(
                    str(file),
                    None,
                    str(error) if isinstance(error, SourceError) else f"cannot be read ({error})",
                )
        for purpose, metrics in as_object(
            as_object(self._state.get("stats")).get("usage_to_metrics")
        ).items():
            # A subagent's are in its own conversation too.
            for at, used in enumerate(
                ()
                if purpose.startswith("task:")
                else map(as_object, as_list(as_object(metrics).get("token_usages")))
            ):
                thread.turn, time = self._turns.get(str(used.get("response_id")), (None, None))
                yield from thread.usage(
                    f"{purpose}:{at}", tuple(map(used.get, _COUNTS)), used.get("model"), time, overlap=True
                )

    def _event(self, event: Json) -> Iterator[Record]:
        thread, key, time = (
            self._thread,
            as_text(event.get("id")) or digest(event).hex(),
            _time(event.get("timestamp")),
        )
        self._turns[str(event.get("llm_response_id"))] = thread.turn, time
        message, call = as_object(event.get("llm_message")), thread.calls.get(str(event.get("tool_call_id")))
        yield from thread.say(
            f"{key}:thinking", MessageKind.THINKING, (message or event).get("reasoning_content"), time
        )
        match event.get("kind"):
            case "MessageEvent" if event.get("source") == "user":
                yield from thread.prompt(key, parts_of(message.get("content")), time)
            case "MessageEvent":
                yield from thread.say(
                    key,
                    MessageKind.TEXT if event.get("source") == "agent" else MessageKind.NOTICE,
                    text_of(message.get("content")),
                    time,
                )
            case "ActionEvent":
                yield from self._action(key, event, time)
            case "ObservationEvent" | "AgentErrorEvent" | "UserRejectObservation":
                yield from self._observation(call, event, time) if call else ()
            case "Condensation":
                yield from thread.say(key, MessageKind.SUMMARY, event.get("summary"), time)
            case "ConversationErrorEvent" | "PauseEvent" as kind:
                yield from thread.say(
                    key,
                    MessageKind.NOTICE,
                    "Interrupted" if kind == "PauseEvent" else f"Error: {event.get('detail')}",
                    time,
                )
            case kind if kind not in _SILENT:
                yield documents.kept_raw(thread.session, key, thread.turn, event)

    def _action(self, key: str, event: Json, time: int | None) -> Iterator[Record]:
        thread, name = self._thread, event.get("tool_name")
        given = {field: value for field, value in as_object(event.get("action")).items() if field != "kind"}
        yield from thread.say(
            f"{key}:text", MessageKind.TEXT, text_of(event.get("thought")), time, Mark.GOES_ON
        )
        if name == "finish":
            yield from thread.say(key, MessageKind.TEXT, given.get("message"), time)
        else:
            only_reads = TOOLS.action(str(name)) is Action.EDIT and given.get("command") == "view"
            yield thread.call(
                key,
                TOOLS,
                (event.get("tool_call_id"), name, given),
                time,
                Action.READ if only_reads else None,
            )

    def _observation(self, call: Call, event: Json, time: int | None) -> Iterator[Record]:
        seen = as_object(event.get("observation"))
        failed = not seen or seen.get("is_error") is True or seen.get("exit_code") not in (None, 0, -1)
        text = text_of(seen.get("content")) or first_text(event, "error", "rejection_reason") or ""
        if call.tool.action is Action.AGENT:
            call.child = self._subagents.get(str(call.given.get("prompt")))
        change = self._change(call, seen) if call.tool.action is Action.EDIT and not failed else None
        yield from self._thread.finish(call, text, time, failed=failed, change=change)

    @cached_property
    def _subagents(self) -> dict[str, str | None]:
        """By their prompts, since no event names them."""
        return {
            text_of(as_object(event.get("llm_message")).get("content")): as_text(
                documents.peek(folder / STATE).get("id")
            )
            for folder in sorted(self._folder.glob("subagents/*"))
            for event in map(documents.peek, _event_files(folder)[:3])
            if event.get("source") == "user"
        }

    def _change(self, call: Call, seen: Json) -> Change:
        path = as_text(seen.get("path")) or call.path
        is_first = path not in self._written
        self._written.add(path)
        if seen.get("prev_exist") is False:
            return Change(path, Kind.CREATE, ABSENT, exact_side(seen.get("new_content")))
        # The tool turns all of a file's CRLF into LF, and nothing shows whether there was any.
        doubts = (Doubt.LINE_ENDS,) if is_first else ()
        return Change(
            path,
            Kind.EDIT,
            text_side(seen.get("old_content")),
            text_side(seen.get("new_content")),
            doubts=doubts,
        )


class OpenHandsReader(Reader):
    agent, label, version, tools = "openhands", "OpenHands", 1, TOOLS

    def roots(self, home: Home) -> list[Path]:
        own = home.folder("OPENHANDS_PERSISTENCE_DIR", ".openhands") / "conversations"
        return [
            home.folder("OPENHANDS_CONVERSATIONS_DIR", "")
            if home.environment.get("OPENHANDS_CONVERSATIONS_DIR")
            else own
        ]

    def enters(self, root: Path, folder: Path) -> bool:
        return folder.name not in ("events", "observations")

    def wants(self, path: Path) -> bool:
        return path.name == STATE

    def recognises(self, path: Path) -> bool:
        head = documents.head(path)
        return (
            head.lstrip().startswith(b"{")
            and b'"llm"' in head
            and documents.peek(path).keys() >= {"agent", "workspace", "stats"}
        )

    def companions(self, path: Path) -> list[Path]:
        return sorted(path.parent.glob(f"subagents/*/{STATE}"))

    def affected_by(self, path: Path) -> list[Path]:
        return [path.parent.with_name(STATE)] if path.parent.name == "events" else super().affected_by(path)

    def fingerprint(self, path: Path) -> str:
        return documents.fingerprint(path, path.with_name("events"))

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if (document := documents.load(path, None)) is not None:
            yield from _Conversation(path, as_object(document.value)).records()
        yield Checkpoint(documents.READ)

    def resume_command(self, session: str) -> list[str]:
        return ["openhands", "--resume", session]
