"""A project's own diff for the window, with its marks and comments."""

import os
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, field

from session_browser.diff import notices
from session_browser.diff.lines import count_lines
from session_browser.domain import paths
from session_browser.domain.annotations import Comment
from session_browser.domain.paths import tree_order
from session_browser.domain.text import one_line
from session_browser.git.tree_diff import branches
from session_browser.history import project
from session_browser.history.authors import Authored
from session_browser.markup.code import lexer_for_path
from session_browser.review import comments
from session_browser.review.changes import ProjectChanges, project_changes, repository_at
from session_browser.store import edits, feed, review
from session_browser.ui.backend.views import FileDiff, HunkLabel


@dataclass
class ProjectDiff:
    changes: ProjectChanges
    files: list[FileDiff]  # in the same order as those of `changes`
    bases: list[str]  # the branches that it could be compared with
    reviewed: set[str] = field(default_factory=set)
    outdated: set[str] = field(default_factory=set)
    comments: list[tuple[int, Comment]] = field(default_factory=list)  # of all the project's sessions
    paths: dict[str, str] = field(default_factory=dict)  # where each comment's file is in the repository

    def is_same(self, other: "ProjectDiff") -> bool:
        return [file.change for file in self.files] == [file.change for file in other.files]

    def label_authors(self) -> None:
        self.changes.find_authors()
        for file, authored in zip(self.files, self.changes.files, strict=True):
            for at in range(len(file.hunks)):
                labels = [
                    HunkLabel(
                        f"Turn {turn.number}: "
                        + " · ".join(
                            one_line(each, 50) for each in dict.fromkeys((turn.title, session.title)) if each
                        ),
                        "accent",
                        (session.uid, turn.number),
                    )
                    for session, turn in authored.authors(at)
                ]
                file.labels[at] = labels or [HunkLabel("No recorded turn")]

    def read_review(self) -> None:
        root = self.changes.root.as_posix()
        self.reviewed, self.outdated = review.project_marks(root, [file.change for file in self.files])
        found = comments.listing(project.session_ids(root), everything=True)
        self.paths = {
            each.comment.id: paths.relative(
                paths.absolute(each.comment.path, os.path.realpath(each.session.folder or root)), root
            )
            for each in found
        }
        self.comments = [(each.turn.id, each.comment) for each in found]

    def mark(self, indexes: Collection[int], reviewed: bool) -> None:
        """The turns behind a file count as reviewed in their sessions too."""
        for file in (self.changes.files[at] for at in indexes):
            review.mark_in_project(self.changes.root.as_posix(), file.change, reviewed)
            for session, turn in file.authors():
                names = {each.info.path for own in file.behind for each in own if each.info}
                review.mark(
                    session.id,
                    [edit for edit in edits.of_turns(session, [turn.id]) if edit.path in names],
                    reviewed,
                )
                feed.announce(session.uid)
        self.read_review()


def project_diff(folder: str | None, base: str | None) -> ProjectDiff:
    changes = project_changes(folder, base)
    changes.files.sort(key=lambda file: tree_order(file.change.path))
    with closing(repository_at(folder)) as repository:
        bases = [name for name in branches(repository) if name != changes.branch][:30]
    return ProjectDiff(changes, list(map(_shown, changes.files)), bases)


def _shown(file: Authored) -> FileDiff:
    lexer_for_path(file.change.path)  # loaded here, off the window's thread
    notes = [] if file.hunks else [notices.instead_of_hunks(file.change)]
    return FileDiff(file.change, file.hunks, notes, *count_lines(file.hunks), 1)
