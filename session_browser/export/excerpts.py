"""Some turns, or a diff, as masked Markdown for the clipboard."""

from collections.abc import Collection
from typing import NamedTuple

from session_browser.diff.net import net_changes
from session_browser.export import markdown
from session_browser.export.document import Document, file_diff
from session_browser.export.job import Choices, Job, Progress
from session_browser.export.masking.mask import Finding
from session_browser.history.shown import shown_changes
from session_browser.store import edits, sessions
from session_browser.store.archive import Archive
from session_browser.store.edits import EditInfo


class Excerpt(NamedTuple):
    text: str
    findings: list[Finding]


def of_turns(archive: Archive, uid: str, numbers: frozenset[int], progress: Progress) -> Excerpt:
    with archive.reading():
        job = Job(sessions.resolve(uid), Choices(turns=numbers), progress)
        paragraphs = [each for chapter in Document(job).sections() for each in markdown.of_section(chapter)]
    return Excerpt("\n\n".join(paragraphs) + "\n", job.mask.findings())


def of_diff(
    archive: Archive, uid: str, shown: EditInfo | Collection[int] | None, progress: Progress
) -> Excerpt:
    """Of one edit, of some turns, or with None of the session."""
    with archive.reading():
        job = Job(sessions.resolve(uid), Choices(), progress)
        changes = (
            edits.changes([shown])
            if isinstance(shown, EditInfo)
            else shown_changes(job.session, shown).changes
        )
        files = [file_diff(net, job.mask) for net in net_changes(changes)]
    paragraphs = [each for file in files for each in markdown.of_file(file)]
    return Excerpt("\n\n".join(paragraphs) + "\n" * bool(files), job.mask.findings())
