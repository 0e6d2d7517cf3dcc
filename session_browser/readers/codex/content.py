"""Text and images in the content lists of messages and tool outputs."""

import re

from session_browser.domain.messages import Attachment
from session_browser.readers.values import Json, as_list, as_object, as_text

_DATA_URL = re.compile(r"data:([\w.+/-]+);base64,")


def _items(content: object) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_object(item) for item in items]


def texts(content: object) -> list[str]:
    return [text for item in _items(content) if (text := as_text(item.get("text")))]


def image(address: str) -> Attachment:
    """An image given as a data URL, or only named by a path or link."""
    if found := _DATA_URL.match(address):
        return Attachment(media_type=found[1], data=address[found.end() :])
    return Attachment(name=address)


def images(content: object) -> list[Attachment]:
    found = []
    for item in _items(content):
        if "image" not in str(item.get("type")).lower():
            continue
        if data := as_text(item.get("data")):
            found.append(Attachment(media_type=as_text(item.get("mimeType")), data=data))
        else:
            found.append(image(as_text(item.get("image_url")) or as_text(item.get("path")) or "image"))
    return found


def event_images(event: Json) -> list[Attachment]:
    addresses = as_list(event.get("images")) + as_list(event.get("local_images"))
    return [image(address) for address in addresses if isinstance(address, str)]
