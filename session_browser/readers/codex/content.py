"""Text and images in messages, and tool output without the wrappers in which Codex gives it to the model."""

import re

from msgspec import Struct

from session_browser.domain.messages import Attachment, json_text
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_DATA_URL = re.compile(r"data:([\w.+/-]+);base64,")
_HEADING = re.compile(
    r"(?:(?:Chunk ID:|Wall time|Exit code:|Process |Original token count:|Total output lines:|Script ).*\n)+"
    r"Output:(?:\n|\Z)"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})", re.M)
_WALL_TIME = re.compile(r"^Wall time:? (\d{1,9}(?:\.\d+)?) s", re.M)
_RUNNING = re.compile(r"^(?:Process|Script) running", re.M)
_STOPPED = re.compile(r"^Script (?!completed|running)", re.M)
# Codex does not log whether a call succeeded; these are its own words when one did not.
_REFUSAL = re.compile(
    r"aborted\b|(?:patch|exec command) rejected|rejected by user|apply_patch verification failed"
    r"|failed to parse function arguments|unsupported (?:custom tool )?call|execution error"
    r"|(?:exec_command|write_stdin|collab \w+) failed|failed in sandbox|tool call error|err: "
)


def _items(content: object) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_object(item) for item in items]


def content_texts(content: object) -> list[str]:
    return [text for item in _items(content) if (text := as_text(item.get("text")))]


def image_attachment(address: str) -> Attachment:
    """An image given as a data URL, or only named by a path or link."""
    if found := _DATA_URL.match(address):
        return Attachment(media_type=found[1], data=address[found.end() :])
    return Attachment(name=address)


def content_images(content: object) -> list[Attachment]:
    found = []
    for item in _items(content):
        if "image" not in str(item.get("type")).lower():
            continue
        if data := as_text(item.get("data")):
            found.append(Attachment(media_type=as_text(item.get("mimeType")), data=data))
        else:
            found.append(
                image_attachment(as_text(item.get("image_url")) or as_text(item.get("path")) or "image")
            )
    return found


def event_images(event: Json) -> list[Attachment]:
    addresses = as_list(event.get("images")) + as_list(event.get("local_images"))
    return [image_attachment(address) for address in addresses if isinstance(address, str)]


class Output(Struct):
    text: str = ""
    exit_code: int | None = None
    duration_ms: int | None = None
    failed: bool = False
    running: bool = False
    truncated: bool = False
    images: list[Attachment] = []


def json_object(text: str) -> Json:
    try:
        return as_object(decode_json(text.encode())[0]) if text.lstrip().startswith("{") else {}
    except ValueError:
        return {}


def _exit_code(value: object) -> int | None:
    return int(value) if isinstance(value, int) else None


def model_output(value: object, has_heading: bool) -> Output:
    """`has_heading` is false for tools whose output is not Codex's own, and so is left as it is."""
    failed = as_object(value).get("success") is False
    content = as_object(value).get("content", value)
    pieces, attached = content_texts(content), content_images(content)
    if content and not pieces and not attached:
        pieces = [json_text(content)]
    text = "".join(piece if piece.endswith("\n") else piece + "\n" for piece in pieces[:-1])
    output = Output(text + "".join(pieces[-1:]), failed=failed, images=attached)
    if not (has_heading and (_unwrap_json(output) or _unwrap_headings(output))):
        output.failed |= _REFUSAL.match(output.text) is not None
    output.failed |= bool(output.exit_code)
    return output


def _unwrap_json(output: Output) -> bool:
    wrapper = json_object(output.text)
    metadata, text = as_object(wrapper.get("metadata")), as_text(wrapper.get("output"))
    if text is None or not metadata:
        return False
    output.text, output.exit_code = text, _exit_code(metadata.get("exit_code"))
    if isinstance(seconds := metadata.get("duration_seconds"), int | float):
        output.duration_ms = round(seconds * 1000)
    return True


def _unwrap_headings(output: Output) -> bool:
    """A patch sent through the shell tool has two headings; the one with an outcome is the last."""
    found = False
    while heading := _HEADING.match(output.text):
        found, lines = True, heading[0]
        output.text = output.text[heading.end() :]
        if seconds := _WALL_TIME.search(lines):
            output.duration_ms = round(float(seconds[1]) * 1000)
        if code := _EXIT_CODE.search(lines):
            output.exit_code = int(code[1])
        output.running = _RUNNING.search(lines) is not None
        output.failed |= _STOPPED.search(lines) is not None
        output.truncated = "Total output lines:" in lines
        if code or output.running or lines.startswith("Script"):
            break
    return found


def event_output(event: Json) -> Output:
    """The outcome in an event about a command, a patch or an MCP call."""
    streams = "".join(as_text(event.get(name)) or "" for name in ("stdout", "stderr"))
    output = Output(as_text(event.get("aggregated_output")) or streams, _exit_code(event.get("exit_code")))
    result = as_object(event.get("result"))
    body = as_object(result.get("Ok", result))
    failure = result.get("Err") or event.get("error")
    content = body.get("content") or event.get("content_items")
    if failure:
        output.text = json_text(as_object(failure).get("message", failure))
    elif not output.text:
        other = body.get("structuredContent") or event.get("results")
        output.text, output.images = (
            "\n".join(content_texts(content)) or json_text(other),
            content_images(content),
        )
    refused = event.get("status") in ("failed", "declined") or event.get("success") is False
    output.failed = bool(output.exit_code or failure or refused or body.get("isError"))
    start, end = event.get("started_at_ms"), event.get("completed_at_ms")
    if duration := as_object(event.get("duration")):
        output.duration_ms = as_count(duration.get("secs")) * 1000 + as_count(duration.get("nanos")) // 10**6
    elif isinstance(start, int) and isinstance(end, int):
        output.duration_ms = end - start if 0 < start <= end < 2**48 else None
    return output
