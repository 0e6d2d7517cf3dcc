"""The timeline widget: paints the rows, keeps the reader's place, and handles the mouse and the keyboard."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QCursor,
    QDesktopServices,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QTextCursor,
)
from PySide6.QtWidgets import QApplication

from session_browser.domain.messages import MessageKind, ToolCall, arguments_text, part_text
from session_browser.search.query import Matcher
from session_browser.store.edits import EditInfo
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Turn
from session_browser.store.text_index import text_of
from session_browser.ui.lists import VirtualView
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.timeline.documents import FILE_LINK
from session_browser.ui.timeline.items import (
    Arguments,
    Block,
    Disclosure,
    FileEdits,
    Fold,
    FromStart,
    Inspect,
    LinePiece,
    More,
    Open,
    Piece,
    Show,
    Target,
    TextPiece,
    announce,
    shown_text,
    spoken,
)
from session_browser.ui.timeline.layout import BlockBuilder, estimates, patched_edits
from session_browser.ui.timeline.model import TimelineModel
from session_browser.ui.timeline.outline import Run, Steps, row_key
from session_browser.ui.widgets import tip

END = 2**30
_KEPT_BLOCKS = 300
_FOLDS = (Fold, FileEdits, Steps, Run)
_REASONING = (MessageKind.THINKING.value, MessageKind.TEXT.value)
_NEAR = 6  # rows


class TextPosition(NamedTuple):
    row: int
    piece: int
    position: int  # in UTF-16 units, as Qt counts


@dataclass
class Selection:
    anchor: TextPosition
    focus: TextPosition

    @property
    def rows(self) -> tuple[int, int]:
        return min(self.anchor.row, self.focus.row), max(self.anchor.row, self.focus.row)

    def __bool__(self) -> bool:
        return self.anchor != self.focus

    def within(self, row: int, piece: int) -> tuple[int, int] | None:
        """The selected range of one piece."""
        first, last = sorted((self.anchor, self.focus))
        if not self or not first[:2] <= (row, piece) <= last[:2]:
            return None
        return first.position if first[:2] == (row, piece) else 0, last.position if last[:2] == (
            row,
            piece,
        ) else END

    def text_of(self, row: int, block: Block) -> str:
        texts = (
            piece.text if isinstance(piece, LinePiece) else piece.cursor(*span).selection().toPlainText()
            for index, piece in enumerate(block.pieces)
            if (span := self.within(row, index))
        )
        return "\n".join(filter(None, texts))


class TimelineCanvas(VirtualView):
    def __init__(self, model: TimelineModel) -> None:
        super().__init__()
        self.model = model
        self.disclosure = Disclosure()
        self.marked_turns: set[int] = set()
        self.marked_edit: EditInfo | None = None
        self.selection: Selection | None = None
        self.hovered: LinePiece | None = None
        self.cursor_row: int | None = None  # where the keyboard is
        self.pointed_row: int | None = None  # the last one clicked or stepped to
        self._unspoken = False  # the keyboard's row was still loading
        self._blocks: dict[int, Block] = {}
        self._session_id = 0
        self._place: tuple[int, int, int] | None = None  # session, row key, row
        model.modelAboutToBeReset.connect(self._remember)
        model.modelReset.connect(self._restore)
        model.dataChanged.connect(self._messages_arrived)
        model.patches_arrived.connect(self._patches_arrived)
        model.figures_arrived.connect(self._figures_arrived)

    def _figures_arrived(self) -> None:
        """Headings may grow, which must not push the row that was jumped to out of sight."""
        pointed = self.pointed_row if self.pointed_row in dict(self.visible_rows()) else None
        for row in [row for row, block in self._blocks.items() if isinstance(block.source, Turn)]:
            del self._blocks[row]
        self.sync_scroll()
        if pointed is not None and pointed not in dict(self.visible_rows()):
            self.reveal(pointed)

    @property
    def fits(self) -> bool:
        return self.verticalScrollBar().maximum() == 0

    def position(self) -> tuple[int, int]:
        """The top row's key, and how far it is scrolled."""
        return (row_key(self.model.items[self.top_row]), self.top_offset) if self.model.items else (0, 0)

    def go_to(self, key: int, offset: int) -> None:
        self.scroll_to(self.model.row_of(key) or 0, offset)

    def _messages_arrived(self) -> None:
        self.sync_scroll()
        if self._unspoken:
            self.speak()

    def _patches_arrived(self) -> None:
        self.relayout()
        self.speak()

    def speak(self) -> None:
        """Tell a screen reader about the row that the keyboard is on."""
        block = None if self.cursor_row is None else self.block(self.cursor_row)
        self._unspoken = block is None and self.cursor_row is not None
        announce(self, spoken(block) if block else "")

    def set_brief(self, brief: bool) -> None:
        self._rearrange(lambda: self.model.set_brief(brief))

    def toggle_steps(self, turn_id: int) -> None:
        self.at_end = False  # or the steps would open upwards, out of sight
        self._rearrange(lambda: self.model.toggle_steps(turn_id))

    def _rearrange(self, change: Callable[[], None]) -> None:
        """Show other rows of the same session, keeping the eye and the keyboard where they were."""
        top = self._anchor(self.top_row) if self.model.items else None
        cursor = None if self.cursor_row is None else self._anchor(self.cursor_row)
        self.selection = self.hovered = None
        change()
        if top and not self.at_end and self.model.row_of(top[0]) is None:
            self.scroll_to(self.model.turn_rows.get(top[1] or 0, 0))
        if cursor is not None:
            row = self.model.row_of(cursor[0])
            self.cursor_row = self.model.turn_rows.get(cursor[1] or 0) if row is None else row
        self.pointed_row = self.cursor_row

    def _anchor(self, row: int) -> tuple[int, int | None]:
        """The row's key, and its turn to fall back on."""
        return row_key(self.model.items[row]), self.model.turn_id(row)

    def block(self, row: int) -> Block | None:
        item, view = self.model.items[row], self.model.view
        source = self.model.message(row) if isinstance(item, Entry) else item
        if source is None or view is None:
            return None
        block = self._blocks.pop(row, None)
        if block is None or block.source is not source:
            builder = BlockBuilder(view, self.disclosure, self.model.patches, self.viewport().width())
            figures = self.model.figures(source) if isinstance(source, Turn) else None
            block = builder.build(
                source, self.model.images.get(source.id, {}), row, self.model.outline, figures
            )
        self._blocks[row] = block
        if len(self._blocks) > _KEPT_BLOCKS:
            del self._blocks[next(iter(self._blocks))]
        return block

    def rebuild(self, row: int) -> None:
        self._blocks.pop(row, None)
        self.selection = None
        self.scroll_to(self.top_row, self.top_offset)

    async def show_match(self, message_id: int, matcher: Matcher) -> int | None:
        """Unfold a message where it matches, and scroll there. Gives its turn's id."""
        message = await self.model.fetch(message_id)
        if message is None:
            return None
        matching = [at for at, part in enumerate(message.parts) if matcher.spans(text_of(part), 1)]
        for at in matching or range(len(message.parts)):
            await self._unfold_at(message, at, matcher)
        if (row := self._uncover(message)) is None:
            return None
        self.disclosure.opened_at[message_id] = self.matcher = matcher
        self.rebuild(row)
        pieces = block.pieces if (block := self.block(row)) else []
        tops = (
            p.top_of(p.matches(matcher)[0][0])
            for p in pieces
            if isinstance(p, TextPiece) and p.matches(matcher)
        )
        self.cursor_row = row
        self.scroll_to(row, next(tops, 0) - self.viewport().height() // 3)
        self.speak()
        return message.turn_id

    def _uncover(self, message: Message) -> int | None:
        """Its row, once the steps or the run that hide it are open."""
        model = self.model
        if model.view is None or not any(entry.id == message.id for entry in model.view.entries):
            return None
        hidden = model.row_of(message.id) is None
        if (
            hidden
            and model.outline.brief
            and not any(message.id in run.members for run in model.outline.runs.values())
        ):
            self.toggle_steps(message.turn_id or 0)
        if run := next(
            (r for r in model.outline.runs.values() if message.id in r.members and not r.shown), None
        ):
            self.toggle_run(run)
        return model.row_of(message.id)

    def toggle_run(self, run: Run) -> None:
        self.at_end = False
        self._rearrange(lambda: self.model.toggle_run(run.members[0]))

    async def show_call(self, message_id: int) -> int | None:
        """Unfold a call and the reasoning before it, and scroll there. Gives its turn's id."""
        message = await self.model.fetch(message_id)
        if message is None or (row := self._uncover(message)) is None:
            return None
        items = self.model.items
        above = (
            at for at in range(row - 1, max(row - _NEAR, -1), -1) if self.model.turn_id(at) == message.turn_id
        )
        first = next((at for at in above if getattr(items[at], "kind", "") in _REASONING), row)
        self.disclosure.unfolded |= {Fold(items[first].id, 0), Fold(message_id, 0)}
        self.forget_layouts()
        self.pointed_row = self.cursor_row = row
        self.scroll_to(first, -20)
        self.setFocus()
        self.speak()
        return message.turn_id

    async def _unfold_at(self, message: Message, index: int, matcher: Matcher) -> None:
        """A call that shows as a patch opens its arguments too, if only they hold the match."""
        self.disclosure.unfolded.add(Fold(message.id, index))
        if isinstance(call := message.parts[index], ToolCall) and self.model.view is not None:
            await self.model.patches.load(edits := patched_edits(self.model.view, message, call))
            in_patch = any(matcher.spans(patch.text, 1) for patch in self.model.patches.of(edits) or ())
            if not in_patch and matcher.spans(arguments_text(call.arguments), 1):
                self.disclosure.unfolded.add(Arguments(message.id, index))

    def measure(self, row: int) -> int | None:
        block = self.block(row)
        return None if block is None else block.height

    def forget_layouts(self) -> None:
        self._blocks.clear()

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        c = theme.colours
        if self.model.turn_id(row) in self.marked_turns:
            top = 0 if isinstance(self.model.items[row], Entry) else 26
            painter.fillRect(0, rect.top() + top, 3, rect.height() - top, c.accent)
        if (block := self.block(row)) is None:
            return
        if row == self.cursor_row and self.hasFocus():
            painter.fillRect(rect.adjusted(3, 0, 0, 0), c.raised)
        if row and not isinstance(self.model.items[row], Entry):
            painter.fillRect(0, rect.top() + 10, rect.width(), 1, c.border)
        painter.translate(0, rect.top())
        visible = self.viewport().rect().translated(0, -rect.top())
        for index, piece in enumerate(block.pieces):
            span = self.selection.within(row, index) if self.selection else None
            if isinstance(piece, LinePiece):
                piece.paint(painter, self._fill(piece, span is not None))
            else:
                piece.paint(painter, visible, span, self.matcher)
        painter.translate(0, -rect.top())

    def _fill(self, piece: LinePiece, selected: bool) -> QColor | None:
        if selected:
            return theme.colours.selection
        if piece.target is not None and piece.target == self.marked_edit:
            return theme.colours.accent_soft
        return theme.colours.hover if piece is self.hovered else None

    def _remember(self) -> None:
        items = self.model.items
        self._place = (self._session_id, row_key(items[self.top_row]), self.top_row) if items else None

    def _restore(self) -> None:
        items = self.model.items
        session, key, old_row = self._place or (0, 0, 0)
        self._session_id = self.model.view.session.id if self.model.view else 0
        same_session = self._session_id == session
        kept = self.model.outline.kept
        row = (old_row if old_row < kept else self.model.row_of(key, kept)) if same_session else None
        if row != old_row or (self.selection and self.selection.rows[1] >= len(items)):
            self.selection = None
        if row != old_row or (self.cursor_row or 0) >= len(items):
            self.cursor_row = None
        if self.cursor_row is None:
            self.speak()
        self._blocks.clear()
        follows = self.at_end and same_session
        self.set_rows(
            self._heights[:kept] + estimates(items[kept:]), row or 0, 0 if row is None else self.top_offset
        )
        if follows:
            self.scroll_to_end()


class Timeline(TimelineCanvas):
    turn_clicked = Signal(int, Qt.KeyboardModifier)  # by row id
    edit_clicked = Signal(object)
    session_requested = Signal(str)
    inspection_requested = Signal()
    file_requested = Signal(str, object)  # with its turn's id
    other_requested = Signal(object)  # a `Show`
    menu_requested = Signal(QPoint)

    def __init__(self, model: TimelineModel, tasks: Tasks) -> None:
        super().__init__(model)
        self.setAccessibleName("Timeline")
        self._tasks = tasks
        self._pressed: QPoint | None = None
        self._dragging = False
        self._edge_scroll = QTimer(self, interval=30)
        self._edge_scroll.timeout.connect(lambda: self._drag(self.viewport().mapFromGlobal(QCursor.pos())))

    def copy(self) -> None:
        """The selected text, or else the whole of the message last pointed at."""
        row = self.pointed_row
        if self.selection:
            self._tasks.latest("copy", self._copy_selection(self.selection))
        elif row is not None and row < self.row_count and isinstance(self.model.items[row], Entry):
            message = self.model.message(row)
            QApplication.clipboard().setText("\n".join(map(part_text, message.parts if message else ())))

    async def _copy_selection(self, selection: Selection) -> None:
        first, last = selection.rows
        items = self.model.items
        ends = {row: selection.text_of(row, block) for row in (first, last) if (block := self.block(row))}
        loaded = (
            await self.model.messages_in(first, last)
            if last - first > 1 or len(ends) < len({first, last})
            else {}
        )
        texts = []
        for row, item in enumerate(items[first : last + 1], start=first):
            if row in ends:
                texts.append(ends[row])
            elif not isinstance(item, Entry):
                texts.append(f"\nTurn {item.number}")
            elif item.id in loaded:
                texts.append(shown_text(loaded[item.id], self.disclosure))
        QApplication.clipboard().setText("\n".join(filter(None, texts)))

    def _hit(self, point: QPoint) -> tuple[TextPosition, Piece, QPoint] | None:
        """The nearest piece, and the point in its row's coordinates."""
        found = self.row_near(point.y())
        if found is None or (block := self.block(found[0])) is None or not block.pieces:
            return None
        local = point - found[1].topLeft()
        index = block.piece_near(local)
        piece = block.pieces[index]
        position = piece.position_at(local) if isinstance(piece, TextPiece) else 0
        return TextPosition(found[0], index, position), piece, local

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if hit := self._hit(point := event.position().toPoint()):
            self.pointed_row, self.cursor_row = hit[0].row, None
            if event.button() == Qt.MouseButton.LeftButton:
                self._pressed, self._dragging, self.selection = point, False, Selection(hit[0], hit[0])
                self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._pressed is None:
            self._hover(point)
        elif self._dragging or (point - self._pressed).manhattanLength() > 3:
            self._dragging = True
            self._drag(point)

    def _drag(self, point: QPoint) -> None:
        beyond = min(point.y(), 0) + max(point.y() - self.viewport().height(), 0)
        if beyond:
            self.scroll_by(beyond)
            self._edge_scroll.start()
        else:
            self._edge_scroll.stop()
        if self.selection is not None and (hit := self._hit(point)):
            self.selection.focus = hit[0]
            self.viewport().update()

    def _hover(self, point: QPoint) -> None:
        _, piece, local = self._hit(point) or (None, None, point)
        piece = piece if piece and piece.rect.contains(local) else None
        link = piece.link_at(local) if isinstance(piece, TextPiece) else ""
        self.hovered = piece if isinstance(piece, LinePiece) and piece.target else None
        shape = Qt.CursorShape.IBeamCursor if isinstance(piece, TextPiece) else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if link or self.hovered else shape)
        self.viewport().setToolTip(tip(link.removeprefix(FILE_LINK)) if link else "")
        self.viewport().update()

    def pointer_left(self) -> None:
        self.hovered = None
        self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._edge_scroll.stop()
        pressed, self._pressed = self._pressed, None
        if pressed is None or self._dragging or not (hit := self._hit(pressed)):
            return
        spot, piece, local = hit
        inside = piece.rect.top() <= local.y() <= piece.rect.bottom()
        if isinstance(piece, TextPiece) and (link := piece.link_at(local)):
            is_file = link.startswith(FILE_LINK)
            self._show(
                spot.row, Show("file", link.removeprefix(FILE_LINK)) if is_file else Show("link", link)
            )
            return
        target = piece.target_at(local) if isinstance(piece, LinePiece) and inside else None
        self._activate(spot.row, target, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        spot, piece, _ = self._hit(event.position().toPoint()) or (None, None, None)
        if spot is None or not isinstance(piece, TextPiece):
            self.mousePressEvent(event)
            return
        word = piece.cursor(spot.position, spot.position)
        word.select(QTextCursor.SelectionType.WordUnderCursor)
        self.selection = Selection(
            spot._replace(position=word.anchor()), spot._replace(position=word.position())
        )
        self.viewport().update()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        row = self.pointed_row
        turn_id = self.model.turn_id(row) if row is not None and row < self.row_count else None
        if turn_id is not None and turn_id not in self.marked_turns:
            self.turn_clicked.emit(turn_id, Qt.KeyboardModifier.NoModifier)
        self.menu_requested.emit(event.globalPos())

    def _activate(self, row: int, target: Target | None, modifiers: Qt.KeyboardModifier) -> None:
        if isinstance(target, EditInfo):
            self.edit_clicked.emit(target)
            return
        if isinstance(target, Open):
            self.session_requested.emit(target.session_uid)
            return
        if isinstance(target, Show):
            self._show(row, target)
            return
        if isinstance(target, Run):
            self.toggle_run(target)
        elif isinstance(target, Steps):
            self.toggle_steps(target.turn_id)
        elif isinstance(target, Fold | FileEdits):
            self.disclosure.unfolded ^= {target}
        elif isinstance(target, More):
            self.disclosure.scale[target.message_id] = 4 * self.disclosure.scale.get(target.message_id, 1)
        elif isinstance(target, FromStart):
            del self.disclosure.opened_at[target.message_id]
        if isinstance(target, Fold | FileEdits | More | FromStart):
            self.rebuild(row)
        turn_id = self.model.turn_id(row)
        if turn_id is not None and (target is None or turn_id not in self.marked_turns):
            self.turn_clicked.emit(turn_id, modifiers)
        if isinstance(target, Inspect):
            self.inspection_requested.emit()

    def _show(self, row: int, target: Show) -> None:
        if target.kind == "link":
            QDesktopServices.openUrl(QUrl(target.what))
        elif target.kind == "call":
            self._tasks.latest("jump", self.show_call(target.what))
        elif target.kind == "file" and self.model.view and target.what in self.model.view.paths:
            self.file_requested.emit(target.what, self.model.turn_id(row))
        else:
            self.other_requested.emit(target)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, row = event.key(), self.cursor_row
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll) and self.row_count:
            self.selection = Selection(TextPosition(0, 0, 0), TextPosition(self.row_count - 1, END, END))
            self.viewport().update()
        elif key in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self.row_count:
            self._step(1 if key == Qt.Key.Key_Down else -1)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and row is not None:
            self._activate(row, self._key_target(row, folding=key == Qt.Key.Key_Space), event.modifiers())
            self.speak()
        elif Qt.Key.Key_1 <= key <= Qt.Key.Key_9 and row is not None:
            shown = [target for target in self._targets(row) if isinstance(target, Show)]
            for target in shown[key - Qt.Key.Key_1 :][:1]:
                self._show(row, target)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right) and row is not None:
            self._fold_further(row, opening=key == Qt.Key.Key_Right)
        else:
            super().keyPressEvent(event)

    def _step(self, direction: int) -> None:
        in_sight = [row for row, _ in self.visible_rows()]
        row = self.cursor_row + direction if self.cursor_row in in_sight else in_sight[0]
        self.pointed_row = self.cursor_row = row = max(0, min(row, self.row_count - 1))
        self.reveal(row)
        self.speak()
        self.viewport().update()
        if (turn_id := self.model.turn_id(row)) is not None and turn_id not in self.marked_turns:
            self.turn_clicked.emit(turn_id, Qt.KeyboardModifier.NoModifier)

    def _fold_further(self, row: int, opening: bool) -> None:
        """Right opens the row's next fold and Left closes its last; Space reaches only the first."""
        folds = [target for target in self._targets(row) if isinstance(target, _FOLDS)]
        for fold in folds if opening else reversed(folds):
            if (fold.shown if isinstance(fold, Steps | Run) else fold in self.disclosure.unfolded) != opening:
                self._activate(row, fold, Qt.KeyboardModifier.NoModifier)
                self.speak()
                return

    def _targets(self, row: int) -> list[Target]:
        block = self.block(row)
        lines = [piece for piece in (block.pieces if block else ()) if isinstance(piece, LinePiece)]
        return [target for line in lines for target in (line.target, line.side) if target is not None]

    def _key_target(self, row: int, folding: bool) -> Target | None:
        """Space folds; Enter does the row's most specific thing."""
        targets = self._targets(row)
        return next((t for t in targets if isinstance(t, _FOLDS) == folding), targets[0] if targets else None)
