"""Everything that the window asks of the archive, as coroutines."""

import os
from collections.abc import Callable, Collection, Sequence
from datetime import date
from pathlib import Path
from typing import TypeVar

from session_browser.api import records
from session_browser.api.engine import Engine, Feed
from session_browser.api.erasing import erase_text
from session_browser.api.store import Store
from session_browser.domain.annotations import Comment
from session_browser.domain.errors import NotFound
from session_browser.export.formats import export_to_file
from session_browser.export.job import Choices
from session_browser.history.authors import Author
from session_browser.history.blame import Blame, blame
from session_browser.history.file_versions import FileVersion, versions_of
from session_browser.history.status import Fate
from session_browser.ingest.discovery import Survey, survey
from session_browser.markup.code import lexer_for_path
from session_browser.recorder import install
from session_browser.revert.checkouts import workspace_of
from session_browser.revert.note import note_for_agent
from session_browser.revert.plan import Plan, Request
from session_browser.revert.recovery import recover
from session_browser.review import plans
from session_browser.review.changes import turns_behind
from session_browser.search.hits import Hit
from session_browser.search.query import Query
from session_browser.search.ranking import Results, best_sessions
from session_browser.search.scan import messages_with
from session_browser.store import feed, journal, labels, messages, review, sessions
from session_browser.store.archive import Archive
from session_browser.store.edits import EditInfo
from session_browser.store.models import Message, Operation, Session
from session_browser.ui.backend import views
from session_browser.ui.backend.project import ProjectDiff, project_diff
from session_browser.ui.backend.views import SessionView
from session_browser.ui.backend.workers import ImportProcess, scan_archive
from session_browser.usage.totals import Report, SessionUsage, report, session_usage
from session_browser.workspace.files import Workspace

Comments = Collection[tuple[int, Comment]]
T = TypeVar("T")


class ReviewWriter:
    """Writes while reviewing. Each leaves the view's review up to date, ahead of the change feed."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def mark(self, view: SessionView, edits: Collection[EditInfo], reviewed: bool) -> None:
        await self._write(view, lambda: review.mark(view.session.id, edits, reviewed))

    async def put_comments(self, view: SessionView, comments: Comments) -> None:
        await self._write(view, lambda: _in_each_session(review.put_comments, comments))

    async def delete_comments(self, view: SessionView, comments: Comments) -> None:
        await self._write(view, lambda: _in_each_session(review.delete_comments, comments))

    async def mark_in_project(self, project: ProjectDiff, files: Collection[int], reviewed: bool) -> None:
        await self._engine.write(lambda: project.mark(files, reviewed))

    async def refresh_project(self, project: ProjectDiff) -> None:
        await self._engine.read(project.read_review)

    async def refresh(self, view: SessionView) -> None:
        view.review = await self._engine.read(lambda: review.of(view.session.id, view.summaries))

    async def _write(self, view: SessionView, change: Callable[[], None]) -> None:
        def job() -> review.Review:
            change()
            feed.announce(view.session.uid)
            return review.of(view.session.id, view.summaries)

        view.review = await self._engine.write(job)


def _in_each_session(write: Callable[[int, Comments], None], comments: Comments) -> None:
    if not (owners := messages.by_session({turn_id for turn_id, _ in comments})) and comments:
        raise NotFound("That turn has been deleted.")
    for session, turn_ids in owners:
        write(session.id, [each for each in comments if each[0] in turn_ids])
        feed.announce(session.uid)


class Browser:
    def __init__(self, path: Path) -> None:
        self.store = Store(path)
        self._engine = self.store.engine
        self.path = self._engine.archive.path
        self.is_read_only = self._engine.archive.is_read_only
        self.feed = Feed(self._engine)
        self.review = ReviewWriter(self._engine)
        self.generation = 0  # raised when a project may have changed without the archive doing so

    async def close(self) -> None:
        await self._engine.close()

    async def recover(self) -> list[str]:
        return await self._engine.operate(recover)

    async def erase_text(self, text: str) -> str:
        return await self._engine.operate(lambda archive: erase_text(archive, text))

    async def purge_history(self) -> int:
        return await self._engine.write(journal.purge, erases=True)

    async def sessions(self, uids: Collection[str] | None = None) -> list[Session]:
        return await self._engine.read(lambda: views.listed(uids))

    async def toggle_star(self, session: Session) -> bool:
        return await self._engine.write(lambda: labels.toggle_star(session))

    async def annotate(self, session: Session, tags: Collection[str], note: str) -> None:
        await self._engine.write(lambda: labels.annotate(session, tags, note))

    async def tags_in_use(self) -> list[str]:
        return await self._engine.read(labels.tags_in_use)

    async def session_view(self, name: str) -> views.SessionView:
        return await self._engine.read(lambda: views.session_view(name))

    async def refreshed(self, view: SessionView) -> SessionView:
        return await self._engine.read(lambda: views.refreshed(view))

    async def inspect(self, session: Session, turn_key: str | None) -> views.Inspection:
        return await self._engine.read(lambda: views.inspect(session, turn_key))

    async def session_usage(self, session: Session) -> SessionUsage:
        return await self._engine.read(lambda: session_usage(session.id), long=True)

    async def usage(self, since: date | None, until: date | None) -> Report:
        return await self._engine.read(lambda: report(since, until), long=True)

    async def is_anchored(self, session: Session, window: Sequence[records.Message]) -> bool:
        """Whether a history window opens with the first request, ahead of a gap."""
        latest = await self._engine.read(lambda: messages.spoken(session.id, last=len(window)))
        return bool(latest) and latest[0].key != window[0].id

    async def recorder_status(self, agent: str) -> install.Status:
        return await self._engine.work(
            lambda archive: install.status(agent, archive.path, Path.home(), os.environ)
        )

    async def set_recorder(self, agent: str, *, installed: bool) -> None:
        def job(archive: Archive) -> None:
            if installed:
                install.install(agent, archive.path, Path.home(), os.environ)
            else:
                install.uninstall(agent, Path.home(), os.environ)

        await self._engine.operate(job)

    async def export_to_redis(self, session: Session, url: str) -> tuple[str, list[str]]:
        """What was written, in a sentence, and any warnings."""

        def job(archive: Archive) -> tuple[str, list[str]]:
            from session_browser.export.cognee import export_to_redis

            done = export_to_redis(archive, session.uid, url)
            return done.summary, list(done.warnings)

        return await self._engine.work(job)

    async def messages(self, ids: Collection[int]) -> list[Message]:
        return await self._engine.read(lambda: views.message_page(ids))

    async def net_diff(
        self, session: Session, turn_ids: Collection[int] | None, without: Collection[review.TurnFile] = ()
    ) -> views.DiffView:
        return await self._engine.read(lambda: views.net_diff(session, turn_ids, without), long=True)

    async def net_counts(self, session: Session) -> tuple[int, int]:
        return await self._engine.read(lambda: views.net_counts(session, None), long=True)

    async def turn_figures(self, view: SessionView, turn_id: int) -> views.TurnFigures:
        return await self._engine.read(lambda: views.turn_figures(view, turn_id), long=True)

    async def call_behind(self, edits: Sequence[EditInfo], line: bytes | None) -> tuple[str, int] | None:
        return await self._engine.read(lambda: views.call_behind(edits, line), long=True)

    async def commit_diff(self, session: Session, name: str) -> list[views.FileDiff]:
        return await self._engine.work(lambda _: views.commit_diff(session, name))

    async def label_fates(self, session: Session, files: Sequence[views.FileDiff]) -> Fate:
        return await self._engine.read(lambda: views.label_fates(session, files), long=True)

    async def project_diff(self, session: Session, base: str | None) -> ProjectDiff:
        return await self._engine.work(lambda _: project_diff(session.folder, base))

    async def label_authors(self, project: ProjectDiff) -> None:
        await self._engine.read(project.label_authors, long=True)

    async def turns_behind(self, name: str, folder: str | None) -> list[Author]:
        return await self._engine.read(lambda: turns_behind(name, folder), long=True)

    async def file_versions(self, folder: str, name: str) -> list[FileVersion]:
        return await self._engine.read(lambda: versions_of(Workspace(folder), name), long=True)

    async def edit_diff(self, edit: EditInfo) -> views.DiffView:
        return await self._engine.read(lambda: views.edit_diff(edit), long=True)

    async def search(self, query: Query) -> Results:
        return await self._engine.read(lambda: best_sessions(query), long=True)

    async def scan(self, query: Query, found: Callable[[Hit], None]) -> None:
        await scan_archive(self.path, query, found)

    async def find_in_session(self, session: Session, text: str) -> set[int]:
        """The ids of the messages that hold this text."""
        return await self._engine.read(lambda: messages_with(session.id, text), long=True)

    async def survey(self) -> Survey:
        return await self._engine.work(survey)

    async def mark_read(self, sessions_seen: Collection[Session]) -> None:
        await self._engine.write(lambda: sessions.mark_read([session.id for session in sessions_seen]))

    def importer(
        self, paths: Sequence[Path | str] = (), key: str | None = None, *, restore: bool = False
    ) -> ImportProcess:
        """An import of these paths and URLs, or with none of the user's own places."""
        return ImportProcess(self.path, paths, key, restore)

    async def plan(self, request: Request) -> tuple[Plan, list[views.FileDiff]]:
        """The plan, and what it would change on disk."""

        def job(archive: Archive) -> tuple[Plan, list[views.FileDiff]]:
            plan = plans.plan(archive, request)
            changing = (file.replacement.as_change() for file in plan.files if file.now != file.then)
            return plan, views.separate_diffs(changing)

        return await self._engine.work(job)

    async def apply(self, plan: Plan, message: str = "") -> plans.Done:
        try:
            return await self._engine.operate(lambda archive: plans.carry_out(archive, plan, message))
        finally:
            self.generation += 1
            self.feed.wake()

    async def draft_message(self, plan: Plan) -> str:
        return await self._engine.work(lambda archive: plans.draft_message(archive, plan))

    async def history(self) -> list[views.HistoryEntry]:
        return await self._engine.read(views.history)

    async def operation_diff(self, operation_id: int) -> list[views.FileDiff]:
        return await self._engine.read(lambda: views.operation_diff(operation_id), long=True)

    async def note_for_agent(self, operation: Operation) -> str:
        return await self._engine.read(lambda: note_for_agent(operation))

    async def blame(self, file: Path) -> Blame:
        def job(archive: Archive) -> Blame:
            lexer_for_path(file.name)  # loaded here, off the window's thread
            return blame(archive, file)

        return await self._engine.work(job)

    async def project_folder(self, session: Session) -> str:
        """Raises `WorkspaceMissing` if it is not where the session says."""
        return await self._engine.read(lambda: str(workspace_of(session).root))

    async def relocate(self, session: Session, folder: str) -> None:
        await self._engine.write(lambda: sessions.relocate(session, folder))

    async def export_patch(self, uid: str, turns: Collection[int], path: Path) -> list[str]:
        """Unmasked, since it has to apply, and so readable by its owner alone."""
        choices = Choices(masked=False, turns=frozenset(turns), with_reverted=True)
        return await self.exporting(
            lambda archive: export_to_file(archive, uid, "patch", path, choices).warnings
        )

    async def exporting(self, operation: Callable[[Archive], T]) -> T:
        """Runs one of the operations of `export`, which only read the archive."""
        return await self._engine.work(operation)
