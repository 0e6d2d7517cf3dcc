"""Sends prompts from the window, and leads from a bad turn to a second try."""

import asyncio
import importlib
import os
import shlex
from functools import partial

from PySide6.QtWidgets import QApplication, QPlainTextEdit

from session_browser.agents import ConfiguredAgent, agent_command, programs, set_agent_command
from session_browser.agents.programs import Way
from session_browser.domain.errors import Invalid
from session_browser.domain.text import listing, one_line, printable
from session_browser.revert.plan import RevertRequest
from session_browser.runs import RunHandle, Runs, Timing
from session_browser.runs.permissions import Reply
from session_browser.store.models import Session
from session_browser.ui import dialogs, widgets
from session_browser.ui.actions import action
from session_browser.ui.commands import Commands, Services, has_one_turn
from session_browser.ui.diff.comments import as_prompt
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.scope import Scope
from session_browser.ui.sessions.pane import resumed
from session_browser.ui.timeline.prompt_box import PromptBox
from session_browser.ui.wording import agent_name

PORT = 39731


class ServerCommands(Commands):
    """The switch for the HTTP API, which is off at every start."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._switch, self._off = self._actions.serve, asyncio.Event()

    @action("agents", "Serve the &HTTP API", checkable=True)
    def _serve(self, on: bool) -> None:
        self._switch.setEnabled(False)
        if on:
            self._off = asyncio.Event()
            self._tasks.start(self._run_server(), "background")
        else:
            self._off.set()

    async def _run_server(self) -> None:
        runs = Runs(self._browser.store, ConfiguredAgent(), on_write=self._browser.feed.wake)
        try:
            # Half a second of imports, which the window must not wait for.
            await asyncio.to_thread(importlib.import_module, "session_browser.server.hosting")
            from session_browser.server.hosting import Server

            await (server := Server(self._browser.store, runs, port=PORT)).start()
            try:
                self._switch.setEnabled(True)
                self._status.show_serving(server.url, lambda: QApplication.clipboard().setText(server.token))
                await self._off.wait()
            finally:
                await runs.close()
                await server.stop()
        finally:
            self._status.hide_serving()
            self._switch.setChecked(False)
            self._switch.setEnabled(True)


class RunCommands(Commands):
    def __init__(self, services: Services, box: PromptBox, flow: RevertFlow) -> None:
        super().__init__(services)
        self._box, self._flow = box, flow
        unlimited = Timing(run=None, permission=None)  # a person is not timed out
        self._agent = ConfiguredAgent()
        self.runs = Runs(self._store, self._agent, timing=unlimited, on_write=self._browser.feed.wake)
        self._session: str | None = None
        self._drafts: dict[str | None, str] = {}
        self._stopping: set[str] = set()
        self._stale = False
        box.setup_requested.connect(self._actions.set_agent_command.trigger)
        box.send_requested.connect(lambda: self._tasks.once("send", self._send()))
        box.stop_requested.connect(lambda: self._tasks.start(self._stop(self._session or "")))
        box.answered.connect(self._answer)

    def update(self) -> None:
        scope = self._navigation.scope
        session = scope.view.session.uid if scope and scope.view.session.native else None
        if session != self._session:
            self._drafts[self._session], self._session = self._box.field.toPlainText(), session
            self._box.put(self._drafts.pop(session, ""))
            self._box.hide()  # until it shows this session's state
        self._stale = True
        self._tasks.once("run state", self._show_state())

    async def _show_state(self) -> None:
        while self._stale and (session := self._session) is not None:
            self._stale = False
            running = bool(await self.runs.active(session))
            asked = [
                each for each in await self.runs.permissions.requests(session) if each.status == "pending"
            ]
            command = await asyncio.to_thread(self._agent.command, session)
            if session == self._session:
                self._box.show_state(
                    one_line(" ".join(map(os.path.basename, command))) if command else None,
                    running,
                    next(iter(asked), None),
                    stopping=session in self._stopping,
                )
                self._box.show()

    async def _send(self) -> None:
        await self._navigation.arrived()
        scope, prompt = self._navigation.scope, self._box.field.toPlainText()
        if scope is None or not prompt.strip():
            return
        session = scope.view.session
        if session.folder is None:
            if not (
                chosen := await dialogs.choose_paths(
                    self._window, "The folder for the agent to work in", folder=True
                )
            ):
                return
            await self._store.sessions.attach(session.uid, str(chosen[0]))
        handle = await self.runs.start(session.uid, prompt, client="window")
        self._drafts.pop(session.uid, None)
        if session.uid == self._session:
            self._box.put("")
            self._navigation.follow_end()
        self._tasks.start(self._await_end(handle), "background")

    async def _stop(self, session: str) -> None:
        self._stopping.add(session)
        self.update()
        try:
            await self.runs.cancel(session)
        finally:
            self._stopping.discard(session)
        self.update()

    async def _await_end(self, handle: RunHandle) -> None:
        if (status := await handle.wait()) != "completed":
            self._status.say(
                "Stopped." if status == "cancelled" else "The run failed; its last message says why.",
                error=status != "cancelled",
            )

    def _answer(self, request_id: str, reply: Reply) -> None:
        self._tasks.start(self._run(partial(self._reply, request_id, reply)))

    async def _reply(self, request_id: str, reply: Reply) -> None:
        await self.runs.permissions.reply(request_id, reply)

    @action("agents", "&Agent Command…")
    async def _set_agent_command(self) -> None:
        text = (
            "The command that starts an agent speaking the Agent Client Protocol. It runs in the "
            "session’s folder, "
            "with your rights and without a shell. Leave it empty for none."
        )
        command = await asyncio.to_thread(agent_command)
        now = shlex.join(command or [])
        if (
            given := await dialogs.ask_text(
                self._window, "Agent command", text, "Save", now, hint="program acp"
            )
        ) is None:
            return
        try:
            words = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        except ValueError as error:
            raise Invalid(f"That command was not saved: {str(error).lower()}.") from None
        await asyncio.to_thread(set_agent_command, words or None)
        self.update()

    @action("revert", "Revert and Retr&y from This Turn…", "Ctrl+Alt+R", needs=has_one_turn)
    async def _retry(self, scope: Scope) -> None:
        session, turn = scope.view.session, scope.turns[0]
        if await self.runs.active(session.uid):
            raise Invalid("Stop this session’s run first: it could write over the revert.")
        entry = await self._store.qa.get(session.uid, turn.key)
        text = (
            "Next you see the revert of this turn and all after it. No file changes before you confirm that."
        )
        if (
            asked := await self._ask_way(
                session, f"Retry turn {turn.number}", text, entry.question or "" if entry else ""
            )
        ) is None:
            return
        request = RevertRequest(session.uid, tuple(range(turn.number, session.turns + 1)))
        if (plan := await self._flow.run(request, then="retry")) is None:
            return
        way, prompt = asked
        if way.in_terminal:
            files = listing([file.path for file in plan.writes], 20)
            prompt = (
                f"I reverted your work from turn {turn.number} on, in {files}. Read those again, "
                f"then: {prompt}"
                if files
                else prompt
            )
        await self._go_on(session, way, prompt, plan.workspace, turn.key)

    @action(
        "comments", "Send Comments to t&he Agent…", needs=lambda scope: bool(scope.view.review.open_comments)
    )
    async def _send_comments(self, scope: Scope) -> None:
        session = resumed(scope.view) or scope.view.session
        folder = await self._browser.project_folder(session)
        if asked := await self._ask_way(
            session, "Send comments", "The session goes on with this prompt.", as_prompt(scope.view)
        ):
            await self._go_on(session, *asked, folder, None)

    async def _ask_way(self, session: Session, title: str, text: str, prompt: str) -> tuple[Way, str] | None:
        """The session's own agent comes first."""
        ways = await asyncio.to_thread(programs.own_ways, session)
        if command := await asyncio.to_thread(self._agent.command, session.uid):
            ways += [Way(command, False)] * (Way(command, False) not in ways)
        if not ways:
            missing = (
                f"{agent_name(session)} was not found on your PATH, and no other agent is set up. Nothing "
                f"was changed."
            )
            if await dialogs.ask(self._window, "No agent to go on with", missing, "Set an agent command…"):
                await self._set_agent_command()
                return (
                    await self._ask_way(session, title, text, prompt)
                    if await asyncio.to_thread(agent_command)
                    else None
                )
            return None
        choices, field = widgets.Choices("Agent"), QPlainTextEdit(printable(prompt))
        for way in ways:
            name = os.path.basename(way.words[0])
            choices.addItem(
                f"Resume in {agent_name(session)}, in a terminal"
                if way.in_terminal
                else f"In this window, with {one_line(name)}"
            )
        field.setAccessibleName("Prompt")
        field.setTabChangesFocus(True)
        if not await dialogs.ask_form(self._window, title, text, "Continue", choices, field):
            return None
        return ways[choices.currentIndex()], field.toPlainText()

    async def _go_on(
        self, session: Session, way: Way, prompt: str, folder: str, before_turn: str | None
    ) -> None:
        if way.in_terminal:
            if await asyncio.to_thread(programs.open_terminal, session, folder, prompt):
                self._status.say(f"Opened {agent_name(session)} in a terminal, with your prompt.")
            else:
                QApplication.clipboard().setText(prompt)
                self._status.say(
                    f"Opened {agent_name(session)} in a terminal. Your prompt is copied: paste it there."
                )
            return
        uid = session.uid
        if before_turn or not session.native:
            fork = await self._store.sessions.fork(session.uid, before_turn=before_turn)
            if os.path.realpath(fork.workspace or "") != folder:
                await self._store.sessions.attach(fork.id, folder, "retry")
            uid = fork.id
        self._agent.chosen[uid] = way.words
        self._navigation.open(uid)
        await self._navigation.arrived()
        await self._tasks.wait("run state")
        self._box.put(prompt)
        await self._send()
