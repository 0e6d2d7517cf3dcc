"""Commands on a conversation's turns, worded so that nobody takes them for reverting files."""

from PySide6.QtWidgets import QPlainTextEdit

from session_browser.domain.text import count
from session_browser.ui import dialogs
from session_browser.ui.actions import Actions
from session_browser.ui.managing.base import Commands, has_one_turn, is_native
from session_browser.ui.managing.sessions import FILES_STAY
from session_browser.ui.scope import Scope
from session_browser.ui.widgets import Segments

_NOT_A_REVERT = (
    f"{FILES_STAY} To take changes out of the files, revert first: afterwards their record is gone."
)


def _one_native_turn(scope: Scope) -> bool:
    return is_native(scope) and has_one_turn(scope)


class TurnCommands(Commands):
    def bind(self, actions: Actions) -> None:
        self.on_session(actions.feedback, self._feedback, has_one_turn)
        self.on_session(actions.fork, self._fork, has_one_turn)
        self.on_session(actions.delete_turn, self._delete, _one_native_turn)
        self.on_session(actions.truncate, self._truncate, _one_native_turn)
        self.on_session(actions.restore_point, self._keep, is_native)
        self.on_session(actions.rewind_chat, self._rewind, lambda scope: scope.view.status.restore_points > 0)
        self.on_session(actions.unrewind_chat, self._unrewind, lambda scope: scope.view.status.can_unrewind)

    async def _feedback(self, scope: Scope) -> None:
        uid, turn = scope.view.session.uid, scope.turns[0]
        entry = await self._store.qa.get(uid, turn.key)
        scores, comment = Segments("No score", "1", "2", "3", "4", "5"), QPlainTextEdit()
        scores.buttons[(entry.score or 0) if entry and entry.score in range(6) else 0].setChecked(True)
        comment.setPlainText(entry.feedback_text or "" if entry else "")
        comment.setPlaceholderText("Comment")
        comment.setAccessibleName("Comment")
        comment.setTabChangesFocus(True)
        comment.setFixedHeight(96)
        text = "From 1, poor, to 5, just right."
        if await dialogs.fill_in(self._window, f"Score turn {turn.number}", text, "Save", scores, comment):
            score = [each.isChecked() for each in scores.buttons].index(True) or None
            words = comment.toPlainText().strip() or None
            if score is None and words is None:
                await self._store.qa.clear_feedback(uid, turn.key)
            else:
                await self._store.qa.set_feedback(uid, turn.key, words, score)

    async def _fork(self, scope: Scope) -> None:
        turn = scope.turns[0]
        fork = await self._store.sessions.fork(scope.view.session.uid, through_turn=turn.key)
        self._navigation.open(fork.id, turn.number)
        self._status.say(f"Forked the conversation up to and including turn {turn.number}. {FILES_STAY}")

    async def _delete(self, scope: Scope) -> None:
        turn = scope.turns[0]
        title = f"Delete turn {turn.number} from the conversation?"
        if await dialogs.ask(self._window, title, _NOT_A_REVERT, "Delete from conversation"):
            await self._store.turns.delete(scope.view.session.uid, turn.key)
            self._status.say(f"Deleted the turn from the conversation. {FILES_STAY}")

    async def _truncate(self, scope: Scope) -> None:
        turn = scope.turns[0]
        title = f"Delete turn {turn.number} and all later turns from the conversation?"
        if await dialogs.ask(self._window, title, _NOT_A_REVERT, "Delete from conversation"):
            gone = await self._store.turns.truncate_from(scope.view.session.uid, turn.key)
            self._status.say(f"Deleted {count(gone, 'turn')} from the conversation. {FILES_STAY}")

    async def _keep(self, scope: Scope) -> None:
        await self._store.restore_points.take(scope.view.session.uid)
        self._status.say("Saved a restore point of the conversation. It holds no project files.")

    async def _rewind(self, scope: Scope) -> None:
        text = (
            "The conversation returns to its latest restore point, and Unrewind brings back what "
            f"follows. {FILES_STAY}"
        )
        if scope.view.status.can_unrewind:
            text += " What an earlier rewind set aside is dropped."
        if await dialogs.ask(self._window, "Rewind the conversation?", text, "Rewind conversation"):
            await self._store.restore_points.rewind(scope.view.session.uid)
            self._status.say(f"Rewound the conversation. {FILES_STAY}")

    async def _unrewind(self, scope: Scope) -> None:
        await self._store.restore_points.unrewind(scope.view.session.uid)
        self._status.say(f"Brought the conversation back. {FILES_STAY}")
