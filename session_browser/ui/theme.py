"""Colours, fonts and icons. Painters read `theme.colours` each time, so a change only needs a repaint."""

import json
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontMetrics, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from session_browser.locations import resource

APPEARANCES = ("system", "light", "dark")
ZOOMS = (80, 90, 100, 110, 125, 150, 175, 200)  # of messages and code, in per cent


@dataclass(frozen=True)
class Colours:
    window: QColor
    surface: QColor
    raised: QColor
    border: QColor
    hover: QColor
    text: QColor
    muted: QColor
    faint: QColor
    accent: QColor
    on_accent: QColor
    accent_soft: QColor
    prompt: QColor
    selection: QColor
    added: QColor
    added_line: QColor
    added_word: QColor
    removed: QColor
    removed_line: QColor
    removed_word: QColor
    warning: QColor
    warning_soft: QColor
    match: QColor
    syntax: dict[str, QColor]

    @classmethod
    def load(cls, scheme: str) -> "Colours":
        values = json.loads(resource("themes.json").read_bytes())[scheme]
        syntax = {name: QColor(value) for name, value in values.pop("syntax").items()}
        return cls(syntax=syntax, **{name: QColor(value) for name, value in values.items()})


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.colours = Colours.load("light")
        self.appearance = "system"
        self.scheme = ""
        self.zoom = 100

    def set_zoom(self, zoom: int) -> None:
        if zoom != self.zoom and zoom in ZOOMS:
            self.zoom = zoom
            self.changed.emit()

    def step_zoom(self, direction: int) -> None:
        self.set_zoom(ZOOMS[max(0, min(ZOOMS.index(self.zoom) + direction, len(ZOOMS) - 1))])

    def zoomed(self, pixels: int) -> int:
        return round(pixels * self.zoom / 100)

    def install(self, appearance: str) -> None:
        if not self.scheme:
            for file in resource("fonts").glob("*tf"):
                QFontDatabase.addApplicationFont(str(file))
            QApplication.setStyle("Fusion")
            QApplication.setFont(font())
            QApplication.styleHints().colorSchemeChanged.connect(self.follow)
        self.appearance = appearance if appearance in APPEARANCES else "system"
        self.follow(QApplication.styleHints().colorScheme())

    def follow(self, system: Qt.ColorScheme) -> None:
        scheme = self.appearance
        if scheme == "system":
            scheme = "dark" if system == Qt.ColorScheme.Dark else "light"
        if scheme != self.scheme:
            self.scheme, self.colours = scheme, Colours.load(scheme)
            self._apply()
            self.changed.emit()

    def _apply(self) -> None:
        c, role = self.colours, QPalette.ColorRole
        palette = QPalette(c.surface, c.window)
        for colour, roles in (
            (c.text, (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText)),
            (c.surface, (role.Base,)),
            (c.raised, (role.AlternateBase, role.ToolTipBase)),
            (c.muted, (role.PlaceholderText,)),
            (c.selection, (role.Highlight,)),
            (c.accent, (role.Link, role.Accent)),
        ):
            for each in roles:
                palette.setColor(each, colour)
        for each in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, c.faint)
        names = {f.name: getattr(c, f.name).name() for f in fields(c) if f.name != "syntax"}
        names["tick"] = resource("tick.svg").as_posix().replace('"', '\\"')
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setPalette(palette)
        application.setStyleSheet(Template(resource("window.qss").read_text("utf-8")).substitute(names))


theme = Theme()


@cache
def font(size: int = 13, *, bold: bool = False, mono: bool = False) -> QFont:
    """Shared between callers, so never change the result."""
    result = QFont("JetBrains Mono" if mono else "Inter")
    result.setPixelSize(size)
    result.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    result.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    # A diff must show the characters that are there, not an arrow or a sign made from two of them.
    result.setFeature(QFont.Tag("calt"), 0)
    return result


@lru_cache(4096)
def width_of(text: str, face: QFont) -> int:
    return QFontMetrics(face).horizontalAdvance(text)


@cache
def _outlines() -> dict[str, str]:
    outlines: dict[str, str] = json.loads(resource("icons.json").read_bytes())
    return outlines


@cache
def _renderer(name: str, colour: str) -> QSvgRenderer:
    pen = f'stroke="{colour}" stroke-width="1.4" stroke-linecap="round" stroke-linejoin="round"'
    path = f'<path d="{_outlines()[name]}" fill="none" {pen}/>'
    return QSvgRenderer(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">{path}</svg>'.encode())


@cache
def _pixmap(name: str, colour: str, size: int, ratio: float) -> QPixmap:
    pixmap = QPixmap(round(size * ratio), round(size * ratio))
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        _renderer(name, colour).render(painter)
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


def draw_icon(painter: QPainter, name: str, colour: QColor, x: float, middle: float, size: int = 14) -> None:
    pixmap = _pixmap(name, colour.name(), size, painter.device().devicePixelRatioF())
    painter.drawPixmap(round(x), round(middle - size / 2), pixmap)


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
