"""The commands that export a branch, trace a commit, and connect an agent over MCP."""

import asyncio
import io
from pathlib import Path

from PySide6.QtWidgets import QApplication

from session_browser.agents import registration
from session_browser.domain.text import count, one_line
from session_browser.export import job
from session_browser.export.destination import open_destination
from session_browser.export.formats import Report
from session_browser.export.masking.mask import CAVEAT, summary
from session_browser.review.branch_export import export_branch
from session_browser.store.archive import Archive
from session_browser.ui import dialogs
from session_browser.ui.actions import action
from session_browser.ui.commands import Commands, Services
from session_browser.ui.scope import Scope
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.widgets import Choices


class ProjectCommands(Commands):
    def __init__(self, services: Services, sessions: SessionPane) -> None:
        super().__init__(services)
        self._sessions = sessions

    @action("branch", "&Export for a Pull Request…", needs=lambda scope: bool(scope.view.session.folder))
    async def _export_branch(self, scope: Scope) -> None:
        session, base, kind = scope.view.session, Choices("Base"), Choices("Format")
        names = (await self._browser.project_diff(session, None)).bases
        base.offer(
            [*((f"Since {one_line(name, 60)}", name) for name in names), ("Uncommitted changes", None)]
        )
        base.setCurrentIndex(0)
        kind.offer([("Copy as Markdown that fits a description", "md"), ("Save as HTML", "html")])
        text = (
            "The prompts, outcomes and diffs behind this branch, from all its sessions, with secrets masked."
        )
        if not await dialogs.ask_form(self._window, "Export for a pull request", text, "Export", kind, base):
            return
        since, name, out = base.currentData(), kind.currentData(), io.BytesIO()
        path = (
            None
            if name == "md"
            else await dialogs.choose_target(self._window, "Export as HTML", Path.home() / "branch.html")
        )
        if name != "md" and path is None:
            return

        def work(archive: Archive) -> Report:
            if path is None:
                return export_branch(archive, session.folder, since, name, out, job.Choices())
            with open_destination(path, archive.path, private=False) as file:
                return export_branch(archive, session.folder, since, name, file, job.Choices())

        findings = (await self._browser.exporting(work)).findings
        if path is None:
            QApplication.clipboard().setText(out.getvalue().decode())
        offers = dialogs.details(self._window, self._tasks, "What was masked", CAVEAT, [*map(str, findings)])
        self._status.say(
            (f"Exported to {path}." if path else "Copied the export.")
            + f" Masked {summary(findings)}." * bool(findings),
            *offers,
        )

    @action("branch", "Sessions &Behind a Commit or Pull Request…")
    async def _trace(self) -> None:
        text = "Give a commit of the open session’s project, or a pull request’s URL. Nothing is fetched."
        if not (
            name := await dialogs.ask_text(
                self._window, "Find the sessions", text, "Find", hint="Commit or URL"
            )
        ):
            return
        scope = self._navigation.scope
        if not (
            found := await self._browser.turns_behind(name, scope.view.session.folder if scope else None)
        ):
            self._status.say("No recorded turn is behind that.")
            return
        self._sessions.show_only(
            name.strip().rpartition("/")[2], ids := frozenset(each.session.id for each in found)
        )
        self._navigation.open(found[0].session.uid, found[0].turn.number)
        self._status.say(f"Found {count(len(found), 'turn')} in {count(len(ids), 'session')}.")

    @action("mcp", "{}…", choices={name: client.label for name, client in registration.CLIENTS.items()})
    async def _mcp(self, agent: str) -> None:
        label, file, archive = (
            registration.CLIENTS[agent].label,
            registration.settings_path(agent),
            self._browser.path,
        )
        if is_there := await asyncio.to_thread(registration.is_registered, agent, archive):
            question = (
                f"Disconnect {label}?",
                f"This removes our MCP server from {file}, and nothing else.",
                "Disconnect",
            )
        else:
            text = (
                f"This adds an MCP server to {file}, keeping everything else there. Through it the "
                f"agent can read and answer "
                "your comments, see what you reverted, and search the sessions of the project that "
                "it works in. "
                "Secrets are masked, and it cannot change a file."
            )
            question = (f"Let {label} read your reviews?", text, "Connect")
        if await dialogs.ask(self._window, *question):
            await asyncio.to_thread(registration.register, agent, None if is_there else archive)
            self._status.say(
                f"{label} is {'disconnected' if is_there else 'connected'} from its next start on."
            )
