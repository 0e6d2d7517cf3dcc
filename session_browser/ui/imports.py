"""Sessions in: importing with progress, and following the agents' files from then on."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count
from session_browser.ingest.importer import Progress, Report
from session_browser.ui import dialogs
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.workers import ImportProcess
from session_browser.ui.status import Offer, Status
from session_browser.ui.tasks import Tasks

_FIRST_FILES = 3  # are shown at once, and later ones at the pace of the feed
LIVE = "live"  # the task that follows the agents' files


class Imports:
    def __init__(self, window: QWidget, browser: Browser, tasks: Tasks, status: Status) -> None:
        self._window, self._browser, self._tasks, self._status = window, browser, tasks, status
        self._imports: set[ImportProcess] = set()
        status.stop_requested.connect(self._stop)

    async def import_sessions(
        self,
        paths: Sequence[Path | str] = (),
        *,
        quietly: bool = False,
        key: str | None = None,
        restore: bool = False,
    ) -> Report:
        """With no paths, from the user's home."""
        process = self._browser.importer(paths, key, restore=restore)

        def show(progress: Progress) -> None:
            if progress.done < _FIRST_FILES:
                self._browser.feed.wake()
            if process in self._imports:
                text = f"Importing {progress.done + 1:,} of {progress.total:,}"
                text = text if progress.done < progress.total else "Indexing for search"
                self._status.show_progress(text, progress.done, progress.total)

        self._imports.add(process)
        self._status.show_progress("Looking for sessions")
        try:
            report = await process.run(show)
        finally:
            self._imports.discard(process)
            if not self._imports:
                self._status.hide_progress()
        if report.cancelled or not quietly:  # otherwise File › Sources has what was not understood
            again = partial(self.import_sessions, paths, restore=True)
            self._report(report, ("Restore deleted", lambda: self._tasks.once("open", again())))
        return report

    async def import_own(self, *, quietly: bool) -> None:
        """Then go on importing whatever changes, unless the person pressed Stop."""
        self._tasks.cancel(LIVE)
        if not (await self.import_sessions(quietly=quietly)).cancelled:
            self._tasks.start(self._watch(), LIVE)

    async def _watch(self) -> None:
        def changed(report: Report) -> None:
            self._browser.feed.wake()
            if report.notices:
                self._status.say(" ".join(report.notices), error=True)

        try:
            await self._browser.importer().watch(changed)
        except SessionBrowserError as error:
            text = f"Sessions are no longer followed live. {error} File › Look for New Sessions starts again."
            self._status.say(text, error=True)

    async def open_chosen(self, folder: bool, show: Callable[[str], None]) -> None:
        title = "Open a folder of sessions" if folder else "Open session files"
        if paths := await dialogs.choose_paths(self._window, title, folder=folder):
            await self.open_paths(paths, show)

    async def open_paths(self, paths: Sequence[Path], show: Callable[[str], None]) -> None:
        report = await self.import_sessions(paths)
        found = report.sessions + [uid for name in report.locked for uid in await self._unlock(Path(name))]
        if found:
            show(found[0])

    async def _unlock(self, path: Path) -> list[str]:
        text = f"{path} is encrypted. Its key is used for this import only, and is not kept."
        while key := await dialogs.ask_text(
            self._window, "Enter the key", text, "Open", hint="Key", secret=True
        ):
            if not (report := await self.import_sessions([path], key=key)).locked:
                return report.sessions
            text = f"That key does not open {path}."
        return []

    async def open_url(self, show: Callable[[str], None]) -> None:
        text = (
            "Imports cognee’s sessions from a server, which is only read. A password in the URL is not kept."
        )
        if (url := await dialogs.ask_url(self._window, "Open from Redis", text, "Import")) and (
            report := await self.import_sessions([url])
        ).sessions:
            show(report.sessions[0])

    def _stop(self) -> None:
        for process in self._imports:
            process.cancel()

    def _report(self, report: Report, restore: Offer) -> None:
        text = f"{count(report.added, 'session')} added, {report.updated:,} updated."
        if deleted := report.deleted:
            text += f" {count(deleted, 'session')} that you deleted stayed deleted."
        if report.cancelled:
            text = f"Import stopped: {text} File › Look for New Sessions goes on from there."
        problems = list(map(str, report.problems))
        if problems:
            is_all = len(problems) == 1 and not (report.added or report.updated or report.unchanged)
            text += f" {problems[0]}" if is_all else f" {count(len(problems), 'thing')} could not be read."
        offers = dialogs.details(
            self._window, self._tasks, "What could not be read", "Everything else was imported.", problems
        )
        self._status.say(text, *offers, *[restore] * bool(report.deleted), error=bool(problems))
