"""Message content: blocks, token counts, and what a person typed as opposed to what the client added."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from session_browser.domain.messages import Attachment, Part, Tokens, json_text
from session_browser.domain.records import UsageRecord
from session_browser.domain.text import printable
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CONTEXT_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "local-command-caveat")
_OUTPUT_TAGS = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
_OPENING_TAG = re.compile(r"\s*<([\w-]+)>")
_SUMMARY_REMINDER = re.compile(
    r"<system-reminder>\s*<tools-used-before-summary>[^<]*<[^<]*</system-reminder>\s*"
)
_RELAYED = re.compile(r'\s*<teammate-message teammate_id="([^"]*)"[^<>]*>\s*|</teammate-message>')
_REFUSAL = "The user doesn't want to"
_REFUSAL_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*(.+)", re.DOTALL)


class UserKind(Enum):
    """What a record in the user's role really is."""

    PROMPT = auto()
    COMMAND = auto()  # a slash command; only what follows shows whether the model answers it
    SHELL = auto()  # a command that the person ran with `!`
    OUTPUT = auto()  # of a slash or shell command
    NOTICE = auto()
    RELAYED = auto()  # from another agent of a team
    SUMMARY = auto()  # written by a compaction
    HIDDEN = auto()  # context for the model only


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
    return Tokens(*[as_count(usage.get(name)) for name in _TOKEN_FIELDS])


def usage_records(
    session: str, key: str, turn: str | None, usage: Json, model: str | None, time: int | None
) -> Iterator[UsageRecord]:
    """The advisor's tokens are among a reply's iterations, and not in its totals."""
    steps = map(as_object, as_list(usage.get("iterations")))
    advice = [(f"{key}:advisor{at}", s) for at, s in enumerate(steps) if s.get("type") == "advisor_message"]
    for name, counts in [(key, usage), *advice]:
        if (used := tokens(counts)) is not None:
            long = as_count(as_object(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"))
            its_model = model if counts is usage else as_text(counts.get("model"))
            yield UsageRecord(session, name, turn, used, its_model, time, long, counts.get("speed") == "fast")


def classify_user_text(record: Json, texts: list[str]) -> tuple[UserKind, str]:
    """The kind of a user record, and its text without the client's wrappers."""
    if record.get("isCompactSummary"):
        return UserKind.SUMMARY, _SUMMARY_REMINDER.sub("", "\n".join(texts))
    if record.get("isMeta"):
        return UserKind.HIDDEN, ""
    text = "\n".join(filter(None, map(_without_context, texts)))
    if any(texts) and not text.strip():
        return UserKind.HIDDEN, ""
    if wrapped := _unwrap(text):
        return wrapped
    if _RELAYED.match(text):
        return UserKind.RELAYED, _RELAYED.sub(lambda tag: f"From {tag[1]}: " if tag[1] else "", text).strip()
    if text.startswith("[Request interrupted by user"):
        return UserKind.NOTICE, "Interrupted"
    origin = as_object(record.get("origin")).get("kind", "human")
    # A subagent's input always comes from another agent, and counts as its prompt.
    if not record.get("isSidechain") and (origin != "human" or record.get("promptSource") == "system"):
        return UserKind.NOTICE, text
    return UserKind.PROMPT, text


def is_refusal(error: str) -> bool:
    return error.startswith(_REFUSAL)


def refusal_reason(error: str) -> str | None:
    """What the person typed while refusing a tool call."""
    found = _REFUSAL_REASON.search(error) if is_refusal(error) else None
    return found[1].strip() if found else None


def tag_text(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _without_context(text: str) -> str:
    while (opening := _OPENING_TAG.match(text)) and opening[1] in _CONTEXT_TAGS:
        _, closed, rest = text.partition(f"</{opening[1]}>")
        if not closed:
            break
        text = rest.lstrip()
    return text


def _unwrap(text: str) -> tuple[UserKind, str] | None:
    opening = _OPENING_TAG.match(text)
    if opening is None or f"</{opening[1]}>" not in text:
        return None
    match opening[1]:
        case "command-name" | "command-message":
            name = tag_text("command-name", text) or tag_text("command-message", text)
            return UserKind.COMMAND, f"/{name.removeprefix('/')} {tag_text('command-args', text)}".strip()
        case "bash-input":
            return UserKind.SHELL, f"! {tag_text('bash-input', text)}"
        case "user-memory-input":
            return UserKind.NOTICE, f"# {tag_text('user-memory-input', text)}"
        case "task-notification" | "bash-notification":
            pieces = (tag_text("summary", text) or "A background task finished", tag_text("result", text))
            return UserKind.NOTICE, "\n\n".join(filter(None, pieces))
        case tag if tag in _OUTPUT_TAGS:
            return UserKind.OUTPUT, printable(
                "\n".join(filter(None, (tag_text(t, text) for t in _OUTPUT_TAGS)))
            )
        case _:
            return None
