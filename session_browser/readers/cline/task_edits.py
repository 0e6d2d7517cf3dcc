"""Works out a task's edits from its requests, its results and the checkpoints around them.

What the task showed is only a request; the result is in what the model was sent next.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from session_browser.diff import lines
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.git.objects import SnapshotStore
from session_browser.readers.cline.common import inside
from session_browser.readers.edit_blocks import (
    Block,
    apply_blocks,
    diff_blocks,
    requested_hunks,
    search_blocks,
)
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text, as_true_text

_HEADING = re.compile(r"\[(\w+)(.*?)\] Result:\s*", re.S)
_NEXT_BLOCK = re.compile(r"(?m)^(?=\[\w+[^\n]*\] Result:|<environment_details>)")
_DENIED = re.compile(r'The user denied|Changes were rejected|\{\s*"status":\s*"denied"')
_FAILED = re.compile(r'The tool execution failed|<error_details>|Unable to apply|\{\s*"status":\s*"error"')
_SAVED = re.compile(
    r"successfully (?:saved|applied|inserted)|Successfully applied|\ADeleted "
    r'|<operation>(?:created|modified)<|"operation":\s*"(?:created|modified)"'
)
_REWORKED = re.compile(
    r"\AThe user made|applied the following auto-formatting|user_edits|But unable to apply"
)
_DIFF = re.compile(r"(?:(?:Index: |===|--- |\+\+\+ |diff |\*\*\* ).*\n)*@@")


@dataclass
class Result:
    tool: str
    subject: str
    text: str
    taken: bool = False

    @property
    def denied(self) -> bool:
        return _DENIED.match(self.text) is not None

    @property
    def failed(self) -> bool:
        return self.denied or _FAILED.match(self.text) is not None


class Results:
    def __init__(self, entries: list[Json], sent: list[Json]) -> None:
        self._entries, self._sent = entries, sent
        self._requests = [at for at, each in enumerate(entries) if each.get("say") == "api_req_started"]
        self._timed = sorted(
            (time, at)
            for at, each in enumerate(sent)
            if each.get("role") == "user"
            and not each.get("isSummary")
            and (time := as_milliseconds(each.get("ts")))
        )
        self._parsed: dict[tuple[str, int], list[Result]] = {}

    def take(self, index: int, tools: tuple[str, ...], subject: str) -> Result | None:
        """The result of the call shown at `index`, if the model got one from any of `tools`."""
        for result in self._following(index):
            about = f"{result.subject}\n{result.text[:400]}".replace("\\", "/")
            shared = result.tool == "apply_patch"  # one result for all the files of a patch
            if result.tool in tools and (shared or (not result.taken and subject in about)):
                result.taken = True
                return result
        return None

    def _following(self, index: int) -> list[Result]:
        entry = self._entries[index]
        if (at := self._answer(entry)) is not None:
            if ("sent", at) not in self._parsed:
                self._parsed["sent", at] = _of_message(self._sent[at], self._sent[at - 1])
            return self._parsed["sent", at]
        # Older versions also quote each request among the messages that they show.
        later = bisect_left(self._requests, index)
        if later < len(self._requests) and ("shown", later) not in self._parsed:
            request = as_object(decoded_arguments(self._entries[self._requests[later]].get("text")))
            self._parsed["shown", later] = _of_texts(_NEXT_BLOCK.split(as_text(request.get("request")) or ""))
        return self._parsed.get(("shown", later), [])

    def _answer(self, entry: Json) -> int | None:
        """The next message to the model. Cline links to the last one so far, and its forks have times."""
        if type(last := entry.get("conversationHistoryIndex")) is int and last >= 0:
            after = range(last + 1, min(last + 3, len(self._sent)))
            return next((at for at in after if self._sent[at].get("role") == "user"), None)
        later = bisect_left(self._timed, (as_milliseconds(entry.get("ts")) or 2**63, 0))
        return self._timed[later][1] if later < len(self._timed) else None


def _of_message(message: Json, asking: Json) -> list[Result]:
    calls = {as_text(block.get("id")): block for block in map(as_object, as_list(asking.get("content")))}
    texts = []
    for block in map(as_object, as_list(message.get("content"))):
        content = block.get("content", block.get("text"))
        text = as_text(content) or "\n".join(
            json_text(as_object(each).get("text")) for each in as_list(content)
        )
        call = calls.get(as_text(block.get("tool_use_id")) or "")
        if call and not _HEADING.match(text):
            given = as_object(call.get("input"))
            subject = json_text(given.get("path") or given.get("command") or given).replace("] Result:", "")
            text = f"[{call.get('name')} {subject}] Result:\n{text}"
        texts.append(text)
    return _of_texts(texts)


def _of_texts(texts: list[str]) -> list[Result]:
    """A result follows its heading, in the same block or in the next."""
    results: list[Result] = []
    for text in texts:
        if heading := _HEADING.match(text):
            results.append(Result(heading[1], heading[2], text[heading.end() :]))
        elif results and not results[-1].text and not text.startswith("<environment_details>"):
            results[-1].text = text
    return results


class TimelineEntry(NamedTuple):
    """What one entry means for files. With nothing set, nothing."""

    checkpoint: str | None = None
    path: str | None = None  # a file that it may have changed
    anything: bool = False  # a command, or a pause in which the person had the project to themselves


class _Nearby(NamedTuple):
    side: Side
    adjacent: bool  # nothing that we know of lies between the checkpoint and the edit
    lost: bool = False  # the checkpoint is named, but gone


def timeline_entry(entry: Json, kind: str, call: ToolCall | None) -> TimelineEntry:
    checkpoint = as_text(entry.get("text") if kind == "checkpoint_saved" else entry.get("lastCheckpointHash"))
    if call is None:
        paused = kind in ("user_feedback", "resume_task", "resume_completed_task", "deleted_api_reqs")
        return TimelineEntry(checkpoint, anything=paused)
    # The oldest versions hang a checkpoint on the tool's own entry, and take it after the tool.
    path = as_text(as_object(call.arguments).get("path"))
    if call.action is Action.EDIT and not call.failed:
        return TimelineEntry(checkpoint, path, anything=path is None)
    return TimelineEntry(
        checkpoint, anything=call.effects is Effects.UNRECORDED or call.action is Action.AGENT
    )


def _same_text(one: bytes | None, other: bytes | None) -> bool:
    """The saved text is reported with its line ends changed and its end trimmed."""
    if one is None or other is None:
        return False
    return lines.normalise(one).rstrip() == lines.normalise(other).rstrip()


def _with_file_line_ends(text: str | None) -> bytes | None:
    return None if (true := as_true_text(text)) is None else lines.normalise(true.encode())


class TaskEdits:
    def __init__(
        self, moments: list[TimelineEntry], checkpoints: SnapshotStore, workspace: str | None
    ) -> None:
        self._moments, self._checkpoints, self._workspace = moments, checkpoints, workspace
        self._saved: dict[str, bytes | None] = {}

    def change(self, index: int, call: ToolCall, result: Result) -> Change | None:
        """None unless the result says that the file was changed."""
        given = as_object(call.arguments)
        path, request = as_text(given.get("path")), as_text(given.get("diff") or given.get("content")) or ""
        report = result.text.partition("<final_file_content")[0]
        if not path or not _SAVED.search(report) or "*** Move to: " in request:
            return None
        earlier = self._nearby(path, range(index - 1, -1, -1), index)
        if call.name in ("fileDeleted", "deleteFile"):
            self._saved[path] = None
            # Kilo Code deletes folders with the same tool, and a checkpoint has no file of that name.
            return Change(path, Kind.DELETE, earlier.side if earlier.adjacent else UNKNOWN, ABSENT)
        later = self._nearby(path, range(index, len(self._moments)), index)
        blocks, whole = _requested_edit(request, result.tool, call.name == "newFileCreated")
        final = _final(result, path)
        reworked = _REWORKED.search(result.text if result.tool == "apply_patch" or not final else report)
        if reworked:
            blocks, whole = [], None
        replay = apply_blocks(blocks, earlier.side.data) if earlier.side.whole else None
        expected = next((each for each in (final, whole, replay) if each is not None), None)
        saw_result = later.side.whole and (
            later.adjacent if expected is None else _same_text(expected, later.side.data)
        )
        after, doubts = later.side, tuple[Doubt, ...]()
        if not saw_result:
            text = replay if _same_text(replay, expected) else expected
            after, doubts = UNKNOWN if text is None else Side(Content.TEXT, text), (Doubt.LINE_ENDS,)
        previous, self._saved[path] = self._saved.get(path), after.data if after.whole else None
        if call.name == "newFileCreated":
            return Change(path, Kind.CREATE, ABSENT, after, doubts=doubts)
        # A checkpoint is the earlier content if nothing came between, or if the request leads from it to
        # the result.
        reported = after.data if saw_result or final is not None else None
        leads = _same_text(replay, reported)
        contradicted = replay is not None and reported is not None and not leads
        if after.whole and earlier.side.whole and (leads or (earlier.adjacent and not contradicted)):
            return Change(path, Kind.EDIT, earlier.side, after, doubts=doubts)
        # A text whose last bytes differ from a lost checkpoint's would displace what was archived from it.
        if (reported is None and whole is None) or (earlier.lost and not saw_result):
            after = UNKNOWN
        if previous is not None and _same_text(placed := apply_blocks(blocks, previous), reported) and placed:
            hunks = tuple(lines.diff(lines.normalise(previous), placed))
            return Change(path, Kind.EDIT, UNKNOWN, after, hunks, normalised=True, doubts=(Doubt.LINE_ENDS,))
        asked = requested_hunks(blocks) if all(block.old for block in blocks) else None
        return Change(path, Kind.EDIT, UNKNOWN, after, asked, normalised=True)

    def _nearby(self, path: str, indexes: Iterable[int], own: int) -> _Nearby:
        adjacent, name = True, inside(path, self._workspace)
        for at in indexes:
            moment = self._moments[at]
            disturbs = at != own and (moment.anything or moment.path == path)
            adjacent &= not (disturbs and at > own)  # an entry's checkpoint comes after its own effect
            if moment.checkpoint:
                commit = self._checkpoints.commit(moment.checkpoint)
                side = (
                    self._checkpoints.file(commit.tree, name).without_mode() if commit and name else UNKNOWN
                )
                # Checkpoints leave many files out, so one that is not there may still have existed.
                return _Nearby(side if side.whole else UNKNOWN, adjacent, lost=commit is None)
            adjacent &= not disturbs
        return _Nearby(UNKNOWN, False)


def _requested_edit(request: str, tool: str, creates: bool) -> tuple[list[Block], bytes | None]:
    """The blocks that a request holds, or else the whole text that it gives."""
    if _DIFF.match(request):  # Roo Code shows every edit as a diff
        blocks = diff_blocks(request)
        return ([], b"".join(block.new for block in blocks)) if creates else (blocks, None)
    if tool in ("write_to_file", "new_rule"):
        return [], _with_file_line_ends(request)
    return search_blocks(request), None


def _final(result: Result, path: str) -> bytes | None:
    name = re.escape(path) if result.tool == "apply_patch" else '[^"\n]*'
    # Only a patch's result holds several files, so any other's text may itself have the closing tag.
    body = ".*?" if result.tool == "apply_patch" else ".*"
    found = re.search(
        f'<final_file_content path="{name}">\n({body})\n</final_file_content>', result.text, re.S
    )
    return _with_file_line_ends(found[1]) if found else None
