"""Changes from the whole texts that Cursor kept, or else from what the model asked for."""

from contextlib import suppress

from msgspec.structs import replace

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Kind, Side
from session_browser.domain.messages import Action, ToolCall
from session_browser.readers.apply_patch import parse_patch, patch_paths
from session_browser.readers.cursor.tools import file_of
from session_browser.readers.file_tools import FileTools
from session_browser.readers.values import as_object, as_text
from session_browser.readers.vscode import doubts_about, editor_text


def between(path: str, before: str | None, after: str, *, created: bool) -> Change:
    """None is a text that was not kept."""
    if created and not before:
        return Change(path, Kind.CREATE, ABSENT, editor_text(after))
    if before is None:
        return Change(path, Kind.EDIT, UNKNOWN, editor_text(after))
    if not before:  # this is how Cursor records both an empty file and none
        return Change(path, Kind.CREATE, ABSENT, editor_text(after), doubts=(Doubt.OVERWRITE,))
    return Change(path, Kind.EDIT, editor_text(before), editor_text(after), doubts=doubts_about(before))


def deleted(path: str, content: str | None) -> Change:
    """An empty text is also what stands for a file too large or too odd to read."""
    lost = Side.of(content.encode()) if content and not doubts_about(content) else UNKNOWN
    return Change(path, Kind.DELETE, lost, ABSENT)


def intended(call: ToolCall) -> list[Change]:
    """None of these has a file's earlier text or a line number, so a revert refuses it or warns."""
    if call.action is not Action.EDIT or call.failed:
        return []
    given, path = as_object(call.arguments), file_of(call.arguments)
    patch = as_text(call.arguments) or as_text(given.get("patch")) or as_text(given.get("input"))
    if patch and (named := patch_paths(patch)):
        with suppress(ValueError):
            return [file.change() for file in parse_patch(patch)]
        return [Change(each, Kind.EDIT) for each in named]
    if path is None:
        return []
    if call.name == "Delete":
        return [deleted(path, None)]
    if (text := as_text(given.get("contents"))) is not None:
        return [between(path, None, text, created=False)]
    if call.name != "Edit" or given.get("replace_all"):
        return [Change(path, Kind.EDIT)]
    change = FileTools().replace(path, given.get("old_string"), given.get("new_string"), normalised=True)
    return [replace(change, hunks=change.hunks or None)]
