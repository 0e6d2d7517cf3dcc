"""The changes that the editor's completed calls made."""

from session_browser.domain import paths
from session_browser.domain.changes import Change, Doubt, Hunk, Kind
from session_browser.domain.messages import ToolCall
from session_browser.readers.cursor import tools
from session_browser.readers.cursor.rows import Rows
from session_browser.readers.cursor.tools import file_of
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text
from session_browser.readers.vscode import editor_text, path_of


class BubbleEdits:
    """Follows one conversation."""

    def __init__(self, rows: Rows, composer: Json) -> None:
        self._rows = rows
        states = as_object(composer.get("originalFileStates")).items()
        self._originals = [(path_of(uri) or "", as_object(state)) for uri, state in states]
        self._new = {
            path_of(as_object(each).get("uri")) for each in as_list(composer.get("newlyCreatedFiles"))
        }
        self._touched: set[str] = set()

    def of(self, bubble: str, call: ToolCall, used: Json, result: Json) -> list[Change]:
        path = file_of(used) or file_of(call.arguments)
        if path is None:
            return tools.requested_changes(call)
        if call.name == "Delete":
            self._touched.discard(path)
            return [tools.deletion_of(path, None)]
        original, again = self._original(bubble, path), path in self._touched
        self._touched.add(path)
        created = bool(result.get("fileWasCreated") or original.get("isNewlyCreated"))
        created |= path in self._new and not again and "beforeContentId" in result
        before, after = (self._rows.content(result.get(f"{side}ContentId")) for side in ("before", "after"))
        hunks = _hunks(result)
        if after is None:
            before = "" if created else as_text(original.get("content"))
            after = _patched(before, hunks) if hunks and before is not None else None
        if after is None and created:
            after = as_text(as_object(call.arguments).get("contents"))
        if after is not None:
            change = tools.change_between(path, before, after, created=created)
            if again and before == "" and not created:  # an earlier call shows that the file was there
                change = Change(path, Kind.EDIT, editor_text(""), change.after)
            return [change]
        if hunks:
            shown = tuple(map(_without_last_empty_line, hunks))
            return [Change(path, Kind.EDIT, hunks=shown, normalised=True, doubts=(Doubt.LINE_ENDS,))]
        return tools.requested_changes(call) or [Change(path, Kind.EDIT)]

    def _original(self, bubble: str, path: str) -> Json:
        """The file as it was before this very call, if it was the first to touch it."""
        for name, state in self._originals:
            same = f"/{paths.absolute(name, None)}".endswith("/" + paths.absolute(path, None))
            if same and state.get("firstEditBubbleId") == bubble:
                return state
        return {}


def _hunks(result: Json) -> list[Hunk]:
    """Each line of a chunk is a marker, a space and the text. Anything else is not trusted."""
    hunks = []
    for chunk in map(as_object, as_list(as_object(result.get("diff")).get("chunks"))):
        lines = (as_text(chunk.get("diffString")) or "").replace("\r\n", "\n").removesuffix("\n").split("\n")
        old, new = (max(as_count(chunk.get(f"{side}Start")) - 1, 0) for side in ("old", "new"))
        hunk = Hunk(old, new, tuple(f"{line[:1]}{line[2:]}\n".encode() for line in lines))
        sizes = (as_count(chunk.get("oldLines")), as_count(chunk.get("newLines")))
        if any(line[:2] not in ("  ", "+ ", "- ") for line in lines) or sizes != (
            len(hunk.old),
            len(hunk.new),
        ):
            return []
        hunks.append(hunk)
    return hunks


def _patched(text: str, hunks: list[Hunk]) -> str | None:
    """Cursor counts what follows the last line end as a line, even if it is empty."""
    lines = [f"{line}\n".encode() for line in text.replace("\r\n", "\n").split("\n")]
    if not text and not any(hunk.old for hunk in hunks):
        lines = []
    for hunk in reversed(hunks):
        span = slice(hunk.old_start, (hunk.old_start or 0) + len(hunk.old))
        if lines[span] != hunk.old:
            return None
        lines[span] = hunk.new
    return b"".join(lines)[:-1].decode()


def _without_last_empty_line(hunk: Hunk) -> Hunk:
    return Hunk(hunk.old_start, hunk.new_start, hunk.lines[:-1]) if hunk.lines[-1] == b" \n" else hunk
