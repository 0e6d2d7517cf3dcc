"""The pieces of a model message: content blocks and token counts."""

from session_browser.domain.messages import Attachment, Part, Tokens, json_text
from session_browser.readers.values import Json, as_count, as_object, as_text

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def blocks(content: object) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if isinstance(content, list) and all(isinstance(block, dict) for block in content):
        return content
    raise TypeError("the content is neither text nor a list of blocks")


def texts_and_attachments(content: list[Json]) -> tuple[list[str], list[Part]]:
    texts: list[str] = []
    attachments: list[Part] = []
    for block in content:
        match block.get("type"):
            case "text":
                texts.append(json_text(block.get("text")))
            case "image" | "document" as kind:
                source = as_object(block.get("source"))
                media_type = as_text(source.get("media_type"))
                name = as_text(block.get("title")) or (None if media_type else kind)
                attachments.append(Attachment(name, media_type, source.get("data", source.get("url"))))
            case _:
                texts.append(json_text(block))
    return texts, attachments


def result_content(content: object) -> tuple[str, list[Part]]:
    """A tool's output as text, and the images among it."""
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        return json_text(content), []
    texts, attachments = texts_and_attachments(content)
    return "\n".join(texts), attachments


def tokens(usage: object) -> Tokens | None:
    if not isinstance(usage, dict) or not usage:
        return None
    return Tokens(*[int(as_count(usage.get(name))) for name in _COUNTS])
