"""The story of a revert or an undo: plan, ask, apply, report."""

from dataclasses import replace

from PySide6.QtWidgets import QApplication, QWidget

from session_browser.domain.errors import Refused, WorkspaceMissing, WriteFailed
from session_browser.domain.text import count
from session_browser.revert.plan import Decisions, Plan, RevertRequest, UndoRequest
from session_browser.store.models import Operation
from session_browser.ui import dialogs
from session_browser.ui.backend.browser import Browser
from session_browser.ui.revert.preview import Planned, Preview
from session_browser.ui.status import Offer, Status
from session_browser.ui.tasks import Tasks
from session_browser.workspace.swap import Stale

Request = RevertRequest | UndoRequest


class RevertFlow:
    def __init__(self, window: QWidget, browser: Browser, tasks: Tasks, status: Status) -> None:
        self._window, self._browser, self._tasks, self._status = window, browser, tasks, status

    def start(self, request: Request, *, ask: bool = True) -> None:
        """Without `ask`, a plan that holds no conflict or doubt is applied at once."""
        self._tasks.once("revert", self.run(request, ask=ask))

    async def run(self, request: Request, *, ask: bool = True, then: str = "") -> Plan | None:
        """Gives the plan once the files are as it says. `then` names what the caller goes on to do."""
        remark = ""
        while located := await self._plan(request):
            request, planned = located
            plan = planned[0]
            if (ask and plan.writes) or plan.blocked or plan.warnings:
                if (confirmed := await self._confirm(request, planned, remark, then)) is None:
                    return None
                request, plan = confirmed
            try:
                self._report(plan, await self._browser.apply(plan))
            except Stale as error:
                ask, remark = True, f"{error.path} changed while you were looking. This is a new plan."
                continue
            except (WriteFailed, Refused) as error:
                await dialogs.show_message(self._window, f"{plan.title} failed", str(error))
                return None
            return plan
        return None

    async def _plan(self, request: Request) -> tuple[Request, Planned] | None:
        while True:
            try:
                return request, await self._browser.plan(request)
            except WorkspaceMissing as error:
                if (folder := await self.ask_for_folder(error)) is None:
                    return None
                request = replace(request, workspace=folder)

    async def ask_for_folder(self, error: WorkspaceMissing) -> str | None:
        text = f"{error} If it has moved, choose its folder. That alone changes no file."
        if not await dialogs.ask(self._window, "Where is this project now?", text, "Choose folder…"):
            return None
        chosen = await dialogs.choose_paths(self._window, "The project’s folder", folder=True)
        return str(chosen[0]) if chosen else None

    def copy_note(self, operation: Operation) -> None:
        async def copy() -> None:
            QApplication.clipboard().setText(await self._browser.note_for_agent(operation))
            self._status.say(
                "Copied a note. Paste it to the agent before it goes on.", self._undo_offer(operation)
            )

        self._tasks.latest("note", copy())

    def _undo_offer(self, operation: Operation) -> Offer:
        name = "Undo" if operation.undoes_id is None else "Redo"
        return name, lambda: self.start(UndoRequest(operation.id), ask=False)

    async def _confirm(
        self, request: Request, planned: Planned, remark: str, then: str
    ) -> tuple[Request, Plan] | None:
        async def replan(decisions: Decisions) -> Planned:
            return await self._browser.plan(replace(request, decisions=decisions))

        with dialogs.disposing(
            Preview(self._window, self._tasks, planned, request.decisions, replan, remark, then)
        ) as preview:
            if not await dialogs.accepted(preview):
                return None
            return replace(request, decisions=preview.decisions), preview.plan

    def _report(self, plan: Plan, operation: Operation | None) -> None:
        if operation is None:
            self._status.say(plan.why_nothing)
            return
        text = f"{plan.outcome} ({count(len(plan.writes), 'file')})"
        self._status.say(
            text, self._undo_offer(operation), ("Copy note for the agent", lambda: self.copy_note(operation))
        )
