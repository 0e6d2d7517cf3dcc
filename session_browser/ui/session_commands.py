"""The actions on a session, on its conversation's turns, and on the whole archive."""

from datetime import date
from pathlib import Path

from PySide6.QtWidgets import QApplication, QCheckBox, QPlainTextEdit

from session_browser.api import erasing
from session_browser.domain.text import count, one_line
from session_browser.recorder.agents import AGENTS
from session_browser.store.filters import SessionFilter
from session_browser.store.models import Session
from session_browser.ui import dialogs
from session_browser.ui.actions import action, any_session
from session_browser.ui.commands import Commands, has_one_turn, is_native
from session_browser.ui.scope import Scope
from session_browser.ui.sessions.pane import ask_tags_and_note, resume_line, resumed
from session_browser.ui.widgets import Choices, Label, Segments, panel, row
from session_browser.ui.wording import agent_key, agent_name

FILES_STAY = "No file in your project changes."
_NOT_A_REVERT = (
    f"{FILES_STAY} To take changes out of the files, revert first: afterwards their record is gone."
)


class SessionCommands(Commands):
    def update(self) -> None:
        scope = self._navigation.scope
        self._actions.archive.setText("Un&archive" if scope and scope.view.session.archived else "&Archive")
        self._actions.star.setText("Unstar" if scope and scope.view.session.labels.starred else "Star")

    @action("new", "&New Session…", "Ctrl+N")
    async def _new_session(self) -> None:
        text = "It starts empty. Prompt an agent in the box under it, or add to it through the API."
        if (
            title := await dialogs.ask_text(self._window, "New session", text, "Create", hint="Title")
        ) is not None:
            self._navigation.open((await self._store.sessions.create(title=title.strip() or None)).id)

    @action("session labels", "Star", "Ctrl+S", needs=any_session)
    async def _star(self, scope: Scope) -> None:
        starred = await self._browser.toggle_star(session := scope.view.session)
        self._status.say(f"{'Starred' if starred else 'Unstarred'} “{one_line(session.title, 60)}”.")

    @action("session labels", "Tags and N&ote…", "Ctrl+T", needs=any_session)
    async def _annotate(self, scope: Scope) -> None:
        # Read afresh: the form would otherwise write back labels from before the last save.
        for session in await self._browser.sessions([scope.view.session.uid]):
            if given := await ask_tags_and_note(self._window, session, await self._browser.tags_in_use()):
                tags, note = given
                await self._browser.annotate(session, [tags], note)

    @action(
        "session labels",
        "Copy Res&ume Command",
        "Ctrl+Shift+Y",
        needs=lambda scope: resumed(scope.view) is not None,
    )
    async def _copy_resume(self, scope: Scope) -> None:
        session = resumed(scope.view)
        assert session is not None
        QApplication.clipboard().setText(line := resume_line(session))
        remarks = {
            "It resumes this subagent’s parent.": session is not scope.view.session,
            "The project’s folder is unknown, so run it there.": not session.folder,
            "The agent’s file is gone, so it may not find the session.": session.sourceless,
        }
        self._status.say(" ".join(["Copied.", *(text for text, holds in remarks.items() if holds), line]))

    @action("session labels", "Re&name…", "F2", needs=any_session)
    async def _rename(self, scope: Scope) -> None:
        session = scope.view.session
        text = "Leave it empty to go back to the title it had by itself."
        if (
            title := await dialogs.ask_text(self._window, "Rename session", text, "Rename", session.title)
        ) is not None:
            await self._store.sessions.update(session.uid, title=title.strip() or None)

    @action("session labels", "&Archive", needs=any_session)
    async def _archive(self, scope: Scope) -> None:
        session = scope.view.session
        await self._store.sessions.update(session.uid, archived=not session.archived)
        self._status.say(
            "Unarchived." if session.archived else "Archived. View › Show Archived Sessions lists it."
        )

    @action("session more", "Copy Share &Id", needs=any_session)
    async def _share(self, scope: Scope) -> None:
        share_id = await self._store.sessions.share(scope.view.session.uid)
        QApplication.clipboard().setText(share_id)
        self._status.say(f"Copied the share id {share_id}. Nothing was published anywhere.")

    @action("session more", "For&get Share Id", needs=lambda scope: scope.view.status.shared)
    async def _unshare(self, scope: Scope) -> None:
        await self._store.sessions.unshare(scope.view.session.uid)
        self._status.say("Forgot the share id. The next one will differ.")

    @action("session labels", "Attach &to Another Folder…", needs=any_session)
    async def _attach(self, scope: Scope) -> None:
        if chosen := await dialogs.choose_paths(self._window, "Attach the session to a folder", folder=True):
            await self._store.sessions.attach(scope.view.session.uid, str(chosen[0]))
            self._status.say(f"Attached to {chosen[0]}. Reverts now act there; no file was moved.")

    @action("session more", "Summari&ze", needs=any_session)
    async def _summarize(self, scope: Scope) -> None:
        line = await self._store.summaries.summarize(scope.view.session.uid)
        kept = await self._store.summaries.get(scope.view.session.uid)
        stored = kept is not None and kept.text == line
        self._status.say(
            "Summarized." if stored else f"The summary with a boundary was kept. {one_line(line, 200)}"
        )

    @action("session more", "Save &Latest Exchange to Memory", needs=any_session)
    async def _remember(self, scope: Scope) -> None:
        if memory := await self._store.memory.add(scope.view.session.uid):
            text = f"Saved “{one_line(memory.user_text, 60)}” and its answer."
            self._status.say(text, ("Show the memory archive", self._actions.memory.trigger))
        else:
            self._status.say("This session has no prompt with a reply to save.", error=True)

    @action("session delete", "C&lear Conversation…", needs=is_native)
    async def _clear(self, scope: Scope) -> None:
        session = scope.view.session
        text = (
            f"Its {count(session.turns, 'turn')}, recorded edits, restore points and summary are "
            "deleted for good. "
            f"The title and metadata stay. {FILES_STAY}"
        )
        if await dialogs.ask(
            self._window, f"Clear “{one_line(session.title, 50)}”?", text, "Clear conversation"
        ):
            await self._store.sessions.clear(session.uid)
            self._status.say(f"Cleared the conversation. {FILES_STAY}")

    @action("session delete", "&Delete Session…", needs=any_session)
    async def _delete(self, scope: Scope) -> None:
        session = scope.view.session
        text = (
            "It is erased from the archive and the recorder with its subagents, "
            " and its turns can no longer be "
            f"reverted. Forks stay. {FILES_STAY}"
        )
        if not session.native:
            text += " The agent’s own copy is not touched, and imports will pass over it."
        reverts = sum(entry.operation.session_uid == session.uid for entry in await self._browser.history())
        purge = QCheckBox(
            f"Also purge its {count(reverts, 'revert')} from the history, with the copies of files"
        )
        title = f"Delete “{one_line(session.title, 50)}”?"
        with dialogs.disposing(
            dialogs.Question(self._window, title, text, "Delete session", *[purge] * bool(reverts))
        ) as dialog:
            if not await dialogs.accepted(dialog):
                return
            await self._store.sessions.delete(session.uid, purge_history=purge.isChecked())
            self._status.say(f"Deleted “{one_line(session.title, 60)}”.")


def _one_native_turn(scope: Scope) -> bool:
    return is_native(scope) and has_one_turn(scope)


class TurnCommands(Commands):
    """Worded so that nobody takes them for reverting files."""

    @action("turn", "&Score and Comment on This Turn…", "Ctrl+Shift+S", needs=has_one_turn)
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
        if await dialogs.ask_form(self._window, f"Score turn {turn.number}", text, "Save", scores, comment):
            score = [each.isChecked() for each in scores.buttons].index(True) or None
            words = comment.toPlainText().strip() or None
            if score is None and words is None:
                await self._store.qa.clear_feedback(uid, turn.key)
            else:
                await self._store.qa.set_feedback(uid, turn.key, words, score)

    @action("turn", "For&k from This Turn", needs=has_one_turn)
    async def _fork(self, scope: Scope) -> None:
        turn = scope.turns[0]
        fork = await self._store.sessions.fork(scope.view.session.uid, through_turn=turn.key)
        self._navigation.open(fork.id, turn.number)
        self._status.say(f"Forked the conversation up to and including turn {turn.number}. {FILES_STAY}")

    @action("conversation", "&Delete This Turn’s Messages…", needs=_one_native_turn)
    async def _delete_turn(self, scope: Scope) -> None:
        turn = scope.turns[0]
        title = f"Delete turn {turn.number} from the conversation?"
        if await dialogs.ask(self._window, title, _NOT_A_REVERT, "Delete from conversation"):
            await self._store.turns.delete(scope.view.session.uid, turn.key)
            self._status.say(f"Deleted the turn from the conversation. {FILES_STAY}")

    @action("conversation", "Delete Messages from This Turn &On…", needs=_one_native_turn)
    async def _truncate(self, scope: Scope) -> None:
        turn = scope.turns[0]
        title = f"Delete turn {turn.number} and all later turns from the conversation?"
        if await dialogs.ask(self._window, title, _NOT_A_REVERT, "Delete from conversation"):
            gone = await self._store.turns.truncate_from(scope.view.session.uid, turn.key)
            self._status.say(f"Deleted {count(gone, 'turn')} from the conversation. {FILES_STAY}")

    @action("restore points", "&Save a Restore Point", needs=is_native)
    async def _save_restore_point(self, scope: Scope) -> None:
        await self._store.restore_points.take(scope.view.session.uid)
        self._status.say("Saved a restore point of the conversation. It holds no project files.")

    @action(
        "restore points",
        "&Rewind the Conversation…",
        needs=lambda scope: scope.view.status.restore_points > 0,
    )
    async def _rewind_conversation(self, scope: Scope) -> None:
        text = (
            "The conversation returns to its latest restore point, and Unrewind brings back what "
            f"follows. {FILES_STAY}"
        )
        if scope.view.status.can_unrewind:
            text += " What an earlier rewind set aside is dropped."
        if await dialogs.ask(self._window, "Rewind the conversation?", text, "Rewind conversation"):
            await self._store.restore_points.rewind(scope.view.session.uid)
            self._status.say(f"Rewound the conversation. {FILES_STAY}")

    @action(
        "restore points", "&Unrewind the Conversation", needs=lambda scope: scope.view.status.can_unrewind
    )
    async def _unrewind_conversation(self, scope: Scope) -> None:
        await self._store.restore_points.unrewind(scope.view.session.uid)
        self._status.say(f"Brought the conversation back. {FILES_STAY}")


class ArchiveCommands(Commands):
    @action("archive", "&Back Up Archive…")
    async def _back_up(self) -> None:
        suggestion = Path.home() / f"session-browser-{date.today()}.db"
        if (
            path := await dialogs.choose_target(self._window, "Back up the archive", suggestion, new=True)
        ) is not None:
            self._status.say(f"Backing up to {path.name}…")
            await self._store.backup(path)
            self._status.say(f"Backed up to {path}.")

    @action("archive", "Erase a Text Ever&ywhere…")
    async def _erase_text(self) -> None:
        title, hint = "Erase a text everywhere", "A leaked key or password"
        if text := await dialogs.ask_text(self._window, title, erasing.WARNING, "Erase", hint=hint):
            self._status.say("Erasing…")
            self._status.say(await self._browser.erase_text(text))

    @action("archive", "Pur&ge Revert History…")
    async def _purge_history(self) -> None:
        text = f"Its copies of files are erased, and those reverts can no longer be undone. {FILES_STAY}"
        if await dialogs.ask(self._window, "Purge the revert history?", text, "Purge history"):
            self._status.say(f"Purged {count(await self._browser.purge_history(), 'operation')}.")

    @action("archive", "&Prune Sessions…")
    async def _prune(self) -> None:
        sessions = await self._browser.sessions()
        users, agents, everything, verdict = (
            Choices("User"),
            Choices("Agent"),
            QCheckBox("Delete every session"),
            Label(bold=True),
        )
        users.offer(
            [("Any user", None), *((one_line(user), user) for user in sorted({s.user for s in sessions}))]
        )
        agents.offer([("Any agent", None), *sorted({(agent_name(s), agent_key(s)) for s in sessions})])
        text = (
            "Sessions that match are erased, archived ones too, and later imports pass over them. "
            f"{FILES_STAY}"
        )
        filters = panel("", row(users, agents))
        question = dialogs.Question(
            self._window, "Prune sessions", text, "Delete sessions", filters, everything, verdict
        )

        def matching() -> list[Session]:
            user, agent = users.currentData(), agents.currentData()
            unfiltered = user is None and agent is None
            everything.setEnabled(unfiltered)
            if unfiltered and not everything.isChecked():
                return []
            return list(filter(SessionFilter(agent=agent, user=user).predicate(), sessions))

        def recount() -> None:
            found = len(matching())
            verdict.setText(
                f"{count(found, 'session')} will be deleted." if found else "No session is chosen."
            )
            question.confirm.setEnabled(found > 0)

        for changed in (users.currentIndexChanged, agents.currentIndexChanged, everything.toggled):
            changed.connect(recount)
        recount()
        with dialogs.disposing(question):
            if not await dialogs.accepted(question):
                return
            user, agent = users.currentData(), agents.currentData()
        gone = await self._store.sessions.prune(
            user=user, agent_type=agent, everything=user is None and agent is None
        )
        self._status.say(f"Deleted {count(gone, 'session')}.")

    @action("recorder", "{}…", choices={name: agent.label for name, agent in AGENTS.items()})
    async def _recorder(self, agent: str) -> None:
        now = await self._browser.recorder_status(agent)
        if now.installed and now.current:
            text = f"This removes our hook from {now.settings}, and nothing else. What was recorded stays."
            if not now.has_fired:
                text = f"{now.label} has never called the hook. {now.advice} {text}".replace("  ", " ")
            if await dialogs.ask(
                self._window, f"Stop recording {now.label}’s shell edits?", text, "Remove the hook"
            ):
                await self._browser.set_recorder(agent, installed=False)
                self._status.say(f"{now.label}’s shell edits are no longer recorded.")
            return
        text = (
            f"This adds a hook to {now.settings}, keeping everything else there. The hook copies the "
            "project’s "
            f"changed files, except ignored ones, into {now.storage}, so that edits made by commands "
            "revert exactly."
        )
        if now.disabled:
            text += (
                f" The setting {now.switch} turns all hooks off, so it will not run until you change that."
            )
        text = f"{text} {now.advice}".rstrip()
        if await dialogs.ask(self._window, f"Record {now.label}’s shell edits?", text, "Add the hook"):
            await self._browser.set_recorder(agent, installed=True)
            self._status.say(f"Shell edits are recorded from {now.label}’s next session on.")
