"""Gives a turn's edits their true bytes by replaying them on its backups, and adds those that commands made.

Copilot keeps only a hash of the result. A stored edit keeps its place and cannot be withdrawn, so what a
command did before a file tool's call counts in that call's edit; only what came after the last one is an edit
of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from session_browser.diff.lines import normalise
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, Change, Doubt, Kind, Side, kind_between
from session_browser.domain.records import EditRecord
from session_browser.readers.copilot_cli import display
from session_browser.readers.copilot_cli.backups import Backups, Snapshot
from session_browser.readers.copilot_cli.shell import Shell
from session_browser.readers.copilot_cli.state import PromptSteps, State, Step, Write

Added = set[tuple[str, str]]  # the call and path of each edit that only a backup showed


@dataclass
class Replay:
    files: dict[str, Side]  # as they are in the end
    after: dict[tuple[str, str], Side] = field(default_factory=dict)  # by call and path
    lost: set[str] = field(default_factory=set)  # files that an edit did not fit


def replay(start: dict[str, Side], steps: list[Step], *, with_views: bool) -> Replay:
    """A view shows what a command did that cannot be worked out, but may show only part of a file."""
    done = Replay(dict(start))
    files = done.files
    for step in steps:
        before = dict(files)
        if step.command:
            Shell(files, step.folder).run(step.command)
        if step.shown and with_views:
            path, text = step.shown
            files[path] = Side.of(_ended_like(text, files.get(path, ABSENT).data).encode())
        for write in step.writes:
            if (side := _written(write, files.get(write.source or write.path, ABSENT))) is None:
                done.lost.add(write.path)
            else:
                files[write.path] = side
            if write.source:
                files[write.source] = ABSENT
        done.after |= {
            (step.call, path): side for path, side in files.items() if side is not before.get(path)
        }
    return done


def _written(write: Write, before: Side) -> Side | None:
    if write.kind is Kind.DELETE:
        return ABSENT
    if write.kind is Kind.CREATE:
        return None if write.text is None else Side.of(write.text.encode())
    if not before.whole:
        return None
    text = before.data.decode(errors="replace")  # as the tools do, at the cost of the file's other bytes
    if write.old and write.text is not None:
        old, new = _ended_like(write.old, before.data), _ended_like(write.text, before.data)
        if text.count(old) == 1:
            return Side.of(text.replace(old, new).encode())
    if write.pieces is None:
        return Side.of(before.data) if write.source else None
    patched = display.patched(text.replace("\r\n", "\n"), write.pieces)
    return None if patched is None else Side.of(_ended_like(patched, before.data).encode())


def _ended_like(text: str, model: bytes) -> str:
    """The tools keep CRLF only in a file that has nothing else."""
    uniform = 0 < model.count(b"\r\n") == model.count(b"\n")
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if uniform else text


def edits_from_backups(state: State, backups: Backups, added: Added) -> Iterator[EditRecord]:
    """An edit in `added` is always given again, so that it is corrected if the index has changed."""
    joined: list[PromptSteps] = []
    for prompt_steps in state.prompts:
        if prompt_steps.opening.call in backups.snapshots:
            joined.append(PromptSteps(prompt_steps.opening, list(prompt_steps.steps)))
        elif joined:
            joined[-1].steps += prompt_steps.steps
    for prompt_steps in joined:
        written = {path for step in prompt_steps.steps for w in step.writes for path in (w.path, w.source)}
        # A command's scratch file outside the project would only stand in the way of a revert.
        snapshot = {
            path: capture
            for path, capture in backups.snapshots[prompt_steps.opening.call].items()
            if path in written or not paths.is_absolute(paths.relative(path, state.workspace))
        }
        yield from _file_edits(prompt_steps, snapshot, backups, added)


def _file_edits(
    prompt_steps: PromptSteps, snapshot: Snapshot, backups: Backups, added: Added
) -> Iterator[EditRecord]:
    start = {path: side for path, each in snapshot.items() if (side := backups.side(each.before)).known}
    replays = [replay(start, prompt_steps.steps, with_views=False)]
    if any(step.shown for step in prompt_steps.steps):
        replays.append(replay(start, prompt_steps.steps, with_views=True))
    chains = {}
    for path, side in start.items():
        image = snapshot[path].after
        done = next((each for each in replays if image.fits(each.files[path])), replays[0])
        chain = _EditChain(path, side, prompt_steps, done, added)
        end = done.files[path] if image.fits(done.files[path]) else backups.side(image)
        if image.fits(chain.sides[-1]) or chain.reach(end):
            chains[path] = chain
    for write in (write for step in prompt_steps.steps for write in step.writes if write.source):
        # A move becomes a deletion and a creation, which is right only if both are known.
        if not chains.keys() >= (pair := {write.path, write.source}):
            chains = {path: chain for path, chain in chains.items() if path not in pair}
    for path, chain in chains.items():
        added.update((step.call, path) for step in chain.holders if not step.writes)
        yield from chain.edits()


class _EditChain:
    """One file's way through a turn: `holders[n]` took it from `sides[n]` to `sides[n + 1]`."""

    def __init__(self, path: str, side: Side, prompt_steps: PromptSteps, done: Replay, added: Added) -> None:
        self.holders: list[Step] = []
        self.sides = [side]
        self._path, self._stretch, self._done = path, prompt_steps, done
        self._doubts: tuple[Doubt, ...] = ()
        self._later: list[Step] = []  # the commands after the last holder
        for step in (prompt_steps.opening, *prompt_steps.steps):
            side = done.after.get((step.call, path), side)
            if (step.call, path) in added or any(path in (each.path, each.source) for each in step.writes):
                self.holders.append(step)
                self.sides.append(side)
                self._later = []
            elif step.command is not None:
                self._later.append(step)

    def reach(self, end: Side) -> bool:
        """Account for a result other than the last holder's. False if the tools' own records say more."""
        path, lost = self._path, self._path in self._done.lost
        if lost and not end.known:
            return False
        named = any(step.names(path) for step in self._stretch.steps)
        suspects = [step for step in self._later if step.names(path)]
        if not named and (end.known or not self.holders):
            suspects = self._later
        if suspects or not self.holders:
            self.holders.append(suspects[-1] if suspects else self._stretch.opening)
            self.sides.append(end)
        if not self.holders[-1].writes:
            self.sides[-1] = end
            self._doubts = () if named or end is self._done.files[path] else (Doubt.UNEXPLAINED,)
        elif end.known and (named or lost or _same_text(end, self.sides[-1])):
            self.sides[-1] = end
        elif named:
            return False
        else:
            # Someone else was at work too. The replay leaves that out, but no hash confirms it.
            self._doubts = (Doubt.LINE_ENDS,)
        return True

    def edits(self) -> Iterator[EditRecord]:
        for step, (before, after) in zip(self.holders, pairwise(self.sides), strict=True):
            kind = kind_between(before, after)
            doubts = self._doubts if step is self.holders[-1] else ()
            change = Change(self._path, kind, before, replace(after, mode=None), doubts=doubts)
            yield EditRecord(step.session, step.turn, step.call, change, step.time)


def _same_text(one: Side, other: Side) -> bool:
    return one.content is other.content and normalise(one.data) == normalise(other.data)
