"""One document of the turns behind a branch, from all its sessions."""

from dataclasses import replace
from typing import BinaryIO

from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count
from session_browser.export.formats import Report
from session_browser.export.job import Choices, Job, Progress, mask_for
from session_browser.review.changes import project_changes
from session_browser.store import sessions
from session_browser.store.archive import Archive

FORMATS = ("md", "pr", "html")


def export_branch(
    archive: Archive, folder: str | None, base: str | None, format_name: str, out: BinaryIO, choices: Choices
) -> Report:
    """Without `base`, of the uncommitted changes."""
    from session_browser.export import html, pull_request

    if format_name not in FORMATS:
        raise Invalid("A branch is exported as md or html.")
    changes = project_changes(folder, base)
    with archive.reading():
        changes.find_authors()
        numbers: dict[int, set[int]] = {}
        for author in changes.authors:
            numbers.setdefault(author.session.id, set()).add(author.turn.number)
        if not numbers:
            raise NotFound(f"No recorded turn is behind the changes since {base or 'the last commit'}.")
        members = [
            sessions.by_id(each) for session_id in numbers for each in sessions.with_subagents(session_id)
        ]
        mask = mask_for(members, choices, Progress())
        jobs = [
            Job(sessions.by_id(each), replace(choices, turns=frozenset(own)), mask=mask)
            for each, own in numbers.items()
        ]
        about = (
            f"{count(len(changes.files), 'file')} changed. {count(len(changes.authors), 'turn')} of "
            f"{count(len(jobs), 'session')} did this work."
        )
        if others := sum(not own for file in changes.files for own in file.behind):
            about += f" No recorded turn is behind {count(others, 'hunk')}."
        write = html.write_branch if format_name == "html" else pull_request.write_branch
        return Report(
            write(mask.text(changes.branch or changes.root.name), about, jobs, out), mask.findings()
        )
