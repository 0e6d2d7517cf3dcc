"""The commands that export and copy."""

import asyncio
import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication

from session_browser.domain.text import count
from session_browser.export.formats import FORMATS, Report, export_to_file, export_to_folder
from session_browser.export.job import Choices, Detail, Progress, Stopped
from session_browser.export.masking.mask import CAVEAT, Finding, summary
from session_browser.store.archive import Archive
from session_browser.store.models import Session
from session_browser.ui import dialogs
from session_browser.ui.actions import action, any_session
from session_browser.ui.commands import Commands, Services
from session_browser.ui.export_dialog import Destination, ExportDialog, ExportForm, with_progress
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.sessions.model import SessionModel


def _has_edits(scope: Scope) -> bool:
    whole = scope.extent is Extent.SESSION
    return bool(scope.commands or (scope.view.session.edits if whole else scope.edits))


class ExportCommands(Commands):
    _format = "md"
    _without: frozenset[Detail] = frozenset()
    _folder: Path | None = None

    def __init__(self, services: Services, listing: SessionModel) -> None:
        super().__init__(services)
        self._listing = listing

    async def _ask(
        self, sessions: list[Session], scope: Scope | None
    ) -> tuple[Choices, str, Destination] | None:
        """The choices, a name for the file, and where it goes."""
        form = ExportForm(scope, self._format, self._without)
        with dialogs.disposing(
            ExportDialog(self._window, self._browser, self._tasks, sessions, form)
        ) as dialog:
            if not await dialogs.accepted(dialog):
                return None
            choices, self._format = form.choices(), form.format_name
            self._without = choices.without
            return choices, dialog.file_stem + FORMATS[self._format].suffix, dialog.destination

    @action("export", "This &Session…", "Ctrl+E", needs=any_session)
    async def _export(self, scope: Scope) -> None:
        session = scope.view.session
        if (asked := await self._ask([session], scope)) is None:
            return
        choices, name, destination = asked
        if destination is not Destination.FILE:
            path: Path | None = Path(self._scratch, name)
        else:
            title = f"Export as {FORMATS[self._format].label}"
            path = await dialogs.choose_target(self._window, title, (self._folder or Path.home()) / name)
            self._folder = path.parent if path else self._folder
        if path:
            await self._write(session.uid, path, choices, destination)

    @cached_property
    def _scratch(self) -> str:
        """Private, and removed when the program ends."""
        folder = tempfile.mkdtemp(prefix="session-browser-export-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    async def _write(self, uid: str, path: Path, choices: Choices, destination: Destination) -> None:
        progress = Progress()
        work = self._browser.exporting(
            lambda archive: export_to_file(archive, uid, self._format, path, choices, progress)
        )
        try:
            report = await with_progress(self._window, "Exporting the session", progress, work)
        except Stopped:
            self._status.say("Stopped. No file was written.")
            return
        done = f"Exported to {path}."
        if destination is Destination.COPY:
            QApplication.clipboard().setText(await asyncio.to_thread(path.read_text, "utf-8", "replace"))
            await asyncio.to_thread(path.unlink)
            done = "Copied the export."
        elif destination is Destination.OPEN and QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            done = "Opened the export."
        self._tell(done, {path: report}, choices)

    @action("export", "All &Listed Sessions…")
    async def _export_listed(self) -> None:
        # A subagent that is listed under its parent is part of that export.
        rows = [item for item in self._listing.items if not isinstance(item, str)]
        sessions = [row.session for row in rows if not (row.depth and row.session.is_subagent)]
        if not sessions:
            self._status.say("The list shows no session to export.", error=True)
        elif (asked := await self._ask(sessions, None)) and (
            folders := await dialogs.choose_paths(self._window, "Export into a folder", folder=True)
        ):
            await self._write_many([session.uid for session in sessions], folders[0], asked[0])

    async def _write_many(self, uids: list[str], folder: Path, choices: Choices) -> None:
        progress = Progress(len(uids))
        written: dict[Path, Report] = {}

        def work(archive: Archive) -> None:
            for path, report in export_to_folder(archive, uids, self._format, folder, choices, progress):
                written[path] = report

        try:
            await with_progress(
                self._window, "Exporting the sessions", progress, self._browser.exporting(work)
            )
        except Stopped:
            self._tell(
                f"Stopped after {len(written):,} of {len(uids):,}, which are in {folder}.", written, choices
            )
        else:
            self._tell(f"Exported {count(len(written), 'session')} to {folder}.", written, choices)

    def _tell(self, done: str, written: dict[Path, Report], choices: Choices) -> None:
        found = summary([finding for report in written.values() for finding in report.findings])
        warned = any(report.warnings for report in written.values())
        if choices.masked:
            outcome = f"Masked {found}." if found else "Nothing to mask was recognised."
        else:
            outcome = "Not masked: check it for secrets before sharing."
        lines = [
            f"{path.name}: {each}" if len(written) > 1 else str(each)
            for path, report in written.items()
            for each in (*report.warnings, *report.findings)
        ]
        offers = dialogs.details(self._window, self._tasks, "About this export", CAVEAT, lines)
        self._status.say(f"{done} {outcome}", *offers, error=warned)

    @action("copy", "Copy &Turn as Markdown", "Ctrl+Shift+C", needs=lambda scope: bool(scope.turn_ids))
    async def _copy_turn(self, scope: Scope) -> None:
        await self._copy(scope, diff=False)

    @action("copy", "Copy &Diff as Markdown", needs=_has_edits)
    async def _copy_diff(self, scope: Scope) -> None:
        await self._copy(scope, diff=True)

    async def _copy(self, scope: Scope, *, diff: bool) -> None:
        progress, uid = Progress(), scope.view.session.uid
        shown = scope.edit or (None if scope.extent is Extent.SESSION else scope.turn_ids)
        numbers = frozenset(turn.number for turn in scope.turns)

        def work(archive: Archive) -> tuple[str, list[Finding]]:
            from session_browser.export import excerpts

            if diff:
                return excerpts.of_diff(archive, uid, shown, progress)
            return excerpts.of_turns(archive, uid, numbers, progress)

        try:
            text, findings = await with_progress(
                self._window, "Copying", progress, self._browser.exporting(work)
            )
        except Stopped:
            text, findings = "", []
        if not text:
            self._status.say("Nothing was copied.")
            return
        QApplication.clipboard().setText(text)
        masked = f" Masked {summary(findings)}." if findings else ""
        offers = dialogs.details(self._window, self._tasks, "What was masked", CAVEAT, [*map(str, findings)])
        self._status.say(f"Copied {'the diff' if diff else scope.turns_name} as Markdown.{masked}", *offers)

    @action("stores", "&Export to Redis, for cognee…", needs=any_session)
    async def _export_to_redis(self, scope: Scope) -> None:
        text = (
            "Writes this session’s questions, answers, feedback, trace steps and graph context, "
            "with secrets masked. No other key is touched."
        )
        if url := await dialogs.ask_url(self._window, "Export to Redis, for cognee", text, "Export"):
            self._status.say("Exporting to Redis…")
            done, warnings = await self._browser.export_to_redis(scope.view.session, url)
            offers = dialogs.details(self._window, self._tasks, "About this export", "", warnings)
            self._status.say(done, *offers, error=bool(warnings))
