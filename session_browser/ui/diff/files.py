"""The list of a diff's files, which in review mode is a tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from PySide6.QtCore import QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QPainter

from session_browser.domain.text import count, one_line
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.view import file_name
from session_browser.ui.lists import Index, ListModel, RowList
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Strip

ROW_HEIGHT = 27
_GENERATED = re.compile(
    r"(?:[.-]lock(?:\.json|\.yaml|\.hcl)?|\.lockb|go\.sum|\.min\.(?:js|css)|\.map|\.snap|\.pb\.go|_pb2\.pyi?|\.g\.dart)$"
    r"|[._]generated\.|(?:^|/)(?:dist|vendor|node_modules|__generated__)/"
)
_GENERATED_MARK = re.compile(rb"@generated|Code generated .* DO NOT EDIT")


def is_generated(file: FileDiff) -> bool:
    return bool(_GENERATED.search(file.change.path) or _GENERATED_MARK.search(file.change.after.data[:400]))


class _FileModel(ListModel[int | str]):
    """A row is a file's index, or a folder."""

    files: Sequence[FileDiff] = ()
    reviewed: Collection[str] = ()
    comments: Counter[int]

    def describe(self, item: int | str) -> str:
        if isinstance(item, str):
            return item
        file = self.files[item]
        marks = ", reviewed" * (file.change.path in self.reviewed)
        marks += f", {count(self.comments[item], 'comment')}" * bool(self.comments[item])
        return f"{file.change.path}, {file.change.kind}, {file.added} added, {file.removed} removed{marks}"

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not index.isValid() or isinstance(self.items[index.row()], str):
            return Qt.ItemFlag.NoItemFlags
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable


class FileList(RowList):
    chosen = Signal(int)

    def __init__(self) -> None:
        model = _FileModel()
        model.comments = Counter()
        super().__init__(model, ROW_HEIGHT, "Changed files")
        self._model = model
        self._following = self._is_tree = False
        self._words: list[str] = []
        self._rows: dict[int | str, int] = {}
        self.selectionModel().currentChanged.connect(self._choose)
        self.clicked.connect(self._choose)

    def show_files(self, files: Sequence[FileDiff]) -> None:
        self._model.files, self._model.comments = files, Counter()
        self._arrange()

    def set_tree(self, is_tree: bool) -> None:
        self._is_tree = is_tree
        self._arrange()

    def set_filter(self, text: str) -> None:
        self._words = text.casefold().split()
        self._arrange()

    def _arrange(self) -> None:
        names = [file.change.path for file in self._model.files]
        shown = [at for at, name in enumerate(names) if all(word in name.casefold() for word in self._words)]
        items: list[int | str] = [*shown]
        if self._is_tree:
            runs = groupby(shown, key=lambda at: posixpath.dirname(names[at]))
            items = [item for folder, run in runs for item in (*[folder] * bool(folder), *run)]
        self._rows = {item: row for row, item in enumerate(items)}
        self._model.replace(items)

    def show_reviewed(self, paths: Collection[str]) -> None:
        self._model.reviewed = paths
        self.viewport().update()

    def show_comments(self, counts: Counter[int]) -> None:
        self._model.comments = counts
        self.viewport().update()

    def follow(self, file: int) -> None:
        self._following = True
        self.setCurrentIndex(self._model.index(self._rows.get(file, -1)))
        self._following = False

    def choose_first(self) -> None:
        if (first := next((item for item in self._model.items if isinstance(item, int)), None)) is not None:
            self.chosen.emit(first)

    def _choose(self, index: QModelIndex) -> None:
        if (
            index.isValid()
            and not self._following
            and isinstance(item := self._model.items[index.row()], int)
        ):
            self.chosen.emit(item)

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, strip, c = self._model.items[row], Strip(painter, rect.adjusted(-1, 0, -2, 0)), theme.colours
        if isinstance(item, str):
            strip.icon("folder", c.muted, gap=6)
            strip.text(one_line(item, 400), c.muted, font(12), elide=Qt.TextElideMode.ElideLeft)
            return
        file = self._model.files[item]
        folder, name = posixpath.split(file.change.path)
        if file.change.path in self._model.reviewed:
            strip.icon("check", c.added, right=True)
        if not self._is_tree:
            strip.counts(file.added, file.removed)
        if comments := self._model.comments[item]:
            strip.text(str(comments), c.accent, font(11), gap=3, right=True)
            strip.icon("comment", c.accent, size=12, right=True)
        strip.take(14 * bool(self._is_tree and folder))
        strip.kind(file.change.kind)
        strip.path(one_line(name, 400) if self._is_tree else file_name(file.change))
