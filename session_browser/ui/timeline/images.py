"""Thumbnails of the images that a transcript itself holds. A path or a URL in one is never opened."""

import base64
import binascii
from collections.abc import Iterable

from PySide6.QtCore import QBuffer, QByteArray, QSize, Qt
from PySide6.QtGui import QImage, QImageReader

from session_browser.domain.messages import Attachment
from session_browser.store.models import Message

LARGEST = QSize(960, 560)  # twice the size shown, for dense screens
_FORMATS = {b"\x89PNG": b"png", b"\xff\xd8\xff": b"jpeg", b"GIF8": b"gif", b"RIFF": b"webp"}
_MOST_PIXELS = 50_000_000


def thumbnails(messages: Iterable[Message]) -> dict[int, dict[int, QImage]]:
    """By message id and part. Slow enough to belong on another thread."""
    found: dict[int, dict[int, QImage]] = {}
    for message in messages:
        for index, part in enumerate(message.parts):
            if isinstance(part, Attachment) and (image := _decode(part.data)) is not None:
                found.setdefault(message.id, {})[index] = image
    return found


def _decode(data: object) -> QImage | None:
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
    if image.width() > LARGEST.width() or image.height() > LARGEST.height():
        image = image.scaled(
            LARGEST, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
    return image
