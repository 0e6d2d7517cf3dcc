"""The steps of a revert, an undo or a commit: plan, ask, apply, report."""

import asyncio
import shlex
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QRadioButton, QWidget

from session_browser.domain.errors import Refused, WorkspaceMissing, WriteFailed
from session_browser.domain.paths import display_path
from session_browser.domain.text import count
from session_browser.revert.plan import Decisions, Plan, Request, RevertRequest, UndoRequest, Verb
from session_browser.review.plans import Done
from session_browser.store.models import Operation
from session_browser.ui import dialogs
from session_browser.ui.backend.browser import Browser
from session_browser.ui.revert.preview import Planned, Preview
from session_browser.ui.status import Offer, Status
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import literal
from session_browser.workspace.swap import Stale

_PATCH = "patch"


class RevertFlow(QObject):
    applied = Signal()

    def __init__(self, window: QWidget, browser: Browser, tasks: Tasks, status: Status) -> None:
        super().__init__(window)
        self._window, self._browser, self._tasks, self._status = window, browser, tasks, status

    def start(self, request: Request, *, ask: bool = True) -> None:
        """Without `ask`, a plan that holds no conflict or doubt is applied at once."""
        self._tasks.once("revert", self.run(request, ask=ask))

    async def run(self, request: Request, *, ask: bool = True, then: str = "") -> Plan | None:
        """Gives the plan once the files are as it says. `then` names what the caller goes on to do."""
        remark, self._message = "", ""
        while located := await self._plan(request):
            request, planned = located
            plan = planned[0]
            if (ask and plan.writes) or plan.blocked or plan.warnings:
                if (confirmed := await self._confirm(request, planned, remark, then)) is None:
                    return None
                request, plan = confirmed
            try:
                if plan.verb is Verb.COMMIT and plan.writes:
                    self._status.say("Committing… Your hooks may take a while.")
                self._report(plan, await self._browser.apply(plan, self._message))
                self.applied.emit()
            except Stale as error:
                ask, remark = True, f"{error.path} changed while you were looking. This is a new plan."
                continue
            except (WriteFailed, Refused) as error:
                self._status.say("")
                text, _, output = str(error).partition("\n\n")
                await dialogs.show_message(self._window, f"{plan.title} failed", text, output)
                if output and plan.verb is Verb.COMMIT:  # with the message that was typed
                    continue
                return None
            return plan
        return None

    async def _plan(self, request: Request) -> tuple[Request, Planned] | None:
        while True:
            try:
                return request, await self._browser.plan(request)
            except WorkspaceMissing as error:
                if (folder := await self.ask_for_folder(error, request)) is None:
                    return None
                request = replace(request, workspace=folder)

    async def ask_for_folder(self, error: WorkspaceMissing, request: Request | None = None) -> str | None:
        how = "Choose your checkout of it here." if error.machine else "If it has moved, choose its folder."
        ways = {QRadioButton(literal(display_path(folder))): folder for folder in error.likely}
        whole = request if isinstance(request, RevertRequest) and request.verb is Verb.REVERT else None
        if whole and error.machine and not (whole.paths or whole.hunks or whole.selection):
            ways[QRadioButton(literal(f"Save a patch to apply on {error.machine} instead…"))] = _PATCH
        if ways:
            ways[QRadioButton("Choose a folder…")] = ""
            next(iter(ways)).setChecked(True)
        text, verb = f"{error} {how} That alone changes no file.", "Continue" if ways else "Choose folder…"
        with dialogs.disposing(
            dialogs.Question(self._window, "Where is this project now?", text, verb, *ways)
        ) as dialog:
            if not await dialogs.accepted(dialog):
                return None
            way = next((way for choice, way in ways.items() if choice.isChecked()), "")
        if whole and way == _PATCH:
            await self._save_patch(whole)
            return None
        if way:
            return way
        chosen = await dialogs.choose_paths(self._window, "The project’s folder", folder=True)
        return str(chosen[0]) if chosen else None

    async def _save_patch(self, request: RevertRequest) -> None:
        if path := await dialogs.choose_target(self._window, "Save the patch", Path.home() / "turn.patch"):
            warnings = await self._browser.export_patch(request.session, request.turns, path)
            text = f"Saved. In the project there, run: git apply -R {shlex.quote(path.name)}"
            self._status.say(" ".join((text, *warnings)), error=bool(warnings))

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

        if planned[0].verb is Verb.COMMIT and not self._message:
            self._message = await self._browser.draft_message(planned[0])
        with dialogs.disposing(
            Preview(self._window, self._tasks, planned, request.decisions, replan, remark, then)
        ) as preview:
            preview.message.setPlainText(self._message)
            await asyncio.sleep(0.001)  # making it and showing it each take a frame or two
            if not await dialogs.accepted(preview):
                return None
            self._message = preview.message.toPlainText().strip()
            return replace(request, decisions=preview.decisions), preview.plan

    def _report(self, plan: Plan, done: Done) -> None:
        if (operation := done.operation) is None:
            made = f"{plan.outcome} as {done.commit[:7]}." if done.commit else f"{plan.outcome}."
            self._status.say(made if done.applied else plan.why_nothing)
            return
        text = f"{plan.outcome} ({count(len(plan.writes), 'file')})"
        self._status.say(
            text, self._undo_offer(operation), ("Copy note for the agent", lambda: self.copy_note(operation))
        )
