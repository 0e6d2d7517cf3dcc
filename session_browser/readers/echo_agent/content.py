"""The parts of one stored message."""

import re

from session_browser.domain.messages import Attachment, Part, Reasoning, Text, json_text
from session_browser.readers.values import as_list, as_object, as_text

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.S)


def parts_of(content: object, attachments: object) -> list[Part]:
    text = json_text(content)
    parts: list[Part] = [Text(text)] if text else []
    envelope = as_object(attachments)
    if "_echo_message_version" not in envelope:
        return parts + [_attachment(item) for item in as_list(attachments) or [attachments] if item]
    reasoning = as_text(envelope.get("reasoning_content"))
    pieces = [_piece(item) for item in as_list(envelope.get("content"))]
    # The text column repeats the text of a message that has several pieces.
    if any(isinstance(piece, Text) for piece in pieces):
        parts = []
    return [*([Reasoning(reasoning)] if reasoning else []), *parts, *pieces]


def _piece(item: object) -> Part:
    text = as_text(as_object(item).get("text"))
    return _attachment(item) if text is None else Text(text)


def _attachment(item: object) -> Attachment:
    fields = as_object(item)
    name = as_text(fields.get("name"))
    if inline := _DATA_URL.fullmatch(as_text(as_object(fields.get("image_url")).get("url")) or ""):
        return Attachment(name, inline[1], inline[2])
    return Attachment(name, data=item)
