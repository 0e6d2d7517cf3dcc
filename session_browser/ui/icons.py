"""Line icons, drawn in any colour from the outlines in `resources/icons.json`."""

import json
from functools import cache

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from session_browser.locations import resource
from session_browser.ui.theme import theme


@cache
def _outlines() -> dict[str, str]:
    outlines: dict[str, str] = json.loads(resource("icons.json").read_bytes())
    return outlines


@cache
def _renderer(name: str, colour: str) -> QSvgRenderer:
    pen = f'stroke="{colour}" stroke-width="1.4" stroke-linecap="round" stroke-linejoin="round"'
    path = f'<path d="{_outlines()[name]}" fill="none" {pen}/>'
    return QSvgRenderer(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">{path}</svg>'.encode())


def draw_icon(painter: QPainter, name: str, colour: QColor, x: float, middle: float, size: int = 14) -> None:
    _renderer(name, colour.name()).render(painter, QRectF(x, middle - size / 2, size, size))


def icon(name: str, colour: QColor | None = None) -> QIcon:
    result = QIcon()
    for mode, tint in (
        (QIcon.Mode.Normal, colour or theme.colours.muted),
        (QIcon.Mode.Disabled, theme.colours.faint),
    ):
        for size in (16, 32):
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                draw_icon(painter, name, tint, 0, size / 2, size)
            result.addPixmap(pixmap, mode)
    return result
