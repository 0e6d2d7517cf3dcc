"""Makes changes of successful `replace` and `write_file` calls."""

import re

from session_browser.diff import lines
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.domain.messages import ToolCall
from session_browser.readers.file_tools import FileTools
from session_browser.readers.gemini_cli.state import State
from session_browser.readers.values import Json, as_object, as_text

_LOST = "\ufffd"
_MOST_KEPT = 2**20  # characters, since they are saved in every cursor
_CREATED = re.compile(r"(?:Successfully created and wrote to|Created) new file: ")
_NAMED = re.compile(r"(?:Successfully|Created) [a-z ]*file: (.*)")
_REPLACEMENTS = re.compile(r"\((\d{1,9}) replacements\)")
_AMENDED = re.compile(r"modified the `(?:new_string|content)`|were modified by a hook")
_NOT_THE_FILE = re.compile(r"\s*IMPORTANT: The file content has been truncated|Cannot display|Binary content")
_ADDED_CONTEXT = "\n\n--- Newly Discovered Project Context ---\n"


def named_in_result(tool: ToolCall) -> str | None:
    """An absolute path with more words after it, which serves only to show the folders above."""
    return found[1] if (found := _NAMED.match(as_text(tool.result) or "")) else None


def note_read(state: State, tool: ToolCall) -> None:
    given, text = as_object(tool.arguments), as_text(tool.result) or ""
    path = as_text(given.get("file_path")) or as_text(given.get("absolute_path"))
    if path and not _NOT_THE_FILE.match(text) and not given.keys() & {"offset", "start_line"}:
        _keep(state, paths.relative(path, state.workspace), text.partition(_ADDED_CONTEXT)[0])


def change_of(state: State, tool: ToolCall, display: Json, repaired: bool) -> Change | None:
    given, said = as_object(tool.arguments), as_text(tool.result) or ""
    path = as_text(display.get("filePath")) or as_text(given.get("file_path"))
    if not path:
        return None
    path = paths.relative(path, state.workspace)
    seen = state.texts.pop(path, None)
    windows = paths.is_windows(paths.absolute(path, state.workspace))
    created = display.get("isNewFile") is True or _CREATED.match(said) is not None
    old, new = as_text(display.get("originalContent")), as_text(display.get("newContent"))
    if new is not None and created:
        return Change(path, Kind.CREATE, ABSENT, _side(new, exact=not windows))
    if new is not None and old is not None and not (repaired and _LOST in old):
        return _recorded(path, tool, old, new, windows)
    if _AMENDED.search(said):  # the arguments are not what was written
        return Change(path, Kind.CREATE, ABSENT) if created else Change(path, Kind.EDIT)
    if created or tool.name == "write_file":
        text = as_text(given.get("content" if tool.name == "write_file" else "new_string"))
        _keep(state, path, text)
        after = UNKNOWN if text is None else _side(text, exact=created and not windows)
        return (
            Change(path, Kind.CREATE, ABSENT, after) if created else Change(path, Kind.EDIT, UNKNOWN, after)
        )
    matches = int(found[1]) if (found := _REPLACEMENTS.search(said)) else 1
    return _replayed(state, path, seen, given, matches)


def _side(text: str, *, exact: bool) -> Side:
    return Side.of(text.encode()) if exact else Side(Content.TEXT, _with_lf(text).encode())


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _recorded(path: str, tool: ToolCall, old: str, new: str, windows: bool) -> Change:
    # The client reads every file as UTF-8, and writes back what it made of it.
    doubts: tuple[Doubt, ...] = (Doubt.ENCODING,) if _LOST in old else ()
    if tool.name == "write_file":
        converted = "\r\n" in old or (windows and not old)
        return Change(path, Kind.EDIT, _side(old, exact=True), _side(new, exact=not converted), doubts=doubts)
    # Both sides have lost their CRs, and only the disk shows whether there were any.
    return Change(path, Kind.EDIT, _side(old, exact=False), _side(new, exact=False), doubts=doubts)


def _replayed(state: State, path: str, seen: str | None, given: Json, matches: int) -> Change:
    """The file may have changed since it was seen, so this gives only hunks, which a revert checks."""
    old, new = as_text(given.get("old_string")), as_text(given.get("new_string"))
    if seen is None or not old or new is None:
        return FileTools().replace(path, old, new, matches=matches, normalised=True)
    if seen.count(_with_lf(old)) != matches:  # the client matched loosely, so `old` is not what it removed
        return Change(path, Kind.EDIT)
    after = seen.replace(_with_lf(old), _with_lf(new))
    # The client keeps the file's last line end, or its lack of one.
    if seen.endswith("\n") != after.endswith("\n"):
        after = after + "\n" if seen.endswith("\n") else after[:-1]
    _keep(state, path, after)
    hunks = lines.diff(lines.normalise(seen.encode()), lines.normalise(after.encode()))
    return Change(path, Kind.EDIT, hunks=tuple(hunks), normalised=True)


def _keep(state: State, path: str, text: str | None) -> None:
    state.texts.pop(path, None)
    if state.replays and text is not None and _LOST not in text and len(text) <= _MOST_KEPT:
        state.texts[path] = _with_lf(text)
    while sum(map(len, state.texts.values())) > _MOST_KEPT:
        del state.texts[next(iter(state.texts))]
