"""Finds how a tool ended. What was shown is only a request; the result is in what the model got next."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from session_browser.domain.messages import json_text
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text

_HEADING = re.compile(r"\[(\w+)(.*?)\] Result:\s*", re.S)
_NEXT_BLOCK = re.compile(r"(?m)^(?=\[\w+[^\n]*\] Result:|<environment_details>)")
_DENIED = re.compile(r'The user denied|Changes were rejected|\{\s*"status":\s*"denied"')
_FAILED = re.compile(r'The tool execution failed|<error_details>|Unable to apply|\{\s*"status":\s*"error"')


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
