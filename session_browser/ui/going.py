"""The commands that go somewhere: back and forward, to a turn or a file, or to what a row links to."""

import asyncio
from functools import partial

from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QWidget

from session_browser.domain.text import one_line
from session_browser.ui import dialogs
from session_browser.ui.actions import action
from session_browser.ui.commands import Commands, Services
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.help import Choice, Palette, run_palette
from session_browser.ui.navigation import Navigation
from session_browser.ui.panels.host import SidePane
from session_browser.ui.panels.usage import UsagePanel
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.timeline.items import Show
from session_browser.ui.timeline.model import decode_image
from session_browser.ui.timeline.view import Timeline
from session_browser.ui.widgets import Label, button, column, panel, row
from session_browser.usage.totals import Share
from session_browser.workspace import editor


def turn_choices(navigation: Navigation) -> list[Choice]:
    def go(turn_id: int) -> None:
        navigation.remember()
        navigation.show_turn(turn_id)

    if (scope := navigation.scope) is None:
        return []
    return [
        Choice(
            one_line(turn.title or "No prompt", 80),
            f"Turn {turn.number}",
            "",
            turn.id in scope.view.review.turns,
            partial(go, turn.id),
        )
        for turn in scope.view.turns
    ]


def file_choices(navigation: Navigation) -> list[Choice]:
    paths = sorted(navigation.scope.view.paths) if navigation.scope else []
    return [
        Choice(one_line(path, 400), "File", "", False, partial(navigation.show_file, path)) for path in paths
    ]


class GoingCommands(Commands):
    def __init__(self, services: Services, sessions: SessionPane, timeline: Timeline, side: SidePane) -> None:
        super().__init__(services)
        self._sessions = sessions
        timeline.other_requested.connect(lambda target: self._tasks.once("show", self._show(target)))
        usage = side.panels["usage"]
        assert isinstance(usage, UsagePanel)
        usage.share_chosen.connect(self._show_sessions)

    @action("history", "Bac&k", "Ctrl+[", "Back")
    def _back(self) -> None:
        self._navigation.travel(-1)

    @action("history", "&Forward", "Ctrl+]", "Forward")
    def _forward(self) -> None:
        self._navigation.travel(1)

    @action("history", "&Outline of Turns…", "Ctrl+Shift+J")
    def _outline(self) -> None:
        palette = Palette(self._window, [], None, self._navigation.open, turn_choices(self._navigation))
        self._tasks.once("palette", run_palette(palette))

    def _show_sessions(self, share: Share) -> None:
        known = [
            self._sessions.model.sessions[key]
            for key in share.sessions
            if key in self._sessions.model.sessions
        ]
        if len(known) == 1:
            self._navigation.open(known[0].uid)
        else:
            self._sessions.show_only(share.name, share.sessions)

    async def _show(self, target: Show) -> None:
        if (scope := self._navigation.scope) is None:
            return
        session, room = scope.view.session, self._window.size() * 0.85
        if target.kind == "file":
            await asyncio.to_thread(editor.open_at, session.folder, target.what, None)
            self._status.say(f"Opened {target.what}.")
        elif target.kind == "commit":
            files = await self._browser.commit_diff(session, target.what)
            (diff := DiffWidget()).show_files(files)
            diff.setMinimumSize(min(900, room.width()), room.height() - 120)
            await self._enlarge(f"Commit {target.what[:12]}", panel("frame", column(diff)))
        elif image := await asyncio.to_thread(decode_image, target.what.data, room):
            (picture := Label()).setPixmap(QPixmap.fromImage(image))
            await self._enlarge(one_line(target.what.name or "Image"), picture)

    async def _enlarge(self, title: str, content: QWidget) -> None:
        with dialogs.disposing(QDialog(self._window)) as dialog:
            dialog.setWindowTitle(title)
            heading = row(Label(title, size=16, bold=True), None, button("Close", dialog.reject))
            dialog.setLayout(column(heading, content, margins=(18, 14, 18, 18)))
            await dialogs.accepted(dialog)
