"""Sessions in and out: importing with progress, and exporting."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from session_browser.api.browser import Browser
from session_browser.api.importing import ImportProcess
from session_browser.domain.errors import Invalid
from session_browser.domain.text import count
from session_browser.domain.urls import scheme_of
from session_browser.export.formats import FORMATS
from session_browser.ingest.importer import Progress, Report
from session_browser.store.models import Session
from session_browser.ui import dialogs
from session_browser.ui.status import Offer, Status
from session_browser.ui.tasks import Tasks


class Transfers:
    def __init__(self, window: QWidget, browser: Browser, tasks: Tasks, status: Status) -> None:
        self._window, self._browser, self._tasks, self._status = window, browser, tasks, status
        self._imports: set[ImportProcess] = set()
        self._export_folder = Path.home()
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
            if process in self._imports:
                text = f"Importing {progress.done + 1:,} of {progress.total:,}"
                self._status.show_progress(text, progress.done, progress.total)

        self._imports.add(process)
        self._status.show_progress("Looking for sessions")
        try:
            report = await process.run(show)
        finally:
            self._imports.discard(process)
            if not self._imports:
                self._status.hide_progress()
        if report.problems or report.cancelled or not quietly:
            again = partial(self.import_sessions, paths, restore=True)
            self._report(report, ("Restore deleted", lambda: self._tasks.once("open", again())))
        return report

    async def open_chosen(self, folder: bool, show: Callable[[str], None]) -> None:
        title = "Open a folder of sessions" if folder else "Open session files"
        if paths := await dialogs.choose_paths(self._window, title, folder=folder):
            report = await self.import_sessions(paths)
            found = report.sessions + [
                uid for name in report.locked for uid in await self._unlock(Path(name))
            ]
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
        if (url := await self._ask_url("Open from Redis", text, "Import")) and (
            report := await self.import_sessions([url])
        ).sessions:
            show(report.sessions[0])

    async def export_to_redis(self, session: Session) -> None:
        text = (
            "Writes this session’s questions, answers, feedback, trace steps and graph context, "
            "unmasked. No other key is touched."
        )
        if url := await self._ask_url("Export to Redis, for cognee", text, "Export"):
            self._status.say("Exporting to Redis…")
            summary, warnings = await self._browser.export_to_redis(session, url)
            self._status.say(
                summary, *self._details("About this export", "", warnings), trouble=bool(warnings)
            )

    async def _ask_url(self, title: str, text: str, verb: str) -> str:
        url = (
            await dialogs.ask_text(self._window, title, text, verb, hint="redis://localhost:6379/0") or ""
        ).strip()
        if url and not scheme_of(url):
            raise Invalid("A Redis address starts with redis://, rediss:// or unix://.")
        return url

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
            text += (
                f" {problems[0]}" if len(problems) == 1 else f" {len(problems):,} things could not be read."
            )
        offers = self._details("What could not be read", "Everything else was imported.", problems)
        self._status.say(text, *offers, *[restore] * bool(report.deleted), trouble=bool(problems))

    async def export(self, session: Session, format_name: str) -> None:
        chosen = FORMATS[format_name]
        name = re.sub(r"\W+", "-", session.title.lower())[:60].strip("-") or "session"
        suggestion = self._export_folder / f"{name}{chosen.suffix}"
        if (
            path := await dialogs.choose_target(self._window, f"Export as {chosen.label}", suggestion)
        ) is None:
            return
        self._export_folder = path.parent
        self._status.say(f"Exporting to {path.name}…")
        warnings = await self._browser.export(session, format_name, path)
        text = f"Exported to {path}. It is not masked: check it for secrets before sharing."
        offers = self._details("About this export", "It may not hold everything you expect.", warnings)
        self._status.say(text, *offers, trouble=bool(warnings))

    def _details(self, title: str, text: str, lines: list[str]) -> list[Offer]:
        def show() -> None:
            self._tasks.once("details", dialogs.tell(self._window, title, text, "\n".join(lines[:2000])))

        return [("Details", show)] if lines else []
