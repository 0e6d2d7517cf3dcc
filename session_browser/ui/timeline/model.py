"""A session's rows: a light index of all of them, and the loaded messages near those in sight."""

import asyncio
import base64
import binascii
from collections.abc import Collection, Iterable
from functools import partial

from PySide6.QtCore import QBuffer, QByteArray, QSize, Qt, Signal
from PySide6.QtGui import QImage, QImageReader

from session_browser.domain.messages import Attachment
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Turn
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.lazy import Lazy
from session_browser.ui.backend.views import SessionView, TurnFigures
from session_browser.ui.lists import ListModel
from session_browser.ui.tasks import Tasks
from session_browser.ui.timeline.items import Patches
from session_browser.ui.timeline.outline import Outline, Row, outline, row_key

LARGEST = QSize(960, 560)  # twice the size shown, for dense screens
_FORMATS = {b"\x89PNG": b"png", b"\xff\xd8\xff": b"jpeg", b"GIF8": b"gif", b"RIFF": b"webp"}
_MOST_PIXELS = 50_000_000
GLANCES = "turn figures"  # the task's name
_PAGE = 40
_KEPT = 1500


def thumbnails(messages: Iterable[Message]) -> dict[int, dict[int, QImage]]:
    """Only of images that a transcript itself holds. A path or a URL in one is never opened.

    By message id and part. Slow enough to belong on another thread.
    """
    found: dict[int, dict[int, QImage]] = {}
    for message in messages:
        for index, part in enumerate(message.parts):
            if isinstance(part, Attachment) and (image := decode_image(part.data)) is not None:
                found.setdefault(message.id, {})[index] = image
    return found


def decode_image(data: object, largest: QSize = LARGEST) -> QImage | None:
    if not isinstance(data, str):
        return None
    try:
        raw = base64.b64decode(data.partition(";base64,")[2] if data.startswith("data:") else data)
    except (binascii.Error, ValueError):
        return None
    # Only plain raster formats: an SVG could name files to load.
    if (name := next((name for magic, name in _FORMATS.items() if raw.startswith(magic)), None)) is None:
        return None
    buffer = QBuffer()
    buffer.setData(QByteArray(raw))
    reader = QImageReader(buffer, QByteArray(name))
    size = reader.size()
    if not 0 < size.width() * size.height() <= _MOST_PIXELS or (image := reader.read()).isNull():
        return None
    if image.width() > largest.width() or image.height() > largest.height():
        image = image.scaled(
            largest, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
    return image


class TimelineModel(ListModel[Row]):
    patches_arrived = Signal()
    figures_arrived = Signal()

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        super().__init__()
        self._browser, self._tasks = browser, tasks
        self.view: SessionView | None = None
        self.outline = Outline()
        self.patches = Patches(browser, tasks, self.patches_arrived.emit)
        self._figures = Lazy[TurnFigures](tasks, GLANCES, self.figures_arrived.emit)
        self._open_runs: set[int] = set()
        self._brief = False
        self._opened: set[int] = set()  # the turns that show their steps all the same
        self._messages: dict[int, Message] = {}
        self.images: dict[int, dict[int, QImage]] = {}  # by message id and part
        self._loading: set[int] = set()

    async def load(self, view: SessionView) -> None:
        """Show a session, with its first page ready so that it never opens blank."""
        if self.view is None or self.view.session.id != view.session.id:
            brief = self._brief
            arranged = await asyncio.to_thread(outline, view, brief, (), set(self._open_runs))
            self._keep(await self._fetch(_ids(arranged.rows[:_PAGE])))
            self.view, self._opened = view, set()
            self._arrange(arranged if brief == self._brief else None)
        else:
            self.view = view
            self._arrange(outline(view, self._brief, self._opened, self._open_runs, self.outline))

    def close(self) -> None:
        self.view = None
        self._arrange()

    def set_brief(self, brief: bool) -> None:
        self._brief, self._opened = brief, set()
        self._arrange()

    def toggle_steps(self, turn_id: int) -> None:
        self._opened ^= {turn_id}
        self._arrange()

    def toggle_run(self, first: int) -> None:
        self._open_runs ^= {first}
        self._arrange()

    def figures(self, turn: Turn) -> TurnFigures | None:
        """None until they have been worked out."""
        assert self.view is not None
        view, is_last = self.view, turn.number == len(self.view.turns)
        version = (
            (len(view.summaries[turn.id].edits), view.session.edits, *view.reverts, self._browser.generation),
            view.entries[-1].digest if is_last and view.entries else 0,
        )
        return self._figures.get(turn.id, version, partial(self._browser.turn_figures, view, turn.id))

    def _arrange(self, ready: Outline | None = None) -> None:
        self.outline = ready or (
            outline(self.view, self._brief, self._opened, self._open_runs) if self.view else Outline()
        )
        self.replace(self.outline.rows)

    @property
    def turn_rows(self) -> dict[int, int]:
        return self.outline.turn_rows

    def places_of(self, message_ids: Collection[int]) -> dict[int, int]:
        """The rows of these messages, in order. A hidden one has the row that it would follow."""
        if self.view is None or not message_ids:
            return {}
        shown = {row_key(item): at for at, item in enumerate(self.items)}
        places, row = {}, 0
        for item in outline(self.view).rows:
            row = shown.get(key := row_key(item), row)
            if key in message_ids:
                places[key] = row
        return places

    def message(self, row: int) -> Message | None:
        """The row's message as last loaded. Asks for its page if that is missing or out of date."""
        entry = self.items[row]
        assert isinstance(entry, Entry)
        if not self._is_fresh(entry) and entry.id not in self._loading:
            near = self.items[max(0, row - _PAGE // 2) : row + _PAGE]
            ids = _ids(each for each in near if isinstance(each, Entry) and not self._is_fresh(each))
            self._loading.update(ids)
            self._tasks.start(self._load_page(row, ids))
        return self._messages.get(entry.id)

    async def fetch(self, message_id: int) -> Message | None:
        self._keep(await self._fetch([message_id]))
        return self._messages.get(message_id)

    def row_of(self, key: int, start: int = 0) -> int | None:
        """By a message's id, or any row's key."""
        return next((at for at, item in enumerate(self.items[start:], start) if row_key(item) == key), None)

    async def messages_in(self, first: int, last: int) -> dict[int, Message]:
        return {m.id: m for m in await self._browser.messages(_ids(self.items[first : last + 1]))}

    def turn_id(self, row: int) -> int | None:
        item = self.items[row]
        return item.turn_id if isinstance(item, Entry) else item.id

    def describe(self, item: Row) -> str:
        return item.kind if isinstance(item, Entry) else f"Turn {item.number}: {item.title or ''}"

    def _is_fresh(self, entry: Entry) -> bool:
        return entry.id in self._messages and self._messages[entry.id].digest == entry.digest

    async def _load_page(self, row: int, ids: list[int]) -> None:
        view = self.view
        loaded = await self._fetch(ids)
        self._keep(loaded)
        # The archive may be ahead of the index; the change feed will bring the index up, so do not ask again.
        if view is self.view:
            digests = {
                e.id: e.digest for e in self.items[max(0, row - _PAGE) : row + _PAGE] if isinstance(e, Entry)
            }
            for message in loaded:
                message.digest = digests.get(message.id, message.digest)
        self._loading.difference_update(message.id for message in loaded)
        if self.items:
            self.dataChanged.emit(self.index(0), self.index(len(self.items) - 1))

    async def _fetch(self, ids: list[int]) -> list[Message]:
        loaded = await self._browser.messages(ids)
        if any(isinstance(part, Attachment) for message in loaded for part in message.parts):
            self.images |= await asyncio.to_thread(thumbnails, loaded)
        return loaded

    def _keep(self, loaded: list[Message]) -> None:
        for message in loaded:
            self._messages.pop(message.id, None)
            self._messages[message.id] = message
        for message_id in list(self._messages)[:-_KEPT]:
            del self._messages[message_id]
            self.images.pop(message_id, None)


def _ids(rows: Iterable[Row]) -> list[int]:
    return [row.id for row in rows if isinstance(row, Entry)]
