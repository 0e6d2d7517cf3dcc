"""The export formats, and the ways to ask for one."""

import errno
import io
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from session_browser.diff.net import net_changes
from session_browser.domain.errors import Invalid, Refused, WriteFailed
from session_browser.domain.text import moment, printable
from session_browser.export import markdown
from session_browser.export.document import Story, file_diff
from session_browser.export.job import Choices, Detail, Job, Progress
from session_browser.export.masking.mask import Finding
from session_browser.readers import registry
from session_browser.readers.own_export import OwnExportReader
from session_browser.store import edits, sessions, sources
from session_browser.store.archive import Archive
from session_browser.store.edits import EditInfo

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


# Some turns, or a diff, as masked Markdown for the clipboard.


class Excerpt(NamedTuple):
    text: str
    findings: list[Finding]


def of_turns(archive: Archive, uid: str, numbers: frozenset[int], progress: Progress) -> Excerpt:
    with archive.reading():
        job = Job(sessions.resolve(uid), Choices(turns=numbers), progress)
        paragraphs = [each for chapter in Story(job).chapters() for each in markdown.of_chapter(chapter)]
    return Excerpt("\n\n".join(paragraphs) + "\n", job.mask.findings())


def of_diff(archive: Archive, uid: str, shown: Sequence[EditInfo], progress: Progress) -> Excerpt:
    with archive.reading():
        job = Job(sessions.resolve(uid), Choices(), progress)
        files = [file_diff(net, job.mask) for net in net_changes(edits.changes(shown, job.bodies))]
    paragraphs = [each for file in files for each in markdown.of_file(file)]
    return Excerpt("\n\n".join(paragraphs) + "\n" * bool(files), job.mask.findings())


# Opens the file that an export goes to, without risk to what is there.

_DESCRIPTORS = re.compile(r"/dev/fd|/proc/.+/fd")
_ARCHIVE_SUFFIXES = ("", "-wal", "-shm", "-journal")
TRAJECTORY_NOTE = "Exported from session-browser."


class AgentsFiles:
    """Looks at the known files once, however many exports ask."""

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        found = set()
        for path, source in sources.known().items():
            if source.agent != OwnExportReader.agent:
                with suppress(OSError):
                    found.add(_identity(path))
        return found

    def __contains__(self, target: Path) -> bool:
        if _is_our_trajectory(target):
            return False
        if _identity(target) in self._identities:
            return True
        reader = registry.recognise(target)
        return reader is not None and not isinstance(reader, OwnExportReader)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def opened(path: Path, archive: Path, agents: AgentsFiles | None = None) -> Iterator[BinaryIO]:
    """Call inside a transaction on `archive`, which knows the agents' files."""
    outcome = " Nothing was changed."
    try:
        target = Path(os.path.realpath(path))
        _refuse_precious(path, target, archive, agents or AgentsFiles())
        if _is_stream(path):
            outcome = ""
            with path.open("ab") as out:
                yield out
        else:
            with _replacing(target) as out:
                yield out
    except OSError as error:
        raise WriteFailed(f"{path} could not be written: {error.strerror or error}.{outcome}") from error


def _refuse_precious(path: Path, target: Path, archive: Path, agents: AgentsFiles) -> None:
    real = os.path.realpath(archive)
    if any(_same(target, Path(real + suffix)) for suffix in _ARCHIVE_SUFFIXES):
        raise Refused(f"{path} belongs to the archive, so it was not overwritten. Choose another name.")
    if target.is_file() and target in agents:
        raise Refused(f"{path} is an agent's session file, so it was not overwritten. Choose another name.")


def _is_our_trajectory(target: Path) -> bool:
    """A reader takes it for an agent's, but it is only an earlier export."""
    with target.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return f'\n  "notes": "{TRAJECTORY_NOTE}'.encode() in file.read()


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or an open descriptor, such as /dev/stdout redirected to a file."""
    try:
        mode = path.stat().st_mode  # also rules out a loop of links
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(mode):
        return not stat.S_ISDIR(mode)
    while not _DESCRIPTORS.fullmatch(os.path.realpath(path.parent)):
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    exists = target.exists()
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if exists and not os.access(target, os.W_OK):  # a rename would ignore that
        raise OSError(errno.EACCES, "it is read-only")
    partial = target.with_name(f".export-{secrets.token_hex(6)}.part")
    try:
        with partial.open("xb") as out:
            if exists:
                with suppress(PermissionError):  # some file systems have no modes
                    partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


Writer = Callable[[Job, BinaryIO], list[str]]


class Format(NamedTuple):
    label: str
    suffix: str
    module: str  # has a `write` that is a Writer; named, not imported, as some take 100 ms to load
    purpose: str
    optional: frozenset[Detail] = frozenset()
    always: frozenset[Detail] = frozenset()
    masks: bool = True


FORMATS: dict[str, Format] = {
    "md": Format("Markdown", ".md", "markdown", "For pull requests and notes.", frozenset(Detail)),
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
    findings: list[Finding]  # masked; or only found, in a format that is never altered


def export(
    archive: Archive, session_name: str, format_name: str, out: BinaryIO, choices: Choices | None = None
) -> Report:
    """Write the session to `out`, whose own errors pass through. Masked, unless chosen otherwise."""
    write = writer(format_name)
    with archive.reading():
        job = Job(sessions.resolve(session_name), choices or Choices())
        return Report(write(job, out), job.mask.findings())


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
        with opened(path, archive.path) as out:
            job = Job(session, choices or Choices(), progress)
            return Report(write(job, out), job.mask.findings())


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
    agents = AgentsFiles()
    for uid in uids:
        with archive.reading():
            if (session := sessions.by_uid(uid)) is None:
                continue
            job = Job(session, choices, progress)
            day = "" if session.created_at is None else f"{moment(session.created_at):%Y-%m-%d}-"
            tag = re.sub(r"\W", "", uid)[-12:]
            path = folder / f"{day}{file_stem(job)}-{tag}{FORMATS[format_name].suffix}"
            with opened(path, archive.path, agents) as out:
                report = Report(write(job, out), job.mask.findings())
        progress.finish()
        yield path, report


def file_stem(job: Job) -> str:
    title = re.sub(r"\[masked:[\w-]+\]", "", job.mask.quiet().title(job.session.title))
    stem = re.sub(r"\W+", "-", title.lower())[:60]
    return stem.encode()[:150].decode(errors="ignore").strip("-") or "session"


def writer(name: str) -> Writer:
    if name not in FORMATS:
        raise Invalid(f"“{name}” is not an export format. Choose one of {', '.join(FORMATS)}.")
    write: Writer = import_module(f"{__package__}.{FORMATS[name].module}").write
    return write


# An export that is looked at instead of saved.

_MOST_BYTES, _LONGEST_LINE = 40_000, 2000  # what a text box lays out without a stall
_STAND_INS = {"html": "md"}  # the same content, without markup that nobody could read


class Opening(NamedTuple):
    text: str
    complete: bool
    file_stem: str


class _Head(io.BytesIO):
    """Keeps the start of what is written."""

    def __init__(self, full: Callable[[], None]) -> None:
        super().__init__()
        self._full, self.complete = full, True

    def write(self, data: "ReadableBuffer", /) -> int:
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
    show: Callable[[Opening], None],
) -> tuple[Report, Opening]:
    """If it is long, calls `show` early, and goes on to find all that would be masked."""

    def opening() -> Opening:
        lines = printable(head.getvalue().decode(errors="replace")).split("\n")
        cut = (line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines)
        return Opening("\n".join(cut), head.complete, file_stem(job))

    with archive.reading():
        job, head = Job(sessions.resolve(uid), choices, progress), _Head(lambda: show(opening()))
        warnings = writer(_STAND_INS.get(format_name, format_name))(job, head)
        return Report(warnings, job.mask.findings()), opening()
