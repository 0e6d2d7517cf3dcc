"""Makes a session of each run, and records of each input and all that followed it."""

import hashlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from session_browser.domain.annotations import Check
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, MessageKind, Part, Reasoning, Text, Tokens, ToolCall
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Record,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.git.repository import Repository
from session_browser.readers.aider import edits
from session_browser.readers.aider.edits import Commit, Proposal, Run, State
from session_browser.readers.aider.lines import Piece, Speaker
from session_browser.readers.tools import ToolTable

MODEL = re.compile(r"(?:Main model|Models?): (\S+) with ")
_VERSION = re.compile(r"(?m)^Aider v([\d.]+)")
_THOUGHT = re.compile(r"\s*<(think|thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.S)
_COUNT = re.compile(r"(\d[\d,]{0,11}(?:\.\d+)?)(k?) (sent|received|cache hit|cache write)")
_COMMIT = re.compile(r"(Commit|Removed:) ([0-9a-f]{7,40}) ?(.*)")
_FAILURE = re.compile(r"# \d+ SEARCH/REPLACE blocks? failed")
TOOLS = ToolTable({Action.EDIT: "edit undo", Action.RUN: "run", Action.OTHER: "commit"})
_CREATES = re.compile(r"(?:Create new file|Allow creation of new file (.+))\?.* (?:y|yes|a)\Z", re.I)
_SECRET_OPTION = re.compile(r"((?<!\S)--(?:[\w-]*api-key|set-env)[ =])\S+")
_SECRET_SETTING = re.compile(r"(?m)^( *- (?:\w*api_key|set_env): ).*")
_SHARED = re.compile(r"Added \d+ lines? of output to the chat")
_UNDOABLE = 50
NAME = ".aider.chat.history.md"


def masked(text: str) -> str:
    """Aider repeats its command line and settings, and hides only two providers' keys there."""
    return _SECRET_SETTING.sub(r"\1***", _SECRET_OPTION.sub(r"\1***", text))


def _reached_the_model(piece: Piece) -> bool:
    """A command opens a turn if the model answered it, or if the person put its output into the chat."""
    return piece.voice is Speaker.REPLY or _SHARED.match(piece.text) is not None


def _tokens(line: str) -> Tokens | None:
    """Aider rounds counts from a thousand up, and its count of what was sent holds the cached ones."""
    found = _COUNT.findall(line) if line.startswith("Tokens: ") else []
    counts = {name: round(float(number.replace(",", "")) * (1000 if k else 1)) for number, k, name in found}
    read, written = counts.get("cache hit", 0), counts.get("cache write", 0)
    fresh = max(0, counts.get("sent", 0) - read - written)
    return Tokens(fresh, counts.get("received", 0), read, written) if counts else None


class ExchangeReader:
    def __init__(self, run: Run, git: Repository | None) -> None:
        self._run, self._git = run, git
        self._proposal: Proposal | None = None  # of the latest reply
        self._applied: dict[str, tuple[str, Change]] = {}  # not committed yet: by path, with the call's key
        self._created: set[str] = set()
        self._saving_persons_work = False

    def records(self, pieces: list[Piece]) -> Iterator[Record]:
        run, typed = self._run, pieces[0].text
        key = str(run.inputs)
        if not typed.startswith(("/", "!")) or any(map(_reached_the_model, pieces[1:])):
            run.turn = key
            yield TurnRecord(run.session, key)
            yield self._message(key, "user", MessageKind.PROMPT, Text(typed))
        else:
            yield self._message(key, "user", MessageKind.NOTICE, Text(typed))
        said: list[str] = []
        for place, piece in enumerate(pieces[1:], start=1):
            name = f"{key}.{place}"
            if piece.voice is Speaker.REPLY:
                found = list(self._reply(name, piece.text))
            else:
                found = list(self._output(name, piece.text, pieces[place - 1].text))
            if found:
                yield from self._said(key, place, said)
                yield from found
            else:
                said.append(piece.text)
        yield from self._said(key, len(pieces), said)

    def _said(self, key: str, end: int, lines: list[str]) -> Iterator[Record]:
        """Aider's remarks up to `end` as one notice, which takes the key of the first."""
        if text := masked("\n".join(lines)).strip():
            yield self._message(f"{key}.{end - len(lines)}", "system", MessageKind.NOTICE, Text(text))
        lines.clear()

    def _message(self, key: str, role: str, kind: MessageKind, part: Part) -> MessageRecord:
        return MessageRecord(self._run.session, key, self._run.turn, role, kind, [part])

    def _call(self, call: ToolCall) -> MessageRecord:
        return self._message(call.id or "", "assistant", MessageKind.TOOL, call)

    def _reply(self, key: str, text: str) -> Iterator[Record]:
        if thought := _THOUGHT.match(text):
            yield self._message(
                f"{key}:thought", "assistant", MessageKind.THINKING, Reasoning(thought[2].strip())
            )
            text = text[thought.end() :].strip()
        self._proposal, self._applied, self._created = Proposal(text), {}, set()
        if text:
            yield self._message(key, "assistant", MessageKind.TEXT, Text(text))

    def _output(self, key: str, text: str, previous: str) -> Iterator[Record]:
        """Nothing for a mere remark."""
        run, commit = self._run, _COMMIT.match(text)
        if tokens := _tokens(text):
            yield UsageRecord(run.session, key, run.turn, tokens, run.model)
        elif model := MODEL.match(text):
            run.model = model[1]
        elif commit and commit[1] == "Removed:":
            yield from self._undo(key, commit[2], text)
        elif self._proposal:  # without a reply, a commit or a command is the person's own
            yield from self._action(key, text, previous, self._proposal)

    def _action(self, key: str, text: str, previous: str, proposal: Proposal) -> Iterator[Record]:
        commit = _COMMIT.match(text)
        if text.startswith("Applied edit to "):
            yield from self._edit(key, text.removeprefix("Applied edit to "), proposal)
        elif _FAILURE.match(text):
            self._saving_persons_work = False
            yield self._call(ToolCall("edit", key, error=text.partition("\n")[0], action=Action.EDIT))
            yield self._message(f"{key}:report", "system", MessageKind.NOTICE, Text(text))
            for index, path in enumerate(proposal.drop_failed(text)):
                yield from self._edit(f"{key}:{index}", path, proposal)
        elif text.startswith("Running "):
            command = text.removeprefix("Running ")
            effects, summary = TOOLS.effects("run", command), one_line(command)
            given = {"command": command}
            yield self._call(ToolCall("run", key, given, action=Action.RUN, summary=summary, effects=effects))
        elif agreed := _CREATES.match(text):
            self._created.add((agreed[1] or previous).replace("\\", "/"))
        elif text.startswith("Committing ") and text.endswith(" before applying edits."):
            self._saving_persons_work = True
        elif commit and self._saving_persons_work:
            self._saving_persons_work = False
        elif commit:
            yield from self._commit(key, commit[2], commit[3], proposal)

    def _edit(self, key: str, path: str, proposal: Proposal) -> Iterator[Record]:
        path, self._saving_persons_work = path.replace("\\", "/"), False
        change = proposal.change(path, created=path in self._created)
        self._applied[path] = key, change
        yield self._call(ToolCall("edit", key, {"path": path}, "Applied", action=Action.EDIT, summary=path))
        yield EditRecord(self._run.session, self._run.turn or "", key, change)

    def _commit(self, key: str, name: str, subject: str, proposal: Proposal) -> Iterator[Record]:
        run, applied, self._applied = self._run, self._applied, {}
        yield self._call(ToolCall("commit", key, result=f"{name} {subject}", summary=f"{name} {subject}"))
        proved = []
        for change in edits.commit_changes(self._git, name, subject):
            # A commit with no edit before it holds what a linter changed.
            call, _ = applied.get(change.path, (key, None))
            leads = proposal.leads_to(change) if change.path in applied else None
            if leads or (leads is None and run.commits_dirty_files):
                proved.append(change.path)
                yield EditRecord(run.session, run.turn or "", call, change)
        unproved = [edit for path, edit in applied.items() if path not in proved]
        run.commits = [*run.commits[-_UNDOABLE:], Commit(name, run.turn or "", unproved, proved)]

    def _undo(self, key: str, name: str, text: str) -> Iterator[Record]:
        """Its edits count in the turn that it took back, which then comes to nothing."""
        run = self._run
        commit = next((each for each in run.commits if each.name == name), None)
        if commit is None:
            return
        run.commits.remove(commit)
        yield self._call(ToolCall("undo", key, result=text, action=Action.EDIT, summary=name))
        for call, change in edits.undo_changes(self._git, commit, key):
            yield EditRecord(run.session, commit.turn, call, change)
        if not any(each.turn == commit.turn for each in run.commits):
            yield TurnRecord(run.session, commit.turn, abandoned=True)


class History:
    def __init__(self, path: Path, state: State) -> None:
        folder = path.parent.resolve()
        self._state = state
        self._git = Repository.find(folder) if os.path.exists(folder / ".git") else None
        # The file does not name its project. It lies at the project's root unless it was moved.
        self._workspace = str(folder) if path.name == NAME or os.path.exists(folder / ".git") else None
        self._place = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]

    def records(self, pieces: list[Piece]) -> Iterator[Record]:
        first = pieces[0]
        if first.voice is Speaker.HEADER or self._state.run is None:
            self._state.run = self._new_run(first.text if first.voice is Speaker.HEADER else "undated")
        run = self._state.run
        if first.voice is not Speaker.INPUT:
            run.banner = [masked(piece.text) for piece in pieces if piece.voice is not Speaker.HEADER]
            run.model = next((found[1] for line in run.banner if (found := MODEL.match(line))), None)
            run.commits_dirty_files = not any("--no-dirty-commits" in line for line in run.banner)
            return
        if not run.inputs:
            workspace = self._workspace and os.fsencode(self._workspace).decode(errors="replace")
            yield SessionRecord(run.session, workspace=workspace, model=run.model, created=run.started)
            if banner := "\n".join(run.banner).strip():
                if version := _VERSION.search(banner):
                    yield FactRecord(run.session, Check.VERSION, version[1])
                yield MessageRecord(run.session, "banner", None, "system", MessageKind.NOTICE, [Text(banner)])
            run.banner = []
        run.inputs += 1
        yield from ExchangeReader(run, self._git).records(pieces)

    def _new_run(self, stamp: str) -> Run:
        seen = self._state.headers[stamp] = self._state.headers.get(stamp, 0) + 1
        name = re.sub("[-:]", "", stamp).replace(" ", "-") + (f".{seen}" if seen > 1 else "")
        return Run(f"{name}-{self._place}", _local_time(stamp))


def _local_time(stamp: str) -> int | None:
    try:
        return max(0, round(datetime.fromisoformat(stamp).timestamp() * 1000)) or None
    except (ValueError, OverflowError, OSError):
        return None
