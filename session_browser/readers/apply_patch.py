"""The `*** Begin Patch` format, in which several agents ask for edits.

A patch is a request, not a record: it has no line numbers, its lines are matched loosely, and it
holds no text for a file that it deletes or replaces.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from session_browser.diff.lines import CONTEXT, Span, group, split
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Hunk, Kind, Side
from session_browser.domain.messages import Effects
from session_browser.shell.quick import command_effects

_FILE = re.compile(r"\*\*\* (Add|Delete|Update) File: (.+)")
_KINDS = {"Add": Kind.CREATE, "Delete": Kind.DELETE, "Update": Kind.EDIT}
_MOVE = "*** Move to: "
_ENVELOPE = re.compile(
    r"\s*(?:<<\S+\s+)?\*\*\* Begin Patch[ \t\r]*\n(.*\n|)[ \t]*\*\*\* End Patch\s*\w*\s*", re.S
)
_CALL = re.compile(
    r"""\s*(?:set\ -[euo a-z]+[;\n]\s*)?(?:cd\ +(?P<folder>[\w./-]+|'[^']*'|"[^"$`\\]*")\ *(?:&&|;|\n)\s*)?
    apply_?patch\ *""",
    re.X,
)
# The shell also takes the end of its input for the end of a here-document.
_HERE_DOCUMENT = re.compile(
    r"""<<\ *(?P<quote>['"]?)(?P<word>\w+)(?P=quote)\ *\n(?P<patch>.*?)(?:(?<=\n)(?P=word)(?:\n|\Z)|\Z)""",
    re.S,
)


class _Pair(NamedTuple):
    """A line before and after the patch. None where it was added or removed."""

    before: bytes | None
    after: bytes | None


class Chunk(Struct):
    lines: list[bytes]  # as in a `Hunk`
    anchor: bytes | None = None  # a line somewhere above the chunk
    at_end: bool = False


class FilePatch(Struct):
    """What a patch asks of one file. Paths are as written in the patch."""

    path: str
    kind: Kind  # CREATE, DELETE or EDIT; an edit may also move the file
    move_to: str | None = None
    content: bytes = b""
    chunks: list[Chunk] = []
    had_crlf: bool = False

    def change(self) -> Change:
        """The change as far as the patch alone shows it, given that it was applied."""
        if self.kind is Kind.CREATE:
            after = Side(Content.TEXT if self.had_crlf else Content.BYTES, self.content)
            return Change(self.path, Kind.CREATE, ABSENT, after, doubts=(Doubt.OVERWRITE,))
        if self.kind is Kind.DELETE:
            return Change(self.path, Kind.DELETE, UNKNOWN, ABSENT, doubts=(Doubt.MODE,))
        changing = (chunk for chunk in self.chunks if any(line[:1] != b" " for line in chunk.lines))
        hunks = tuple(Hunk(None, None, tuple(chunk.lines)) for chunk in changing)
        moved = self.move_to not in (None, self.path)
        return Change(
            self.move_to or self.path,
            Kind.RENAME if moved else Kind.EDIT,
            hunks=hunks,
            normalised=True,
            original_path=self.path if moved else None,
            doubts=(Doubt.LINE_ENDS, Doubt.MODE) if moved else (Doubt.LINE_ENDS,),
        )


def patch_paths(patch: str) -> list[str]:
    """The files that a patch names, even if it is malformed."""
    headings = (_FILE.match(line) for line in patch.split("\n"))
    return list(dict.fromkeys(heading[2].strip() for heading in headings if heading))


def patch_in_command(command: str) -> tuple[str, str] | None:
    """The folder and the patch of a shell command that changes files only by applying one."""
    if not (call := _CALL.match(command)):
        return None
    folder, rest = (call["folder"] or ".").strip("'\""), command[call.end() :]
    if found := _HERE_DOCUMENT.match(rest):
        patch, after, expands = found["patch"], rest[found.end() :], not found["quote"]
        if after.strip() and command_effects(after) is not Effects.NONE:
            return None
        return None if expands and re.search(r"[$`\\]", patch) else (folder, patch)
    try:
        (patch,) = shlex.split(rest)
    except ValueError:
        return None
    return None if rest[:1] != "'" and re.search("[$`]", rest) else (folder, patch)


def parse_patch(patch: str) -> list[FilePatch]:
    """Raises ValueError for anything that is not plainly a patch."""
    envelope = _ENVELOPE.fullmatch(patch)
    if not envelope:
        raise ValueError("the patch lacks its first or last line")
    files: list[FilePatch] = []
    bodies: list[list[str]] = []
    for line in envelope[1].split("\n")[:-1]:
        if heading := _FILE.match(line):
            files.append(FilePatch(heading[2].strip(), _KINDS[heading[1]]))
            bodies.append([])
        elif files:
            bodies[-1].append(line.removesuffix("\r"))
            files[-1].had_crlf |= line.endswith("\r")
        elif line.strip():
            raise ValueError("the patch has text before its first file")
    for file, body in zip(files, bodies, strict=True):
        _parse_body(file, body)
    return files


def apply_chunks(chunks: Sequence[Chunk], text: bytes, whole: bool) -> tuple[tuple[Hunk, ...], bytes] | None:
    """Apply chunks as Codex does, giving numbered hunks with context, and the new text.

    `text` is the file, or its first lines if not `whole`. None if a chunk cannot be located in it.
    """
    old = split(text)
    pairs: list[_Pair] = []
    appended: list[_Pair] = []
    done = at = 0
    for chunk in chunks:
        if chunk.anchor is not None:
            anchor = _find_lines(old, [chunk.anchor], at, whole)
            if anchor is None:
                return None
            at = anchor + 1
        if whole and all(line[:1] == b"+" for line in chunk.lines):
            appended += [_Pair(None, line[1:]) for line in chunk.lines]
            continue
        found = _locate(old, chunk, at, whole)
        if found is None:
            return None
        at, lines = found
        pairs += [_Pair(line, line) for line in old[done:at]]
        for line in lines:
            if line[:1] == b"+":
                pairs.append(_Pair(None, line[1:]))
            else:
                pairs.append(_Pair(old[at], None if line[:1] == b"-" else line[1:]))
                at += 1
        done = at
    pairs += [_Pair(line, line) for line in old[done:]]
    if whole:
        pairs = _finish_file(pairs, appended)
    new = [after for _, after in pairs if after is not None]
    return tuple(group(old, new, _changed_spans(pairs), CONTEXT)), b"".join(new)


def _parse_body(file: FilePatch, body: list[str]) -> None:
    if file.kind is Kind.EDIT:
        if body and body[0].startswith(_MOVE):
            file.move_to = body.pop(0).removeprefix(_MOVE).strip()
        file.chunks = _parse_chunks(body)
        return
    while body and not body[-1].strip():
        body.pop()
    if any(file.kind is Kind.DELETE or not line.startswith("+") for line in body):
        raise ValueError(f"the patch has a stray line for {file.path}")
    file.content = "".join(line[1:] + "\n" for line in body).encode()


def _parse_chunks(body: list[str]) -> list[Chunk]:
    chunks: list[Chunk] = []
    for line in body:
        if line.rstrip() == "@@" or line.startswith("@@ "):
            chunks.append(Chunk([], line[3:].encode() or None))
        elif line.rstrip() == "*** End of File" and chunks:
            chunks[-1].at_end = True
        elif line[:1] not in " +-":
            raise ValueError("a line of the patch has no marker")
        elif line or (chunks and not chunks[-1].at_end):
            if not chunks:
                chunks.append(Chunk([]))
            chunks[-1].lines.append((line or " ").encode() + b"\n")
    return chunks


def _locate(old: list[bytes], chunk: Chunk, start: int, whole: bool) -> tuple[int, list[bytes]] | None:
    """Where a chunk begins, and its lines. A blank last line of context is dropped if it is in the way."""
    attempts = [chunk.lines]
    if whole and chunk.lines[-1:] == [b" \n"]:
        attempts.append(chunk.lines[:-1])
    for attempt in attempts:
        wanted = [line[1:-1] for line in attempt if line[:1] != b"+"]
        if wanted and (whole or not chunk.at_end):
            first = max(start, len(old) - len(wanted)) if chunk.at_end else start
            if (at := _find_lines(old, wanted, first, whole)) is not None:
                return at, attempt
    return None


def _find_lines(old: list[bytes], wanted: list[bytes], start: int, whole: bool) -> int | None:
    # A loose match counts only if there is no exact one, which a part of the file cannot show.
    forms: list[Callable[[bytes], bytes]] = [bytes, bytes.rstrip, bytes.strip] if whole else [bytes]
    for form in forms:
        have = [form(line.removesuffix(b"\n")) for line in old]
        want = [form(line) for line in wanted]
        for at in range(start, len(have) - len(want) + 1):
            if have[at] == want[0] and have[at : at + len(want)] == want:
                return at
    return None


def _finish_file(pairs: list[_Pair], appended: list[_Pair]) -> list[_Pair]:
    """The tool appends above a blank last line, ends every line, and drops one blank last line."""
    end = len(pairs)
    if pairs and pairs[-1].before == b"\n":
        end -= 1
    pairs = pairs[:end] + appended + pairs[end:]
    pairs = [_Pair(before, after and after.removesuffix(b"\n") + b"\n") for before, after in pairs]
    last = max((at for at, (_, after) in enumerate(pairs) if after is not None), default=None)
    if last is not None and pairs[last].after == b"\n":
        pairs[last] = _Pair(pairs[last].before, None)
    return pairs


def _changed_spans(pairs: list[_Pair]) -> list[Span]:
    spans = []
    old = new = 0
    for same, run in groupby(pairs, lambda pair: pair.before == pair.after):
        old_start, new_start = old, new
        for before, after in run:
            if before is not None:
                old += 1
            if after is not None:
                new += 1
        if not same:
            spans.append(Span(old_start, old, new_start, new))
    return spans
