"""The export formats, and the ways to ask for one."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from session_browser.domain.errors import Invalid, WriteFailed
from session_browser.domain.text import moment, printable
from session_browser.export.destination import AgentFiles, open_destination
from session_browser.export.job import Choices, Detail, Job, Progress
from session_browser.export.masking.mask import Finding
from session_browser.store import sessions
from session_browser.store.archive import Archive

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Writer = Callable[[Job, BinaryIO], list[str]]
_MOST_BYTES, _LONGEST_LINE = 40_000, 2000  # what a text box lays out without a stall
_PREVIEW_FORMATS = {"html": "md"}  # the same content, without markup that nobody could read


class Format(NamedTuple):
    label: str
    suffix: str
    module: str  # has a `write` that is a Writer; named, not imported, as some take 100 ms to load
    purpose: str
    optional: frozenset[Detail] = frozenset()
    always: frozenset[Detail] = frozenset()
    masks: bool = True  # otherwise it is refused where there is a secret to mask


FORMATS: dict[str, Format] = {
    "md": Format("Markdown", ".md", "markdown", "The whole session, for notes.", frozenset(Detail)),
    "pr": Format(
        "Markdown for a pull request",
        ".md",
        "pull_request",
        "Prompts, answers and diffs, within 65,536 characters.",
        frozenset({Detail.DIFFS}),
    ),
    "html": Format("HTML", ".html", "html", "One page to read or send, light or dark.", frozenset(Detail)),
    "json": Format("JSON", ".json", "json", "For another archive, or a script.", always=frozenset(Detail)),
    "patch": Format(
        "Patch",
        ".patch",
        "patch",
        "The net change, for git apply.",
        always=frozenset({Detail.DIFFS}),
        masks=False,
    ),
    "atif": Format(
        "ATIF",
        ".atif.json",
        "atif",
        "A trajectory, for evaluation tools.",
        frozenset(Detail) - {Detail.DIFFS},
    ),
}


class Report(NamedTuple):
    warnings: list[str]
    findings: list[Finding]


def export(
    archive: Archive, session_name: str, format_name: str, out: BinaryIO, choices: Choices | None = None
) -> Report:
    """Write the session to `out`, whose own errors pass through. Masked, unless chosen otherwise."""
    write = writer(format_name)
    with archive.reading():
        job = Job(sessions.resolve(session_name), choices or Choices())
        return _report(job, write(job, out))


def export_to_file(
    archive: Archive,
    session_name: str,
    format_name: str,
    path: Path,
    choices: Choices | None = None,
    progress: Progress | None = None,
) -> Report:
    """As `export`, but the file appears whole or not at all. Raises Refused, WriteFailed or Stopped."""
    write = writer(format_name)
    with archive.reading():
        session = sessions.resolve(session_name)
        choices = choices or Choices()
        with open_destination(path, archive.path, private=not choices.masked) as out:
            job = Job(session, choices, progress)
            return _report(job, write(job, out))


def export_to_folder(
    archive: Archive,
    uids: Sequence[str],
    format_name: str,
    folder: Path,
    choices: Choices,
    progress: Progress,
) -> Iterator[tuple[Path, Report]]:
    """A file for each session that still exists. Those yielded stay, whatever happens to the rest."""
    write = writer(format_name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WriteFailed(f"{folder} cannot be used as a folder: {error.strerror}.") from error
    agents = AgentFiles()
    for uid in uids:
        with archive.reading():
            if (session := sessions.by_uid(uid)) is None:
                continue
            job = Job(session, choices, progress)
            day = "" if session.created_at is None else f"{moment(session.created_at):%Y-%m-%d}-"
            tag = re.sub(r"\W", "", uid)[-12:]
            path = folder / f"{day}{file_stem(job)}-{tag}{FORMATS[format_name].suffix}"
            with open_destination(path, archive.path, agents, private=not choices.masked) as out:
                report = _report(job, write(job, out))
        progress.finish()
        yield path, report


def _report(job: Job, warnings: list[str]) -> Report:
    lost = ["Some of this session is damaged in the archive, and is missing from the export."]
    return Report(warnings + lost * bool(job.bodies.damaged), job.mask.findings())


def file_stem(job: Job) -> str:
    title = re.sub(r"\[masked:[\w-]+\]", "", job.title(job.session, job.mask.without_findings()))
    stem = re.sub(r"\W+", "-", title.lower())[:60]
    return stem.encode()[:150].decode(errors="ignore").strip("-") or "session"


def writer(name: str) -> Writer:
    if name not in FORMATS:
        raise Invalid(f"“{name}” is not an export format. Choose one of {', '.join(FORMATS)}.")
    write: Writer = import_module(f"{__package__}.{FORMATS[name].module}").write
    return write


class Preview(NamedTuple):
    text: str
    complete: bool
    file_stem: str
    size: int  # in bytes; of the start alone, until the export has been written to its end


class _Head(io.BytesIO):
    """Keeps the start of what is written."""

    def __init__(self, full: Callable[[], None]) -> None:
        super().__init__()
        self._full, self.complete, self.size = full, True, 0

    def write(self, data: "ReadableBuffer", /) -> int:
        self.size += len(memoryview(data))
        if self.complete:
            super().write(bytes(data)[: _MOST_BYTES - self.tell()])
            if self.tell() >= _MOST_BYTES:
                self.complete = False
                self._full()
        return len(memoryview(data))


def preview(
    archive: Archive,
    uid: str,
    format_name: str,
    choices: Choices,
    progress: Progress,
    show: Callable[[Preview], None],
) -> tuple[Report, Preview]:
    """If it is long, calls `show` early, and goes on to find all that would be masked."""

    def current() -> Preview:
        lines = printable(head.getvalue().decode(errors="replace")).split("\n")
        cut = (line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines)
        return Preview("\n".join(cut), head.complete, file_stem(job), head.size)

    with archive.reading():
        job, head = Job(sessions.resolve(uid), choices, progress), _Head(lambda: show(current()))
        warnings = writer(_PREVIEW_FORMATS.get(format_name, format_name))(job, head)
        report, shown = _report(job, warnings), current()
        if format_name in _PREVIEW_FORMATS:
            writer(format_name)(job.again(), real := _Head(lambda: None))
            shown = shown._replace(size=real.size)
        return report, shown
