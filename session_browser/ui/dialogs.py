"""Awaitable dialogs. `exec()` would run a second event loop inside a coroutine and break the other tasks."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QDir
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QPlainTextEdit, QWidget

from session_browser.domain.errors import Invalid
from session_browser.domain.text import printable
from session_browser.domain.urls import scheme_of
from session_browser.ui.status import Offer
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font
from session_browser.ui.widgets import Label, button, column, row

DialogT = TypeVar("DialogT", bound=QDialog)
_DESTRUCTIVE = ("Delete", "Clear", "Forget", "Erase", "Purge")


@contextmanager
def disposing(dialog: DialogT) -> Iterator[DialogT]:
    try:
        yield dialog
    finally:
        dialog.hide()
        dialog.deleteLater()


async def accepted(dialog: QDialog) -> bool:
    closed: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def finish(result: int) -> None:
        if not closed.done():
            closed.set_result(result)

    dialog.finished.connect(finish)
    dialog.open()
    return await closed == QDialog.DialogCode.Accepted


class Question(QDialog):
    """A heading, an explanation, and buttons of which the default does nothing."""

    def __init__(self, parent: QWidget, title: str, text: str, verb: str | None, *extra: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(printable(title))
        self.setMinimumWidth(460)
        dismiss = button("Cancel" if verb else "Close", self.reject)
        self.confirm = button(
            verb or "", self.accept, "danger" if (verb or "").startswith(_DESTRUCTIVE) else "primary"
        )
        buttons = row(None, dismiss, self.confirm, margins=(0, 8, 0, 0))
        heading = Label(title, size=16, bold=True, wrap=True)
        self.setLayout(column(heading, Label(text, wrap=True), *extra, buttons, margins=(22, 20, 22, 18)))
        self.confirm.setVisible(verb is not None)
        dismiss.setDefault(True)
        dismiss.setFocus()


async def ask(parent: QWidget, title: str, text: str, verb: str) -> bool:
    with disposing(Question(parent, title, text, verb)) as dialog:
        return await accepted(dialog)


async def ask_form(parent: QWidget, title: str, text: str, verb: str, *fields: QWidget) -> bool:
    """A form that does no harm, so Enter confirms it. Read the fields before the next `await`."""
    with disposing(Question(parent, title, text, verb, *fields)) as dialog:
        dialog.confirm.setDefault(True)
        fields[-1].setFocus()
        return await accepted(dialog)


async def ask_text(
    parent: QWidget,
    title: str,
    text: str,
    verb: str,
    value: str = "",
    *,
    hint: str = "",
    secret: bool = False,
) -> str | None:
    field = QLineEdit(value)
    field.setPlaceholderText(hint)
    field.setAccessibleName(hint or title)
    field.selectAll()
    if secret:
        field.setEchoMode(QLineEdit.EchoMode.Password)
    return field.text() if await ask_form(parent, title, text, verb, field) else None


async def show_message(parent: QWidget, title: str, text: str, details: str = "") -> None:
    with disposing(Question(parent, title, text, None, *([text_box(details)] if details else []))) as dialog:
        if details:
            dialog.resize(720, 420)
        await accepted(dialog)


def text_box(text: str) -> QPlainTextEdit:
    box = QPlainTextEdit(printable(text))
    box.setReadOnly(True)
    box.setTabChangesFocus(True)
    box.setFont(font(12, mono=True))
    return box


async def choose_paths(parent: QWidget, title: str, *, folder: bool = False) -> list[Path]:
    with disposing(QFileDialog(parent, title)) as dialog:
        dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFiles)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly, folder)
        dialog.setFilter(dialog.filter() | QDir.Filter.Hidden)  # agents keep their sessions in dot folders
        return [Path(name) for name in dialog.selectedFiles()] if await accepted(dialog) else []


async def choose_target(parent: QWidget, title: str, suggestion: Path, *, new: bool = False) -> Path | None:
    """With `new`, it does not offer to overwrite, since the caller will refuse to."""
    with disposing(QFileDialog(parent, title, str(suggestion.parent))) as dialog:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, new)
        dialog.setDefaultSuffix(suggestion.suffix.lstrip("."))
        dialog.selectFile(suggestion.name)
        return Path(dialog.selectedFiles()[0]) if await accepted(dialog) else None


async def ask_url(parent: QWidget, title: str, text: str, verb: str) -> str:
    url = (await ask_text(parent, title, text, verb, hint="redis://localhost:6379/0") or "").strip()
    if url and not scheme_of(url):
        raise Invalid("A Redis address starts with redis://, rediss:// or unix://.")
    return url


def details(parent: QWidget, tasks: Tasks, title: str, text: str, lines: list[str]) -> list[Offer]:
    """A link for the status bar that shows these lines, if there are any."""

    def show() -> None:
        tasks.once("details", show_message(parent, title, text, "\n".join(lines[:2000])))

    return [("Details", show)] if lines else []
