"""A session's commands in time, with what each may have written and what it showed."""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.shell import effects, quick
from session_browser.shell.effects import Write
from session_browser.shell.programs import Does
from session_browser.shell.quick import folder_of
from session_browser.store import messages, recorded
from session_browser.store.models import Session

SLACK = 2000  # how far clocks and file times may disagree, in milliseconds
_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root")
_CUT_SHORT = re.compile(r"truncated|omitted|^fatal:", re.MULTILINE)


@dataclass(eq=False)
class Command:
    """A tool call of any kind, seen as something that may have changed files."""

    key: str
    turn_id: int
    start: int
    end: int
    tool: ToolCall
    workspace: str

    @cached_property
    def line(self) -> str | None:
        return quick.line_of(self.tool)

    @property
    def name(self) -> str:
        summary = self.tool.summary if self.tool.action is Action.RUN else ""
        return f"“{one_line(self.line or summary or self.tool.name, 60)}”"

    @property
    def is_edit(self) -> bool:
        return self.tool.action is Action.EDIT

    @property
    def is_recorded(self) -> bool:
        return self.tool.effects is Effects.WATCHED

    @cached_property
    def effects(self) -> effects.Effects:
        line, is_harmless = self.line, self.tool.effects is Effects.NONE
        if is_harmless and (self.tool.failed or "status" not in (line or "")):
            return effects.Effects()
        if line is None or (paths.is_windows(self.workspace) and "\\" in line):
            return effects.Effects() if is_harmless else effects.unknown_effects(self.workspace)
        home = _HOME.match(self.workspace)
        return effects.effects_of(
            line, folder_of(self.tool, self.workspace), home[0] if home else os.path.expanduser("~")
        )

    def writes_to(self, name: str) -> list[Write]:
        path = paths.absolute(name, self.workspace)
        return [write for write in self.effects.writes if write.covers(path)]

    def names(self, name: str) -> bool:
        return any(write.named for write in self.writes_to(name))

    def made(self, commit: str, time: int) -> bool:
        if Does.COMMIT not in self.effects.does:
            return False
        return commit[:7] in json_text(self.tool.result) or self.start <= time <= self.end + SLACK

    @property
    def shows_clean_tree(self) -> bool:
        output = self.tool.result
        if (
            not (self.effects.shows_status and isinstance(output, str))
            or self.effects.writes
            or self.tool.failed
        ):
            return False
        return not output.strip() or "nothing to commit, working tree clean" in output

    def status_of(self, name: str) -> bool | None:
        """Whether its `git status` listed the file as changed or untracked. None if that is open."""
        if Does.STATUS not in self.effects.does or not isinstance(output := self.tool.result, str):
            return None
        if re.search(
            rf'(?m)^(?:[ MA?][ M?] |\t(?:modified: +|new file: +)?)"?{re.escape(name)}"?\r?$', output
        ):
            return True
        folders = [name[: at + 1] for at, letter in enumerate(name) if letter == "/"]
        in_new_folder = any(
            re.search(rf"(?m)[ \t]{re.escape(folder)}\r?$", output) for folder in ("./", *folders)
        )
        is_complete = self.effects.shows_status and not self.tool.failed and not _CUT_SHORT.search(output)
        is_open = (
            in_new_folder
            or re.search(rf"(?<!\w){re.escape(name.rpartition('/')[2])}(?!\w)", output)
            or self.effects.writes
        )
        return False if is_complete and not is_open else None


class Commands:
    """Loaded a turn at a time. A subagent's count in the turn that started it."""

    def __init__(self, session: Session) -> None:
        self._session, self._loaded = session, dict[int, list[Command]]()
        self._ends: dict[int, int] = {}
        self._by_key: dict[int, dict[str, Command]] = {}
        self._starts = messages.turn_starts(session)
        self._order, self._times = list(self._starts), list(self._starts.values())

    def of_turn(self, turn_id: int) -> list[Command]:
        if turn_id not in self._loaded:
            calls, last = recorded.calls_of_turn(turn_id)
            workspace, start, found = (
                self._session.workspace or self._session.folder or "/",
                self.start_of(turn_id),
                [],
            )
            for call, following in calls:
                start = call.time or start
                end = start + call.tool.duration_ms if call.tool.duration_ms else following or start
                found.append(Command(call.key, turn_id, start, max(start, end), call.tool, workspace))
            self._loaded[turn_id] = found
            self._ends[turn_id] = max([last, self.start_of(turn_id), *(each.end for each in found)])
        return self._loaded[turn_id]

    def start_of(self, turn_id: int) -> int:
        return self._starts.get(turn_id, 0)

    def end_of(self, turn_id: int) -> int:
        self.of_turn(turn_id)
        return self._ends[turn_id]

    def by_key(self, turn_id: int, key: str) -> Command | None:
        calls = self.of_turn(turn_id)
        by_key = self._by_key.get(turn_id) or {
            name: each for each in calls for name in (each.tool.id or "", each.key)
        }
        self._by_key[turn_id] = by_key
        # The recorder adds a time to the key when one call changes a file twice.
        return by_key.get(key) or by_key.get(key.rpartition(":")[0])

    def between(self, since: int, until: int) -> list[Command]:
        turns = self._order[max(0, bisect_right(self._times, since) - 1) : bisect_right(self._times, until)]
        return [
            each
            for turn_id in turns
            for each in self.of_turn(turn_id)
            if since <= each.start <= until and not each.is_edit
        ]

    def showed_missing(self, name: str, since: int, until: int) -> bool:
        """Whether the last command to mention the file failed to find it."""
        for command in reversed(self.between(since, until)):
            if name in (command.line or ""):
                return f"{name}: No such file" in json_text(command.tool.result).replace("':", ":")
        return False

    def last_status(self, name: str, since: int, until: int) -> tuple[Command, bool] | None:
        """The latest `git status` that says whether the file differed from the commit."""
        for command in reversed(self.between(since, until)):
            if (listed := command.status_of(name)) is not None:
                return command, listed
        return None
