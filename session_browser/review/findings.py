"""A turn at a glance: how its tests ended, what it committed, and what in it deserves a look. All by rule."""

import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from session_browser.diff.net import hunks_of, net_changes
from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind
from session_browser.domain.messages import Action, ToolCall, json_text, was_declined
from session_browser.domain.text import count, listing, one_line
from session_browser.locations import resource
from session_browser.readers.agent_files import is_agents_own
from session_browser.shell.effects import Effects, effects_of
from session_browser.shell.programs import Does
from session_browser.shell.quick import folder_of, line_of
from session_browser.shell.syntax import UNKNOWN
from session_browser.store import edits, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo
from session_browser.store.messages import with_parts
from session_browser.store.models import Message, Session

if TYPE_CHECKING:
    from session_browser.export.masking.redactor import Redactor

_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?)\b|^(?:--- )?FAIL(?:ED)?\b|\bFAILED \(|result: FAILED", re.M
)
_PASSED = re.compile(r"\b\d+ (?:passed|passing)\b|^(?:ok\s|OK\b|PASS\b)|result: ok", re.M)
_NOT_RUN = re.compile(r"running in (?:the )?background|command not found")
_COMMIT = re.compile(r"^\[[^\]\n]*? ([0-9a-f]{7,64})\] (.*)", re.M)
_PULL_REQUEST = re.compile(r"https://[\w.-]+/[\w./-]+/(?:pull|merge_requests)/(\d+)")
_OPENS_REQUEST = re.compile(r"^(?:gh pr|glab mr) create")
_HARMLESS = re.compile(r" (?:--dry-run|--help|-h|-n)\b")
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|e2e|testdata|fixtures)/|(?:^|/)test_|[._-](?:test|spec)s?\.\w+$|Tests?\.\w+$"
)
# In Go, passing on an error of the set-up checks nothing.
_ASSERTION = re.compile(
    rb"\bassert|\bexpect\(|\brequire\.(?!NoError)\w+\(|\bt\.(?:Error|Fatal)(?!.*\berr\)\s*$)|\.should\b|\braises\(|XCTAssert"
)
_SKIP = re.compile(
    rb"mark\.(?:skip\b|xfail)|@unittest\.skip\b|\b(?:it|test|describe)\.(?:skip|only)\(|\bx(?:it|describe)\(|#\[ignore|@(?:Disabled|Ignore)\b|^\tt\.Skip"
)
_PROSE = re.compile(
    r"(?i)\.(?:mdx?|rst|txt|adoc|png|jpe?g|svg)$|(?:^|/)(?:licen[cs]e|changelog|\.gitignore|\.github/.*)$"
)
_REBUILT = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|target|out|bin|coverage|__pycache__|\.?venv|\.?(?:te?mp|cache|next|turbo)"
    r"|\.\w+_cache|[^/]*\.egg-info)(?:/|$)"
)


class Finding(NamedTuple):
    kind: str  # destructive, published, weakened-test, untested, secret or outside
    text: str
    message_id: int | None = None  # the call that it is about
    path: str | None = None  # or the file


class Tests(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


@dataclass
class Glance:
    tests: Tests | None = None  # by the turn's last test run
    tests_message: int | None = None
    findings: list[Finding] = field(default_factory=list)
    commits: dict[str, str] = field(default_factory=dict)  # subjects, by short id
    pull_requests: dict[str, str] = field(default_factory=dict)  # numbers, by URL


def glance(session: Session, turn_id: int, made: Sequence[EditInfo]) -> Glance:
    """`made` are the turn's edits. Its subagents' commands count too."""
    reader, found = BodyReader(), Glance()
    rows = Message.select().where(sql.is_in(Message.turn_id, edits.with_subagent_turns([turn_id])))
    by_call = {edit.call: edit for edit in made}
    untested: dict[str, None] = {}
    for message in with_parts(rows.order_by(Message.time, Message.position), reader):
        for call in (part for part in message.parts if isinstance(part, ToolCall)):
            if (
                edit := by_call.get(message.key) or by_call.get(call.id or "")
            ) and call.action is Action.EDIT:
                untested |= (
                    {} if _PROSE.search(edit.path) or paths.is_absolute(edit.path) else {edit.path: None}
                )
            elif call.action is Action.RUN and _ran(found, call, message.id, session.workspace or "/"):
                untested = {}
    if found.tests and untested:
        text = f"Edited after the last test run: {listing([*map(posixpath.basename, untested)])}"
        found.findings.append(Finding("untested", text, path=next(iter(untested))))
    found.findings += _in_changes(
        [net.change for net in net_changes(edits.changes(made, reader))], session.workspace
    )
    found.findings = list({each.text: each for each in found.findings}.values())
    return found


def _ran(found: Glance, call: ToolCall, message_id: int, folder: str) -> bool:
    """Gives whether it was a test run."""
    if not (line := line_of(call)) or was_declined(call):
        return False
    effects = effects_of(line, folder_of(call, folder), "/~")
    output = f"{json_text(call.result)}\n{call.error or ''}"
    programs = [" ".join(words) for words in effects.programs]
    if Does.COMMIT in effects.does:
        found.commits |= dict(_COMMIT.findall(output))
    if any(map(_OPENS_REQUEST.match, programs)):
        found.pull_requests |= {each[0]: each[1] for each in _PULL_REQUEST.finditer(output)}
    for program in (each for each in programs if not _HARMLESS.search(each)):
        for kind, what, pattern in _rules():
            if pattern.search(program) and (kind == "destructive" or not call.failed):
                found.findings.append(Finding(kind, f"{what}: {_shown(program)}", message_id))
    found.findings += (Finding(kind, text, message_id) for kind, text in _in_writes(effects, folder))
    if Does.TEST not in effects.does or not call.finished or _NOT_RUN.search(output[:300]):
        return False
    # A pipe hides the exit code, and another command of the line may be the one that failed.
    failed = _FAILED.search(output) or (call.failed and not _PASSED.search(output))
    found.tests, found.tests_message = Tests.FAILED if failed else Tests.PASSED, message_id
    return True


def _shown(text: str) -> str:
    return one_line(text.replace(UNKNOWN, "…").replace("/~", "~"), 100)


@cache
def _rules() -> list[tuple[str, str, re.Pattern[str]]]:
    table = tomllib.loads(resource("findings.toml").read_text("utf-8"))
    return [(kind, what, re.compile(text)) for kind, rules in table.items() for what, text in rules.items()]


def _in_writes(effects: Effects, folder: str) -> Iterator[tuple[str, str]]:
    is_recursive = any(
        words[0] == "rm" and any(re.match(r"-\w*[rR]|--recursive", w) for w in words)
        for words in effects.programs
    )
    for write in effects.writes:
        name = paths.relative(write.target, folder)
        if not write.named or UNKNOWN in name or is_agents_own(name, folder) or _REBUILT.search(name):
            continue
        if write.does is Does.REMOVE and (is_recursive or paths.is_absolute(name)):
            yield "destructive", f"Deleted {_shown(name)}"
        elif paths.is_absolute(name):
            yield "outside", f"Wrote outside the project: {_shown(name)}"


def _in_changes(changes: list[Change], workspace: str | None) -> Iterator[Finding]:
    lost: dict[str, int] = {}
    for change in changes:
        path, name = change.path, posixpath.basename(change.path)
        lines = [line for hunk in hunks_of(change) for line in hunk.lines]
        added, removed = ([line[1:] for line in lines if line[:1] == sign] for sign in (b"+", b"-"))
        if workspace and paths.is_absolute(path) and not is_agents_own(path, workspace):
            yield Finding("outside", f"Wrote outside the project: {_shown(path)}", path=path)
        if _TEST_FILE.search(path):
            lost[path] = _count(_ASSERTION, removed) - _count(_ASSERTION, added)
            if change.kind is not Kind.CREATE and _count(_SKIP, added) > _count(_SKIP, removed):
                yield Finding("weakened-test", f"Skips a test in {name}", path=path)
        elif added and _redactor().without_findings().secret_lines(b"".join(added)):
            yield Finding("secret", f"Wrote what looks like a secret to {name}", path=path)
    if (total := sum(lost.values())) > 0:  # checks that only moved to another file are not lost
        path = max(lost, key=lost.__getitem__)
        yield Finding(
            "weakened-test", f"{count(total, 'check')} fewer in {posixpath.basename(path)}", path=path
        )


def _count(pattern: re.Pattern[bytes], lines: list[bytes]) -> int:
    return sum(bool(pattern.search(line)) and not line.lstrip().startswith((b"# ", b"//")) for line in lines)


@cache
def _redactor() -> "Redactor":
    from session_browser.export.masking.custom import CustomPatterns
    from session_browser.export.masking.redactor import Redactor  # its rules take 200 ms to load

    return Redactor(CustomPatterns())
