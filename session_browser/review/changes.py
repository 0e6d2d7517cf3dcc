"""A project's own changes, as git sees them, with the turns behind each hunk."""

import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from session_browser.diff.lines import as_git_shows
from session_browser.diff.net import comparable, is_binary, same
from session_browser.domain.changes import Change, Kind
from session_browser.domain.errors import NotFound
from session_browser.git.repository import Repository
from session_browser.git.tree_diff import commit_named, tree_diff
from session_browser.history.authors import Author, Authored, Authorship
from session_browser.review.findings import glance
from session_browser.search.query import index_expression
from session_browser.store import messages, search, sessions
from session_browser.store.search import RowFilter

_MOST_MENTIONS = 200


@dataclass
class ProjectChanges:
    root: Path
    since: int  # the time of the base
    branch: str | None
    files: list[Authored]

    def find_authors(self) -> None:
        """Within a read transaction."""
        (authorship := Authorship(self.root, self.since)).find(self.files)
        authorship.find_commands(self.files)

    @property
    def authors(self) -> list[Author]:
        """Oldest first."""
        found = {author.turn.id: author for file in self.files for author in file.authors()}
        return sorted(found.values(), key=lambda each: (each.turn.time or 0, each.turn.number))


def repository_at(folder: str | None) -> Repository:
    if (repository := Repository.find(folder or "")) is None:
        raise NotFound(
            f"{folder or 'This project'} is not in a git repository here, or git is not installed."
        )
    return repository


def project_changes(folder: str | None, base: str | None = None) -> ProjectChanges:
    """The working tree against HEAD, or against the merge base with `base`. Without its authors yet."""
    with closing(repository_at(folder)) as repository:
        commit, changes = tree_diff(repository, base)
        return ProjectChanges(
            repository.root, commit.commit_time if commit else 0, repository.branch(), _files(changes)
        )


def _files(changes: list[Change]) -> list[Authored]:
    return [
        Authored(
            each,
            as_git_shows(*comparable(each.before, each.after)) if each.whole and not is_binary(each) else [],
        )
        for each in changes
        if each.kind is Kind.RENAME
        or not same(each.before, each.after)
        or each.before.mode != each.after.mode
    ]


def turns_behind(name: str, folder: str | None) -> list[Author]:
    """Of a commit or a pull request's URL: the turns that made it, and those whose lines a commit has."""
    found = {author.turn.id: author for author in _makers(name.strip())}
    if "://" not in name:
        try:
            with closing(repository_at(folder)) as repository:
                commit = commit_named(repository, name.strip())
                parent = repository.commit(commit.parents[0]) if commit.parents else None
                made = ProjectChanges(
                    repository.root,
                    parent.commit_time if parent else 0,
                    None,
                    _files(repository.changes_of(commit)),
                )
        except NotFound:
            if not found:
                raise
        else:
            made.find_authors()
            found |= {author.turn.id: author for author in made.authors}
    return sorted(found.values(), key=lambda each: (each.turn.time or 0, each.turn.number))


def _makers(name: str) -> list[Author]:
    url = re.match(r"https://.*?/(?:pull|merge_requests)/\d+", name)
    words = f'"{url[0]}"' if url else f"{name[:7]}*" if re.fullmatch(r"[0-9a-f]{7,64}", name) else ""
    rows = search.matching(index_expression(words), RowFilter(kind="tool"), _MOST_MENTIONS) if words else []
    found = []
    for uid, number in {(row.session, row.turn) for row in rows}:
        if number and (session := sessions.by_uid(uid)):
            seen = glance(session, (turn := messages.turn(session, number)).id, [])
            if (
                url[0] in seen.pull_requests
                if url
                else any(name.startswith(each) or each.startswith(name) for each in seen.commits)
            ):
                found.append(Author(session, turn))
    return found
