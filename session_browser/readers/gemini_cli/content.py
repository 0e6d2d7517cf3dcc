"""Takes apart the `content` of a message or the `result` of a call: a string, a part, or a list of both."""

import re

from session_browser.domain.messages import Attachment, Part, Text, json_text
from session_browser.readers.values import Json, as_object, as_text

_REFERENCED = "--- Content from referenced files ---"
_WRAPPED = re.compile(r"<untrusted_context>\n(.*)\n</untrusted_context>", re.DOTALL)


def parts_of(content: object) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [
        {"text": item} if isinstance(item, str) else item for item in items if isinstance(item, str | dict)
    ]


def texts_of(parts: list[Json], *, thought: bool = False) -> list[str]:
    return [text for p in parts if bool(p.get("thought")) == thought and (text := as_text(p.get("text")))]


def parts_named(parts: list[Json], name: str) -> list[Json]:
    return [part[name] for part in parts if isinstance(part.get(name), dict)]


def attachments_of(parts: list[Json]) -> list[Part]:
    return [
        Attachment(as_text(item.get("fileUri")), as_text(item.get("mimeType")), as_text(item.get("data")))
        for item in parts_named(parts, "inlineData") + parts_named(parts, "fileData")
    ]


def prompt_parts(parts: list[Json], shown: list[Json]) -> list[Part]:
    """What the person typed, then what the client added to it. `shown` is the former, where they differ."""
    sent = "".join(text for text in texts_of(parts) if not text.startswith("<hook_context>"))
    words, marker, files = sent.partition(_REFERENCED)
    typed = "".join(texts_of(shown)).strip() or words.strip()
    result: list[Part] = [Text(typed)] if typed else []
    if marker:
        result.append(Attachment("Referenced files", "text/plain", files.strip()))
    elif typed != words.strip():
        result.append(Attachment("As sent to the model", "text/plain", words))
    return result + attachments_of(parts)


def output_and_error(response: Json) -> tuple[str | None, str | None]:
    """The output and the error of a `functionResponse`."""
    body = as_object(response.get("response"))
    if body.get("error"):
        return None, json_text(body["error"])
    output = json_text(body.get("output", body or None))
    return (wrapped[1] if (wrapped := _WRAPPED.fullmatch(output)) else output), None
