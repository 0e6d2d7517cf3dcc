"""The box under a native session: a prompt to send, Stop, and the agent's permission questions."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QSyntaxHighlighter, QTextCursor
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QSizePolicy

from session_browser.domain.messages import arguments_text
from session_browser.domain.text import one_line
from session_browser.runs import PermissionRequest
from session_browser.ui.dialogs import text_box
from session_browser.ui.theme import theme
from session_browser.ui.widgets import ElidedLabel, Label, button, clear, column, panel, row

_NO_AGENT = "To continue this session, give the command of an agent that speaks the Agent Client Protocol."


class _Field(QPlainTextEdit):
    entered = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.entered.emit()
        else:
            super().keyPressEvent(event)


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        c = theme.colours
        if colour := {"+": c.added, "-": c.removed, "@": c.muted}.get(text[:1]):
            self.setFormat(0, self.currentBlock().length(), QColor(colour))


def _diff_of(question: PermissionRequest) -> str:
    match question.permission, question.arguments:
        case "edit", {"diff": str(diff)}:
            headings = (f"--- {question.pattern}", f"+++ {question.pattern}")
            return "\n".join(line for line in diff.splitlines() if line not in headings)
    return ""


class PromptBox(QFrame):
    send_requested = Signal()
    stop_requested = Signal()
    setup_requested = Signal()
    answered = Signal(str, str)  # the request's id, and the reply

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("footer")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.field = _Field()
        self.field.setPlaceholderText("Ask the agent. Enter sends; Shift+Enter starts a new line.")
        self.field.setAccessibleName("Prompt")
        self.field.setTabChangesFocus(True)
        self.field.setFixedHeight(66)
        self.field.document().setDocumentMargin(8)
        self.field.entered.connect(self._enter)
        self._state = ElidedLabel(tone="muted", size=12)
        self._send, self._stop = (
            button("Send", self.send_requested.emit, "primary"),
            button("Stop", self.stop_requested.emit),
        )
        setup = button("Set the agent command…", self.setup_requested.emit)
        self._setup = panel("", column(Label(_NO_AGENT, tone="muted", wrap=True), row(setup, None)))
        self._questions = column()
        self._asked: PermissionRequest | None = None
        controls = row(self._state, None, self._stop, self._send)
        self.setLayout(column(self._questions, self._setup, self.field, controls, margins=(22, 12, 22, 10)))
        self.hide()

    def put(self, text: str) -> None:
        self.field.setPlainText(text)
        self.field.moveCursor(QTextCursor.MoveOperation.End)

    def show_state(
        self, agent: str | None, running: bool, question: PermissionRequest | None, *, stopping: bool
    ) -> None:
        if self._stop.hasFocus() and (stopping or not running):
            self.field.setFocus()
        self._setup.setVisible(agent is None and not running)
        self._send.setVisible(not running)
        self._send.setEnabled(agent is not None)
        self._stop.setVisible(running)
        self._stop.setEnabled(not stopping)
        doing = "Stopping…" if stopping else "Waiting for your answer" if question else "Working…"
        self._state.setText(doing if running else agent or "")
        if question != self._asked:
            self._asked = question
            clear(self._questions)
            if question is not None:
                self._questions.addWidget(self._card(question))

    def _enter(self) -> None:
        if self._send.isVisible() and self._send.isEnabled():
            self.send_requested.emit()

    def _card(self, question: PermissionRequest) -> QFrame:
        def reply(text: str, word: str, tone: str = "") -> QFrame:
            return panel("", row(button(text, lambda: self.answered.emit(question.id, word), tone)))

        # Shown whole and scrollable: nobody should allow a command of which they saw only the start.
        diff = _diff_of(question)
        subject = text_box(
            "\n".join(filter(None, (question.pattern, diff or arguments_text(question.arguments))))
        )
        if diff:
            _DiffColours(subject.document())
        lines = min(12 if diff else 5, subject.blockCount() + 1)
        subject.setFixedHeight(lines * subject.fontMetrics().lineSpacing() + 12)
        title = Label(
            f"The agent asks for permission: {one_line(question.permission, 40)}", bold=True, wrap=True
        )
        replies = (
            reply("Always for this", "always"),
            reply("No", "no"),
            reply("Allow once", "once", "primary"),
        )
        return panel("warnings", column(title, subject, row(None, *replies), margins=(12, 10, 12, 10)))
