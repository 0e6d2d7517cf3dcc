"""What an edit tool says that it did. This is all there is for a file that the snapshots leave out.

OpenCode keeps line ends in patches and whole texts, but not a BOM or stray bytes.
"""

import re
from collections.abc import Iterator

from msgspec import structs

from session_browser.diff import lines
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Hunk, Kind, Side
from session_browser.readers.file_tools import FileTools
from session_browser.readers.opencode.database import Message
from session_browser.readers.opencode.tools import Call
from session_browser.readers.values import Json, as_list, as_object, as_text, as_true_text

REPLACED = "\ufffd".encode()
_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


def parse_patch(patch: object) -> tuple[Hunk, ...] | None:
    """None unless each hunk has the lines that it announces."""
    if not isinstance(patch, str) or not patch:
        return None
    found: list[tuple[re.Match[bytes], list[bytes]]] = []
    for line in lines.split(patch.encode()):
        if header := _HUNK.match(line):
            found.append((header, []))
        elif found and line.startswith(b"\\") and found[-1][1]:
            found[-1][1][-1] = found[-1][1][-1].removesuffix(b"\n")
        elif found and line[:1] in b" +-":
            found[-1][1].append(line if line.endswith(b"\n") else line + b"\n")
    hunks = []
    for header, body in found:
        old_start, old, new_start, new = (int(number or 1) for number in header.groups())
        hunk = Hunk(max(old_start - bool(old), 0), max(new_start - bool(new), 0), tuple(body))
        if (len(hunk.old), len(hunk.new)) != (old, new):
            return None
        hunks.append(hunk)
    return tuple(hunks)


def summary_items(message: Message, root: str | None) -> dict[str, Json]:
    """By absolute path, what changed between the first and last snapshot of the responses to a message."""
    items = map(as_object, as_list(as_object(message.data.get("summary")).get("diffs")))
    return {paths.absolute(name, root): item for item in items if (name := as_text(item.get("file")))}


def whole_texts(item: Json) -> tuple[bytes, bytes] | None:
    """Both sides of a summary's item, whose patch has the whole file as context."""
    before, after = as_text(item.get("before")), as_text(item.get("after"))
    if before is not None and after is not None:
        return (before.encode(), after.encode()) if before or after else None  # as for a binary file
    match parse_patch(item.get("patch")):
        case (Hunk(0, 0) as hunk,):
            return b"".join(hunk.old), b"".join(hunk.new)
        case () if item.get("status") in ("added", "deleted"):
            return b"", b""
        case _:
            return None


def sides_of(texts: tuple[bytes, bytes] | None, status: object) -> tuple[Side, Side]:
    """As text if the file on disk can show its true form, BOM included; otherwise with their line ends."""
    before, after = texts or (b"", b"")
    if status not in ("added", "deleted", "modified") and not (before and after):
        texts = None  # absent or empty
    both = before + after
    alike = both.count(b"\r\n") in (0, both.count(b"\n")) and (b"\r\n" in before) <= (b"\r\n" in after)

    def side(data: bytes) -> Side:
        if texts is None or REPLACED in data:
            return UNKNOWN
        as_bytes = status == "deleted" or not alike or (b"\r\n" in after and b"\n" not in before)
        return Side.of(data) if as_bytes else Side(Content.TEXT, lines.normalise(data))

    return ABSENT if status == "added" else side(before), ABSENT if status == "deleted" else side(after)


def changes_of(call: Call, directory: str | None) -> Iterator[Change]:
    """Takes a call that succeeded. Paths are absolute."""
    named = [paths.absolute(name, directory) for name in call.named_files]
    if files := [as_object(each) for each in as_list(call.metadata.get("files"))]:
        asked = [line[1:] for line in lines.split(_bytes(call.input.get("patchText")))]
        for file in files:
            if path := as_text(file.get("filePath")):
                yield _patched(paths.absolute(path, directory), file, asked, directory)
    elif call.name == "write" and named:
        yield _written(named[0], call.input.get("content"), call.metadata.get("exists"))
    elif call.name == "edit" and named:
        yield _edited(named[0], call.input, call.metadata)
    elif named and (results := as_list(call.metadata.get("results"))):
        for given, result in zip(as_list(call.input.get("edits")), results, strict=False):
            yield _edited(named[0], as_object(given), as_object(result))
    else:
        yield from (Change(path, Kind.EDIT) for path in named)


def _bytes(text: object) -> bytes:
    return (as_text(text) or "").encode()


def _written(path: str, content: object, existed: object) -> Change:
    known = as_true_text(content) is not None
    after = Side(Content.TEXT, lines.normalise(_bytes(content))) if known else UNKNOWN
    return (
        Change(path, Kind.CREATE, ABSENT, after) if existed is False else Change(path, Kind.EDIT, after=after)
    )


def _edited(path: str, given: Json, metadata: Json) -> Change:
    old, new, recorded = given.get("oldString"), given.get("newString"), as_object(metadata.get("filediff"))
    if old == "":  # older versions let this overwrite a file
        return structs.replace(_written(path, new, False), doubts=(Doubt.OVERWRITE,))
    if "before" in recorded and (pair := sides_of(whole_texts(recorded), "modified"))[0].known:
        return Change(path, Kind.EDIT, *pair)
    if (hunks := parse_patch(recorded.get("patch") or metadata.get("diff"))) is None:
        if given.get("replaceAll"):
            return Change(path, Kind.EDIT)
        return FileTools().replace(path, old, new, normalised=True)
    if metadata.get("keepsIndent"):
        return _from_hunks(Change(path, Kind.EDIT, normalised=True), hunks, None)
    pieces = [lines.split(_bytes(piece)) for piece in (old, new)]
    # A piece's first line may begin anywhere, so it is the weaker evidence.
    indent = _lost_indent(hunks, [line for piece in pieces for line in piece[1:]])
    if indent is None:
        indent = _lost_indent(hunks, [line for piece in pieces for line in piece[:1]])
    return _from_hunks(Change(path, Kind.EDIT, normalised=True), hunks, indent)


def _patched(path: str, file: Json, asked: list[bytes], directory: str | None) -> Change:
    hunks = parse_patch(file.get("patch") or file.get("diff"))
    texts = whole_texts(file) if "before" in file else None
    if file.get("type") == "add":
        added = b"".join(
            line for hunk in _indented(hunks or (), _lost_indent(hunks, asked)) for line in hunk.new
        )
        after = sides_of(texts or (None if hunks is None else (b"", added)), "added")[1]
        return Change(path, Kind.CREATE, ABSENT, after, doubts=(Doubt.OVERWRITE,))
    if file.get("type") == "delete":
        if texts or not hunks:
            return Change(path, Kind.DELETE, *sides_of(texts, "deleted"))
        # Had every line been indented, nothing would show it.
        return Change(path, Kind.DELETE, *sides_of(whole_texts(file), "deleted"), doubts=(Doubt.INDENT,))
    change = Change(path, Kind.EDIT, *sides_of(texts, "modified"))
    if target := as_text(file.get("movePath")):
        moved = paths.absolute(target, directory)
        change = structs.replace(change, path=moved, kind=Kind.RENAME, original_path=path)
    return change if change.whole or hunks is None else _from_hunks(change, hunks, _lost_indent(hunks, asked))


def _from_hunks(change: Change, hunks: tuple[Hunk, ...], indent: bytes | None) -> Change:
    every = [line for hunk in hunks for line in hunk.lines]
    removed = [line[1:] for line in every if line.startswith(b"-")]
    if any(REPLACED in line for line in removed):
        return change
    doubts = [Doubt.ENCODING] * any(REPLACED in line for line in every)
    doubts += [Doubt.INDENT] * bool(indent and not all(map(bytes.strip, removed)))
    return structs.replace(change, hunks=_indented(hunks, indent), doubts=tuple(doubts))


def _lost_indent(hunks: tuple[Hunk, ...] | None, asked: list[bytes]) -> bytes | None:
    """A tool's patch lacks the indentation that its lines share, but the lines asked for have it.

    A wrong answer gives context that the disk does not have, so a revert refuses it.
    """
    indents: dict[bytes, set[bytes]] = {}
    for line in asked:
        indents.setdefault(line.strip(), set()).add(_indent(line))
    common: set[bytes] | None = None
    for marker in (b"+", b"-"):  # added lines are written as asked, whereas removed ones match loosely
        for line in (line[1:] for hunk in hunks or () for line in hunk.lines if line[:1] == marker):
            if line.strip() and line.strip() in indents:
                kept = _indent(line)
                lost = {full.removesuffix(kept) for full in indents[line.strip()] if full.endswith(kept)}
                common = lost if common is None else common & lost
        if common:
            return min(common, key=lambda indent: (len(indent), indent))
    return None


def _indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _indented(hunks: tuple[Hunk, ...], indent: bytes | None) -> tuple[Hunk, ...]:
    def restored(line: bytes) -> bytes:
        untouched = not line[1:].strip(b"\r\n") or line.startswith((b"---", b"+++"))
        return line if untouched else line[:1] + (indent or b"") + line[1:]

    return tuple(structs.replace(hunk, lines=tuple(map(restored, hunk.lines))) for hunk in hunks)
