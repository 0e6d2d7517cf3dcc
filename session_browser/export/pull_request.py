"""Markdown that fits a pull request: each turn's prompt, last answer and changes, cut down until it does."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from session_browser.domain.text import count
from session_browser.export import markdown
from session_browser.export.document import Document, Heading, Prompt, Reply, TurnSection
from session_browser.export.job import Job

LIMIT = 65_536  # GitHub's, for a description or a comment
_SHORTEST, _LONGEST = 200, 8000  # of a prompt or an answer
_LISTED_FILES = 12


class _File(NamedTuple):
    line: str
    diff: str  # empty if it could never fit


class _Turn(NamedTuple):
    heading: Heading
    prompt: str
    answer: str
    files: list[_File]
    session: str = ""  # of the first turn of each, where there are several


def write(job: Job, out: BinaryIO) -> list[str]:
    document = Document(job)
    turns = [_brief(section) for section in document.sections()]
    facts = dict(document.facts())
    about = " · ".join(markdown.inline(facts[name]) for name in ("Agent", "Model", "Started"))
    head = [f"# {markdown.inline(document.title[:_SHORTEST])}", about, *_remarks(job.extent())]
    return _fit(head, turns, job, out)


def write_branch(title: str, about: str, jobs: Sequence[Job], out: BinaryIO) -> list[str]:
    turns: list[_Turn] = []
    for job in jobs:
        document = Document(job)
        first, *rest = map(_brief, document.sections())
        turns += [
            first._replace(session=f"{document.title[:_SHORTEST]} ({dict(document.facts())['Agent']})"),
            *rest,
        ]
    return _fit([f"# {markdown.inline(title)}", markdown.inline(about)], turns, jobs[-1], out)


def _fit(head: list[str], turns: list[_Turn], job: Job, out: BinaryIO) -> list[str]:

    def page(shown: int, length: int, largest_diff: int) -> str:
        paragraphs = [each for turn in turns[:shown] for each in _paragraphs(turn, length, largest_diff)]
        is_cut = length < _LONGEST or any(not 0 < len(f.diff) <= largest_diff for t in turns for f in t.files)
        rest = f"{count(len(turns) - shown, 'later turn')} did not fit." * (shown < len(turns))
        end = _remarks(rest, "Shortened to fit a pull request." * is_cut, job.masking())
        return "\n\n".join([*head, *paragraphs, *end]) + "\n"

    def too_long(*settings: int) -> bool:
        return len(page(*settings).encode("utf-16-le", "replace")) // 2 > LIMIT

    # Every turn comes first, then the words, then the diffs from the smallest up.
    most = min(len(turns), LIMIT // 20)
    shown = bisect_left(range(1, most + 1), True, key=lambda each: too_long(each, _SHORTEST, 0))
    lengths = range(_SHORTEST, _LONGEST + 1, 100)
    length = lengths[max(0, bisect_left(lengths, True, key=lambda each: too_long(shown, each, 0)) - 1)]
    sizes = sorted({0, *(len(file.diff) for turn in turns[:shown] for file in turn.files)})
    size = sizes[max(0, bisect_left(sizes, True, key=lambda each: too_long(shown, length, each)) - 1)]
    out.write(page(shown, length, size).encode())
    return []


def _remarks(*texts: str) -> list[str]:
    return [f"*{text}*" for text in texts if text]


def _brief(section: TurnSection) -> _Turn:
    prompt = "\n\n".join(block.text for block in section.blocks if isinstance(block, Prompt))
    answer = next((block.text for block in reversed(section.blocks) if isinstance(block, Reply)), "")
    files = []
    for file in section.files:
        counts = f", +{file.added} −{file.removed}" if file.hunks else ""
        diff = "\n\n".join(markdown.of_file(file))
        files.append(
            _File(f"- {markdown.inline(file.name)} ({file.verb}{counts})", diff if len(diff) < LIMIT else "")
        )
    return _Turn(section.heading, prompt[: _LONGEST + 1], answer[: _LONGEST + 1], files)


def _paragraphs(turn: _Turn, length: int, largest_diff: int) -> Iterator[str]:
    def cut(text: str) -> str:
        return text if len(text) <= length else text[:length].rstrip() + "…"

    marks = "".join(f" ({mark})" for mark in turn.heading.marks)
    if turn.session:
        yield f"---\n\n**{markdown.inline(turn.session)}**"
    yield f"## Turn {turn.heading.number}{marks}"
    if turn.prompt:
        yield markdown.fenced(cut(turn.prompt))
    if turn.answer:
        yield markdown.reply(cut(turn.answer))
    if turn.files:
        more = [f"- and {count(len(turn.files) - _LISTED_FILES, 'more file')}"] * (
            len(turn.files) > _LISTED_FILES
        )
        yield "\n".join([*(file.line for file in turn.files[:_LISTED_FILES]), *more])
    if diffs := [file.diff for file in turn.files if 0 < len(file.diff) <= largest_diff]:
        yield markdown.details(f"Diff of {count(len(diffs), 'file')}", diffs)
