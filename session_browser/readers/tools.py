"""Tells commands that only read from those that may have changed files."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from session_browser.diff import lines
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Hunk, Kind, Side
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.records import MessageRecord
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import as_true_text

# Makes changes of file tools whose record is just their arguments: a whole text, or one piece for another.
#
# A piece may begin or end inside a line, whereas a revert matches whole lines. Taking it for whole lines
# could reverse a twin elsewhere in the file, so without the lines around it the change stays unknown.

_MOST_BYTES = 2**24


class _Seen(NamedTuple):
    data: bytes
    whole: bool  # otherwise some of the file's lines, from anywhere in it


def _true_bytes(text: object) -> bytes | None:
    return None if (true := as_true_text(text)) is None else true.encode()


def _hunks(before: bytes, after: bytes, placed: bool) -> tuple[Hunk, ...]:
    return tuple(hunk if placed else Hunk(None, None, hunk.lines) for hunk in lines.diff(before, after))


def _inner_hunks(old: bytes, new: bytes) -> tuple[Hunk, ...] | None:
    """Only what lies between a piece's first and last line end is certain to be whole lines."""

    def cut(piece: bytes) -> tuple[tuple[bytes, bytes], bytes]:
        start, end = piece.find(b"\n") + 1, piece.rfind(b"\n") + 1
        return (piece[:start], piece[end:]), piece[start:end]

    (old_edges, before), (new_edges, after) = cut(old), cut(new)
    return _hunks(before, after, placed=False) if old_edges == new_edges else None


class FileTools:
    """Follows one session.

    Someone may have changed a file since the session saw it. So what was seen gives only hunks, which a
    revert checks against the disk, and never a file's earlier content.
    """

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}

    def show(self, path: str, text: str) -> None:
        """Note lines that a tool read from a file."""
        data, seen = _true_bytes(text), self._seen.get(path)
        if data and not (seen and data in seen.data):
            self._keep(path, data, whole=False)

    def next_turn(self) -> None:
        """An empty text gives a hunk no context by which to notice that the file has been filled since."""
        self._seen = {path: seen for path, seen in self._seen.items() if seen.data}

    def create(self, path: str, text: object, *, certain: bool = True) -> Change:
        after = self.overwrite(path, text).after
        return Change(path, Kind.CREATE, ABSENT, after, doubts=() if certain else (Doubt.OVERWRITE,))

    def overwrite(self, path: str, text: object) -> Change:
        data = _true_bytes(text)
        self._keep(path, data, whole=True)
        return Change(path, Kind.EDIT, UNKNOWN, UNKNOWN if data is None else Side.of(data))

    def append(self, path: str, text: object) -> Change:
        """Unless the file was seen whole, its last line may have been open, or there may have been none."""
        seen, data = self._seen.pop(path, None), _true_bytes(text)
        if seen is None or not seen.whole or data is None:
            return Change(path, Kind.EDIT)
        self._keep(path, seen.data + data, whole=True)
        return Change(path, Kind.EDIT, hunks=_hunks(seen.data, seen.data + data, placed=True))

    def replace(
        self, path: str, old: object, new: object, *, matches: int | None = None, normalised: bool = False
    ) -> Change:
        """`matches` says that the file had that many and all were replaced; otherwise the first was."""
        seen, was, now = self._seen.pop(path, None), _true_bytes(old), _true_bytes(new)
        if not was or now is None:
            return Change(path, Kind.EDIT)
        before = seen.data if seen else b""
        if normalised:
            before, was, now = map(lines.normalise, (before, was, now))
        hunks = None
        if seen and was in before and matches in (None, before.count(was)):
            after = before.replace(was, now, matches or 1)
            hunks = _hunks(before, after, seen.whole)
            self._keep(path, after, seen.whole and not normalised)
        elif matches in (None, 1):
            hunks = _inner_hunks(was, now)
        return Change(path, Kind.EDIT, hunks=hunks, normalised=normalised)

    def move(self, path: str, target: str) -> Change:
        data, whole = self._seen.pop(path, (None, False))
        self._keep(target, data, whole)
        return Change(target, Kind.RENAME, hunks=(), original_path=path)

    def delete(self, path: str) -> Change:
        self._seen.pop(path, None)
        return Change(path, Kind.DELETE, UNKNOWN, ABSENT)

    def _keep(self, path: str, data: bytes | None, whole: bool) -> None:
        self._seen.pop(path, None)
        if data is not None:
            self._seen[path] = _Seen(data, whole)
        while sum(len(seen.data) for seen in self._seen.values()) > _MOST_BYTES:
            del self._seen[next(iter(self._seen))]


# Pairs tool calls with outcomes that arrive as messages of their own.

# Some providers number the calls of each response afresh: `call_0`, `functions.read_file:1`.
_COUNTED = re.compile(r"(?:^|[\W_])\d{1,4}$")


def decoded_arguments(arguments: object) -> object:
    """Arguments are often a string of JSON. One that the model got wrong stays a string."""
    try:
        return decode_json(arguments.encode())[0] if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments


@dataclass
class _Waiting:
    given_id: str | None
    call: ToolCall
    message: str


class OpenCalls:
    """The calls of one session that have no outcome yet."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []  # the latest message's first
        self._messages: dict[str, MessageRecord] = {}
        self._ids: set[str] = set()

    def open(self, message: MessageRecord) -> MessageRecord:
        """The message, with ids for its calls that are unique in the session."""
        parts, opened = list(message.parts), []
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                name = part.id or ""
                if not name or name in self._ids or _COUNTED.search(name):
                    name = f"{name or 'call'}-{message.key}-{index}"
                self._ids.add(name)
                parts[index] = call = replace(part, id=name)
                opened.append(_Waiting(part.id, call, message.key))
        if opened:
            self._waiting[:0] = opened
            self._messages[message.key] = message = replace(message, parts=parts)
        return message

    def find(self, given_id: str | None, name: str | None) -> ToolCall | None:
        """The call that an outcome answers. Without an id, only a sole call of that name will do."""
        if given_id:
            return next((each.call for each in self._waiting if each.given_id == given_id), None)
        latest = [each.call for each in self._waiting if each.message == self._waiting[0].message]
        fitting = [call for call in latest if name in (None, call.name)]
        return fitting[0] if len(fitting) == 1 else None

    def close(self, call: ToolCall) -> MessageRecord:
        """The message that made a call from `find`, now holding the call as given here."""
        waiting = next(each for each in self._waiting if each.call.id == call.id)
        self._waiting.remove(waiting)
        message = self._messages.pop(waiting.message)
        message = replace(message, parts=[call if part is waiting.call else part for part in message.parts])
        if any(each.message == message.key for each in self._waiting):
            self._messages[message.key] = message
        return message


def outcome_of(call: ToolCall) -> ToolCall:
    """What a result's own message holds. Action and effects stay with the call, so that they count once."""
    return ToolCall(call.name, call.id, result=call.result, error=call.error, duration_ms=call.duration_ms)


class ToolTable:
    """An agent's tool names by what they do. Whether a call can change files is decided only here."""

    def __init__(self, names: Mapping[Action, str], *, harmless: str = "", may_write: str = "") -> None:
        """Names are separated by spaces. `harmless` and `may_write` list exceptions to their action."""
        self._actions = {name: action for action, group in names.items() for name in group.split()}
        self._harmless, self._may_write = harmless.split(), may_write.split()

    def __contains__(self, name: str) -> bool:
        return name in self._actions

    def action(self, name: str) -> Action:
        return self._actions.get(name, Action.OTHER)

    def effects(self, name: str, command: str | None = None) -> Effects:
        """What a call may have changed, until an edit is stored for it. An unknown tool may have written.

        `command` is the POSIX shell line that it ran, where that is known.
        """
        action = self._actions.get(name)
        if name in self._harmless:
            return Effects.NONE
        if action is Action.RUN and command is not None:
            return command_effects(command)
        if action in (None, Action.EDIT, Action.RUN) or name in self._may_write:
            return Effects.UNRECORDED
        return Effects.NONE


# None of these can write, whatever its options.
_READERS = frozenset(
    {
        "cat",
        "cd",
        "cut",
        "diff",
        "du",
        "echo",
        "grep",
        "head",
        "ls",
        "nl",
        "pwd",
        "stat",
        "tail",
        "wc",
        "which",
    }
)
_GIT_READERS = frozenset({"blame", "diff", "log", "ls-files", "rev-parse", "show", "status"})
_HARMLESS_REDIRECTION = re.compile(r"\d?>\s*/dev/null(?![^\s;|&])|2>&1(?![^\s;|&])")
_SUBSTITUTION_OR_REDIRECTION = re.compile(r"[`>\n]|[$<]\(")
_SED_PRINT = re.compile(r"[\d,$]+p")
_SEPARATORS = frozenset({"|", "||", "&&", ";", "&"})


def command_effects(command: str) -> Effects:
    """`NONE` only for a command that certainly wrote nothing, so that warnings stay worth reading."""
    command = _HARMLESS_REDIRECTION.sub("", command.strip())
    if len(command) > 2000 or _SUBSTITUTION_OR_REDIRECTION.search(command):
        return Effects.UNRECORDED
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word not in _SEPARATORS:
                words.append(word)
                if not word.strip("()|&;<") or not _may_only_read(words[0]):
                    return Effects.UNRECORDED
            elif _only_reads(words):
                words = []
            else:
                return Effects.UNRECORDED
    except ValueError:
        return Effects.UNRECORDED
    return Effects.NONE if _only_reads(words) else Effects.UNRECORDED


def _may_only_read(program: str) -> bool:
    return program in _READERS or program in ("git", "rg", "sed")


def _only_reads(words: list[str]) -> bool:
    match words:
        case ["git", verb, *options]:
            return verb in _GIT_READERS and not any(option.startswith("--out") for option in options)
        case ["rg", *options]:
            return not any(option.startswith("--pre") for option in options)
        case ["sed", "-n", script, *files]:
            return bool(_SED_PRINT.fullmatch(script)) and not any(name.startswith("-") for name in files)
        case _:
            return bool(words) and words[0] in _READERS
