"""Every command of the window, with its shortcut and its place in the menus."""

from collections.abc import Callable

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from session_browser.recorder.agents import AGENTS
from session_browser.ui.theme import APPEARANCES

# The Review menu.


class ReviewActions:
    def __init__(self, menu: QMenu, add: Callable[..., QAction]) -> None:
        self.mark_file = add(menu, "&Mark File as Reviewed", "Ctrl+M")
        self.mark_turn = add(menu, "Mark &Turn as Reviewed", "Ctrl+Shift+K")
        self.next_unreviewed = add(menu, "Next &Unreviewed File")
        menu.addSeparator()
        self.comment = add(menu, "&Comment on This Line…", "Ctrl+K")
        self.delete_comment = add(menu, "&Delete This Comment")
        self.copy_comments = add(menu, "Copy Comments as a &Prompt", "Ctrl+Alt+C")
        self.delete_comments = add(menu, "Delete &All Comments…")
        menu.addSeparator()
        self.next_file = add(menu, "&Next File", "Alt+Right")
        self.previous_file = add(menu, "Pre&vious File", "Alt+Left")
        self.extend_down = add(menu, "Extend Turn &Range Down", "Ctrl+Shift+Down")
        self.extend_up = add(menu, "Extend Turn Ran&ge Up", "Ctrl+Shift+Up")
        menu.addSeparator()
        self.context = add(menu, "E&xpand or Fold Unchanged Lines", "Ctrl+Alt+E")
        self.whitespace = add(menu, "Ignore &Whitespace", "Ctrl+Shift+W", checkable=True)
        self.editor = add(menu, "Open in &Editor", "Ctrl+G")
        for action in (self.mark_file, self.mark_turn, self.editor):
            action.setAutoRepeat(False)  # a held key must not mark what was never seen
        self.on_file = [self.next_file, self.previous_file, self.editor]
        self.on_line = [self.comment, self.delete_comment, self.mark_file, self.context, self.editor]


class Actions:
    def __init__(self, bar: QMenuBar, owner: QWidget) -> None:
        self._owner = owner
        self._file(bar.addMenu("&File"))
        self._edit(bar.addMenu("&Edit"))
        self._view(bar.addMenu("&View"))
        self._session(bar.addMenu("&Session"))
        self.review = ReviewActions(bar.addMenu("&Review"), self._add)
        self._help(bar.addMenu("&Help"))
        self.on_file = [self.revert_file, self.blame]
        self.for_turn = [
            self.copy,
            self.copy_turn,
            self.feedback,
            self.fork,
            self.inspector,
            self._separator(),
        ]
        self.for_turn += [
            self.revert_turns,
            self.rewind,
            self.retry,
            self._separator(),
            self.conversation_menu.menuAction(),
        ]
        self.for_session = [
            self.inspector,
            self.star,
            self.annotate,
            self.rename,
            self.archive,
            self.attach,
            self.resume,
            self.share,
            self._separator(),
        ]
        self.for_session += [self.export_menu.menuAction(), self._separator(), self.clear, self.delete]
        reverts = [self.revert_hunk, self.revert_file, self.revert_turns, self.rewind, self.retry]
        self.for_diff = [*reverts, self._separator(), self.copy_diff, self.blame, self.history]

    def _add(self, menu: QMenu, text: str, keys: str = "", *, checkable: bool = False) -> QAction:
        action = QAction(text, self._owner, checkable=checkable)
        action.setShortcut(QKeySequence(keys))
        menu.addAction(action)
        return action

    def _separator(self) -> QAction:
        action = QAction(self._owner)
        action.setSeparator(True)
        return action

    def _file(self, menu: QMenu) -> None:
        self.new_session = self._add(menu, "&New Session…", "Ctrl+N")
        self.open_files = self._add(menu, "&Open Session File…", "Ctrl+O")
        self.open_folder = self._add(menu, "Open &Folder…", "Ctrl+Shift+O")
        self.open_url = self._add(menu, "Open from &Redis…")
        self.refresh = self._add(menu, "&Look for New Sessions", "F5")
        self.sources = self._add(menu, "So&urces", "Ctrl+Shift+U")
        self.add_place = self._add(menu, "A&dd a Folder to Follow…")
        menu.addSeparator()
        self.export_menu = menu.addMenu("&Export")
        self.export = self._add(self.export_menu, "This &Session…", "Ctrl+E")
        self.export_listed = self._add(self.export_menu, "All &Listed Sessions…")
        self.export_menu.addSeparator()
        self.export_redis = self._add(self.export_menu, "To &Redis, for cognee…")
        self.backup = self._add(menu, "&Back Up Archive…")
        self.prune = self._add(menu, "&Prune Sessions…")
        menu.addSeparator()
        recording = menu.addMenu("Record &Shell Edits")
        self.recorders = {name: self._add(recording, f"{agent.label}…") for name, agent in AGENTS.items()}
        self.agent_command = self._add(menu, "&Agent Command…")
        self.serve = self._add(menu, "Serve the &HTTP API", checkable=True)
        menu.addSeparator()
        self.settings = self._add(menu, "Se&ttings…", "Ctrl+,")
        self.quit = self._add(menu, "&Quit", "Ctrl+Q")

    def _edit(self, menu: QMenu) -> None:
        self.undo = self._add(menu, "&Undo Last Revert…", "Ctrl+Z")
        menu.addSeparator()
        self.copy = self._add(menu, "&Copy", "Ctrl+C")
        self.copy_turn = self._add(menu, "Copy &Turn as Markdown", "Ctrl+Shift+C")
        self.copy_diff = self._add(menu, "Copy &Diff as Markdown")
        menu.addSeparator()
        self.search = self._add(menu, "&Search All Sessions", "Ctrl+Shift+F")
        self.find = self._add(menu, "F&ind in Session or Diff", "Ctrl+F")
        self.find_next = self._add(menu, "Find &Next", "F3")
        self.find_previous = self._add(menu, "Find &Previous", "Shift+F3")
        self.filter = self._add(menu, "&Filter Sessions", "Ctrl+L")

    def _view(self, menu: QMenu) -> None:
        self.next_turn = self._add(menu, "&Next Turn", "Ctrl+Down")
        self.previous_turn = self._add(menu, "&Previous Turn", "Ctrl+Up")
        self.next_change = self._add(menu, "Next &Change", "Alt+Down")
        self.previous_change = self._add(menu, "Previous C&hange", "Alt+Up")
        self.next_pane = self._add(menu, "Next Pane", "F6")
        self.previous_pane = self._add(menu, "Previous Pane", "Shift+F6")
        menu.addSeparator()
        self.turn_diff = self._add(menu, "Diff of the &Turn", "Ctrl+1")
        self.session_diff = self._add(menu, "Diff of the &Whole Session", "Ctrl+2")
        self.side_by_side = self._add(menu, "&Side by Side", "Ctrl+D", checkable=True)
        self.brief = self._add(menu, "Prompts and Answers On&ly", "Ctrl+Shift+A", checkable=True)
        menu.addSeparator()
        self.inspector = self._add(menu, "Insp&ector", "Ctrl+I")
        self.model_view = self._add(menu, "What the &Model Would See", "Ctrl+Shift+I")
        self.memory = self._add(menu, "Memor&y Archive", "Ctrl+Shift+M")
        self.usage = self._add(menu, "&Usage", "Ctrl+U")
        self.history = self._add(menu, "Revert H&istory", "Ctrl+Y")
        self.blame = self._add(menu, "&Blame This File", "Ctrl+B")
        self.blame_any = self._add(menu, "Blame An&other File…", "Ctrl+Shift+B")
        menu.addSeparator()
        self.read_all = self._add(menu, "Mar&k All as Read")
        self.show_archived = self._add(menu, "Show A&rchived Sessions", checkable=True)
        text_size = menu.addMenu("Te&xt Size")
        self.zoom_in = self._add(text_size, "&Larger", "Ctrl++")
        self.zoom_in.setShortcuts([self.zoom_in.shortcut(), QKeySequence("Ctrl+=")])
        self.zoom_out = self._add(text_size, "&Smaller", "Ctrl+-")
        self.zoom_reset = self._add(text_size, "&Normal", "Ctrl+0")
        appearance, group = menu.addMenu("&Appearance"), QActionGroup(self._owner)
        self.appearances = {
            name: group.addAction(self._add(appearance, f"&{name.capitalize()}", checkable=True))
            for name in APPEARANCES
        }

    def _session(self, menu: QMenu) -> None:
        self.revert_turns = self._add(menu, "&Revert Turn…", "Ctrl+R")
        self.rewind = self._add(menu, "Re&wind Files to Before This Turn…", "Ctrl+Shift+R")
        self.retry = self._add(menu, "Revert and Retr&y from This Turn…", "Ctrl+Alt+R")
        self.revert_file = self._add(menu, "Revert This &File…", "Ctrl+Shift+E")
        self.revert_hunk = self._add(menu, "Revert This &Hunk…", "Ctrl+Shift+H")
        menu.addSeparator()
        self.feedback = self._add(menu, "&Score and Comment on This Turn…", "Ctrl+Shift+S")
        self.fork = self._add(menu, "For&k from This Turn")
        self._conversation(menu.addMenu("Edit the &Conversation (Not Files)"))
        menu.addSeparator()
        self.star = self._add(menu, "Star", "Ctrl+S")
        self.annotate = self._add(menu, "Tags and N&ote…", "Ctrl+T")
        self.rename = self._add(menu, "Re&name…", "F2")
        self.archive = self._add(menu, "&Archive")
        self.attach = self._add(menu, "Attach &to Another Folder…")
        self.resume = self._add(menu, "Copy Res&ume Command", "Ctrl+Shift+Y")
        more = menu.addMenu("&More")
        self.share = self._add(more, "Copy Share &Id")
        self.unshare = self._add(more, "For&get Share Id")
        self.summarize = self._add(more, "Summari&ze")
        self.remember = self._add(more, "Save Latest Exchange to &Memory")
        menu.addSeparator()
        self.clear = self._add(menu, "C&lear Conversation…")
        self.delete = self._add(menu, "&Delete Session…")

    def _conversation(self, menu: QMenu) -> None:
        self.conversation_menu = menu
        self.delete_turn = self._add(menu, "&Delete This Turn’s Messages…")
        self.truncate = self._add(menu, "Delete Messages from This Turn &On…")
        menu.addSeparator()
        self.restore_point = self._add(menu, "&Save a Restore Point")
        self.rewind_chat = self._add(menu, "&Rewind the Conversation…")
        self.unrewind_chat = self._add(menu, "&Unrewind the Conversation")

    def _help(self, menu: QMenu) -> None:
        self.palette = self._add(menu, "&Command Palette…", "Ctrl+Shift+P")
        self.shortcuts = self._add(menu, "&Keyboard Shortcuts", "F1")
        self.sample = self._add(menu, "Open the &Sample")
        menu.addSeparator()
        self.about = self._add(menu, "&About Session Browser")
        self.palette.setShortcuts([self.palette.shortcut(), QKeySequence("Ctrl+P")])
