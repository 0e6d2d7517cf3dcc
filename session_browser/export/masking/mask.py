"""Replaces secrets in a session's values. This base class hides nothing, for an unmasked export."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from session_browser.domain.annotations import TraceStep
from session_browser.domain.changes import Hunk
from session_browser.domain.messages import Attachment, Part, Reasoning, Text, ToolCall
from session_browser.domain.text import count

HOME = "home-folder"
_WORDS = ("password", "own-pattern")  # their first letters could be enough to guess the rest
CAVEAT = "Masking can miss things, and cannot see into images. Read an export before you share it."


class Finding(NamedTuple):
    kind: str
    hint: str  # enough for its owner to recognise it
    times: int
    turn: int | None  # where it first appears
    value: str = ""  # for the window alone, where the person decides about it
    context: str = ""  # what stands before it there

    def __str__(self) -> str:
        where = "" if self.turn is None else f", first in turn {self.turn}"
        return f"{self.kind:<15} {self.hint:<14} {count(self.times, 'time')}{where}"


def hint(kind: str, value: str) -> str:
    if kind in _WORDS or len(value) < 20 or not value.isprintable():
        return count(len(value), "character")
    return f"{value[:4]}…{value[-2:]}"


def summary(findings: Sequence[Finding]) -> str:
    """Such as “2 secrets and 1 home folder”; empty if there are none."""
    homes = sum(finding.kind == HOME for finding in findings)
    counts = ((len(findings) - homes, "secret"), (homes, "home folder"))
    return " and ".join(count(*each) for each in counts if each[0])


class Mask:
    turn: int | None = None  # the one being written, for the findings

    def data(self, data: bytes) -> bytes:
        """With as many lines as before."""
        return data

    def text(self, text: str) -> str:
        return text

    def title(self, text: str) -> str:
        """Text that may have been cut off in the middle of a secret."""
        return text

    def identifier(self, text: str) -> str:
        """Kept whole, unless it is a path in a home folder."""
        return text

    def value(self, value: Any) -> Any:
        """Any JSON."""
        return value

    def field(self, name: object, value: Any) -> Any:
        """Any JSON, under a name that may show it to be a secret."""
        return value

    def alters(self, content: bytes) -> bool:
        """Whether a file holds something to mask."""
        return False

    def secret_lines(self, content: bytes) -> list[int]:
        """Where each secret in it starts, counted from 0. A home folder is none."""
        return []

    def findings(self) -> list[Finding]:
        return []

    def without_findings(self) -> "Mask":
        """The same mask, for text that is not part of the export and so not of its findings."""
        return self

    def hunk(self, hunk: Hunk) -> Hunk:
        texts = [line[1:].removesuffix(b"\n") for line in hunk.lines]
        if (masked := self.data(joined := b"\n".join(texts))) == joined:
            return hunk
        pairs = zip(hunk.lines, masked.split(b"\n"), strict=True)
        return replace(hunk, lines=tuple(old[:1] + new + b"\n" * old.endswith(b"\n") for old, new in pairs))

    def step(self, step: TraceStep) -> TraceStep:
        fields = {name: self.value(each) for name, each in asdict(step).items() if name != "trace_id"}
        return replace(step, **fields)

    def part(self, part: Part) -> Part:
        match part:
            case Text() | Reasoning():
                return replace(part, text=self.text(part.text))
            case Attachment():
                return replace(part, name=self.value(part.name), data=self.value(part.data))
            case ToolCall():
                return replace(
                    part,
                    name=self.text(part.name),
                    arguments=self.value(part.arguments),
                    result=self.value(part.result),
                    error=self.value(part.error),
                    summary=self.title(part.summary),
                )
