"""Prompts, replies, reasoning and notices, each shown once."""

import hashlib
import re
from collections.abc import Iterator

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import Attachment, Mark, MessageKind, Part, Reasoning, Text
from session_browser.domain.records import FactRecord, Record, SessionRecord, TurnRecord
from session_browser.domain.text import count
from session_browser.readers.codex.content import content_images, content_texts, event_images
from session_browser.readers.codex.state import Prompt, Reply, Thread
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_INJECTED = re.compile(r"# AGENTS\.md instructions|<(\w+[_ ][\w ]+|skill)\b[^>]*>.*</\1>\Z", re.S)
_IMAGE_TAG = re.compile(r"</?image\b[^>]*>")
_CWD = re.compile(r"<cwd>(.+)</cwd>|Current working directory: (.+)")
_ENVELOPE = re.compile(r"Message Type: .*?\nPayload:\n", re.S)
_CIPHERTEXT = re.compile(r"[\w+/=-]{40,}")
_REQUEST = "## My request for Codex:"
_MOST_UNPAIRED = 64


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()[:12]


def task_started(thread: Thread, event: Json) -> Iterator[Record]:
    state = thread.state
    state.task = as_text(event.get("turn_id"))
    if state.header.subagent:
        parent = as_text(as_object(event.get("turn_attribution")).get("parent_turn_id"))
        parent = parent or as_text(event.get("root_turn_id"))
        state.started_by = parent if parent != state.task else None
    yield from ()


def task_complete(thread: Thread, event: Json) -> Iterator[Record]:
    thread.state.task = thread.state.prompt = None
    if failure := event.get("error"):
        yield from error(thread, failure if isinstance(failure, dict) else {"message": failure})


def model_message(thread: Thread, item: Json) -> Iterator[Record]:
    if item.get("role") == "user":
        yield from _user_message(thread, item)
    elif item.get("role") == "assistant":
        yield from _reply(thread, "\n".join(content_texts(item.get("content"))), item, from_event=False)


def _user_message(thread: Thread, item: Json) -> Iterator[Record]:
    """Anything may be sent in the user's role, so this counts only for images, or where no event does."""
    state = thread.state
    pieces = content_texts(item.get("content"))
    yield from _find_workspace(thread, pieces)
    kinds = as_object(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    if kinds and "user.text" not in as_list(kinds):
        return
    typed = (x for x in pieces if not _IMAGE_TAG.fullmatch(x) and (kinds or not _INJECTED.match(x.strip())))
    text, attached = "\n".join(typed), content_images(item.get("content"))
    if not text or (state.prompt_events and not attached):
        return
    last = state.prompt
    if last and last.confirmed:
        same = last if last.digest == _digest(text) else None
    else:
        same = None if state.bare else last
    yield from _prompt(thread, text, attached, same, confirmed=bool(same and same.confirmed))


def _find_workspace(thread: Thread, pieces: list[str]) -> Iterator[Record]:
    for piece in pieces:
        if not thread.state.cwd and piece.startswith("<environment_context>") and (cwd := _CWD.search(piece)):
            thread.state.header.cwd = thread.state.cwd = (cwd[1] or cwd[2]).strip()
            yield SessionRecord(thread.session, workspace=thread.state.cwd)


def prompt_event(thread: Thread, event: Json) -> Iterator[Record]:
    state = thread.state
    content = event.get("content", event.get("message"))
    text = "\n".join(content_texts(content))
    if event.get("kind") in ("user_instructions", "environment_context"):
        return
    state.prompt_events = True
    if state.review == _digest(text):  # a review's instruction is recorded twice
        return
    state.review = state.review if state.review is None else _digest(text)
    same = state.prompt if state.prompt and not state.prompt.confirmed else None
    if same and same.images:  # the model's record had the images themselves
        same.confirmed = True
    else:
        yield from _prompt(thread, text, content_images(content) + event_images(event), same, confirmed=True)


def _prompt(
    thread: Thread, text: str, attached: list[Attachment], same: Prompt | None, confirmed: bool
) -> Iterator[Record]:
    if same is None:
        yield from thread.open_turn()
    key = same.key if same else thread.key
    thread.state.prompt = Prompt(key, _digest(text), confirmed, bool(attached))
    context, marker, request = text.partition(_REQUEST)
    if marker and context.lstrip().startswith("# "):
        text, attached = (
            request.strip(),
            [*attached, Attachment("Editor context", "text/markdown", context.strip())],
        )
    parts: list[Part] = [Text(text)] if text else []
    yield thread.message("user", MessageKind.PROMPT, [*parts, *attached], key)


def agent_message(thread: Thread, item: Json) -> Iterator[Record]:
    """A message from another agent: a subagent's task if a turn is waiting for one."""
    state = thread.state
    body = _ENVELOPE.sub("", "".join(content_texts(item.get("content"))), count=1)
    for part in as_list(item.get("content")):
        if sealed := as_text(as_object(part).get("encrypted_content")):
            body += f"[encrypted message to {item.get('recipient')}]" if _is_encrypted(sealed) else sealed
    if state.header.subagent and (state.task or state.turn is None):
        yield from _prompt(thread, body, [], None, confirmed=True)
    else:
        yield thread.notice(f"From {as_text(item.get('author')) or 'another agent'}: {body}")


def _is_encrypted(text: str) -> bool:
    return _CIPHERTEXT.fullmatch(text) is not None


def _is_first(thread: Thread, identity: str, from_event: bool) -> bool:
    """Pairs a record with its twin from the other view, whichever of them comes first."""
    unpaired = thread.state.unpaired
    twin = f"{not from_event:d}{identity}"
    if twin in unpaired:
        unpaired.remove(twin)
        return False
    unpaired[:] = [*unpaired[-_MOST_UNPAIRED:], f"{from_event:d}{identity}"]
    return True


def reply_event(thread: Thread, event: Json) -> Iterator[Record]:
    content = event.get("content") or event.get("message") or event.get("text")
    yield from _reply(thread, "\n".join(content_texts(content)), event, from_event=True)


def _reply(thread: Thread, text: str, item: Json, from_event: bool) -> Iterator[Record]:
    thread.note_response()
    # Replies pair by order, not by text: the event leaves out citations and other markup.
    if text.strip() and _is_first(thread, "", from_event):
        thread.state.reply = Reply(thread.key, _digest(text), len(text.strip()))
        said = thread.message("assistant", MessageKind.TEXT, [Text(text)])
        said.mark = Mark.GOES_ON if item.get("phase") == "commentary" else Mark.NONE
        yield said


def reasoning(thread: Thread, item: Json) -> Iterator[Record]:
    thread.note_response()
    from_event = item.get("type") != "reasoning"
    fields = ("summary", "content", "summary_text", "raw_content", "text")
    sections = [text for name in fields for text in content_texts(item.get(name))]
    if fresh := [text for text in sections if _is_first(thread, _digest(text), from_event)]:
        yield thread.message("assistant", MessageKind.THINKING, [Reasoning("\n\n".join(fresh))])


def compacted(thread: Thread, record: Json) -> Iterator[Record]:
    state = thread.state
    summary = (as_text(record.get("message")) or "").strip()
    # The model writes the summary as an ordinary reply, whose row this takes.
    reply = state.reply
    key = reply.key if reply and _digest(summary[-reply.length :]) == reply.digest else None
    state.reply, state.unpaired = None, []
    text = summary or "The conversation was compacted; the summary is not readable."
    yield thread.message("system", MessageKind.SUMMARY, [Text(text)], key)
    state.spoken = [other for other in state.spoken if other != key]
    boundary = state.spoken[-1] if state.spoken else None
    yield FactRecord(
        thread.session, Fact.SUMMARY, {"text": summary or None, "time": thread.time, "boundary": boundary}
    )


def turn_aborted(thread: Thread, event: Json) -> Iterator[Record]:
    thread.state.task = thread.state.prompt = None
    reason = as_text(event.get("reason")) or "interrupted"
    yield thread.notice("Interrupted" if reason == "interrupted" else f"Stopped: {reason.replace('_', ' ')}")


def error(thread: Thread, event: Json) -> Iterator[Record]:
    label = "Warning" if event.get("type") == "warning" else "Error"
    yield thread.notice(f"{label}: {as_text(event.get('message')) or 'no details were recorded'}")


def rolled_back(thread: Thread, event: Json) -> Iterator[Record]:
    state = thread.state
    number = as_count(event.get("num_turns"))
    state.prompt = None
    for _ in range(min(number, len(state.turns))):
        yield TurnRecord(thread.session, state.turns.pop(), abandoned=True)
    yield thread.notice(f"Went back {count(number, 'turn')}")


def undone(thread: Thread, event: Json) -> Iterator[Record]:
    thread.state.files.doubt_contents()
    outcome = "Undo completed" if event.get("success") else "Undo failed"
    yield thread.notice(as_text(event.get("message")) or outcome)


def review_started(thread: Thread, event: Json) -> Iterator[Record]:
    hint, thread.state.review = as_text(event.get("user_facing_hint")), ""
    yield thread.notice(f"Review started: {hint}" if hint else "Review started")


def review_ended(thread: Thread, event: Json) -> Iterator[Record]:
    thread.state.review = None
    yield from ()


def renamed(thread: Thread, event: Json) -> Iterator[Record]:
    if (name := as_text(event.get("thread_name"))) and not thread.state.copy.active:
        yield SessionRecord(thread.session, title=name)
