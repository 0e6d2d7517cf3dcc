"""The changes that the client saw a shell command make, when it is set to watch for them."""

from collections.abc import Callable, Iterator

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.readers.claude_code import patches
from session_browser.readers.claude_code.copies import Copy
from session_browser.readers.values import Json, as_list, as_object, as_text


def is_complete(diff: Json) -> bool:
    gaps = any(diff.get(name) for name in ("moreFiles", "unavailable", "skipped"))
    return isinstance(diff.get("files"), list) and not gaps


def shell_changes(diff: Json, locate: Callable[[str], str], find: Callable[[str], Copy]) -> Iterator[Change]:
    def listed(name: str) -> list[str]:
        return [locate(path) for path in as_list(diff.get(name)) if as_text(path)]

    entries = map(as_object, as_list(diff.get("files")))
    files = {locate(path): entry for entry in entries if (path := as_text(entry.get("filePath")))}
    created, deleted = listed("createdFiles"), listed("deletedFiles")
    for path in dict.fromkeys([*files, *listed("changedFiles"), *created, *deleted]):
        entry = files.get(path, {})
        hunks = patches.parse(entry.get("hunks")) or None
        if hunks and patches.shows_lost_bytes(hunks):
            hunks = None
        if "\ufffd" in path:
            yield Change(path, Kind.EDIT)
        elif entry.get("created") or path in created:
            yield Change(path, Kind.CREATE, ABSENT, _whole(_only_lines(hunks, b"+")))
        elif entry.get("deleted") or path in deleted:
            yield _deletion(path, _only_lines(hunks, b"-"), find(path))
        else:
            yield _edit(path, hunks, find(path)) if hunks else Change(path, Kind.EDIT)


def _only_lines(hunks: patches.Hunks | None, marker: bytes) -> bytes | None:
    """The file that a lone hunk adds or removes whole."""
    if not hunks or len(hunks) > 1 or hunks[0].old_start or hunks[0].new_start:
        return None
    lines = hunks[0].lines
    return b"".join(line[1:] for line in lines) if all(line[:1] == marker for line in lines) else None


def _whole(data: bytes | None) -> Side:
    if data is None:
        return UNKNOWN
    return Side(Content.BYTES if b"\r\n" in data else Content.TEXT, data)


def _deletion(path: str, data: bytes | None, copy: Copy) -> Change:
    def loosely(text: bytes) -> bytes:
        return patches.displayed(text.replace(b"\r\n", b"\n"))

    if data is not None and copy.fresh and copy.side.whole and loosely(copy.side.data) == loosely(data):
        doubts = (Doubt.MODE,) if copy.side.mode is None else ()
        return Change(path, Kind.DELETE, copy.side, ABSENT, doubts=doubts)
    before = _whole(data)
    ends = (Doubt.LINE_ENDS,) if before.content is Content.TEXT else ()
    # One leading tab would prove that this record keeps them.
    starts = b"\n" + before.data
    indent = (Doubt.INDENT,) if b"\n  " in starts and b"\n\t" not in starts else ()
    return Change(path, Kind.DELETE, before, ABSENT, doubts=(Doubt.MODE, *ends, *indent))


def _edit(path: str, hunks: patches.Hunks, copy: Copy) -> Change:
    crlf = patches.shows_crlf(hunks)
    if copy.fresh and copy.side.whole:
        before = copy.side.data
        # Added lines are taken as they stand only if the hunks show all that is unusual about the file.
        tabs_shown = patches.shows_tabs(hunks) or patches.displayed(before) == before
        after = patches.apply(hunks, before) if tabs_shown and (crlf or b"\r\n" not in before) else None
        if after is not None:
            return Change(path, Kind.EDIT, Side.of(before), Side.of(after))
    return Change(path, Kind.EDIT, hunks=patches.unproven(hunks), normalised=not crlf)
