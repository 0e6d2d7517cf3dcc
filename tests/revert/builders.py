"""A real project and archive, with sessions that edit the one and are recorded in the other."""

import itertools
import os
import shutil
import stat
import subprocess
from pathlib import Path

from session_browser.diff.lines import diff, normalise
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Hunk, Kind, Side
from session_browser.domain.messages import Action, Effects, MessageKind, Text, ToolCall
from session_browser.domain.records import (
    Batch,
    EditRecord,
    MessageRecord,
    Relation,
    SessionRecord,
    TurnRecord,
)
from session_browser.ingest.discovery import Discovery
from session_browser.ingest.importer import run_import
from session_browser.revert.apply import apply_plan
from session_browser.revert.plan import Decisions, RevertRequest, UndoRequest
from session_browser.revert.request import plan_revert
from session_browser.revert.undo import plan_undo
from session_browser.shell.quick import command_effects
from session_browser.store import journal, messages, mirror, sessions, sources, turn_summaries
from session_browser.store.archive import Archive
from session_browser.store.packing import pack_batch

FIXTURES = Path(__file__).parents[1] / "fixtures"
START = 1_700_000_000_000
_names = itertools.count(1)


def numbered(size=12, **changed):
    """Lines `line 1` to `line <size>`; `numbered(l3="three")` has another third line."""
    return "".join(f"{changed.get(f'l{n}', f'line {n}')}\n" for n in range(1, size + 1)).encode()


def tree(root):
    """Every file's bytes, by relative path."""
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in sorted(root.rglob("*")) if p.is_file()}


def snapshot(root):
    """Every file's bytes and mode, every link's target and every folder."""

    def entry(path):
        if path.is_symlink():
            return os.readlink(path)
        return "folder" if path.is_dir() else (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))

    return {path.relative_to(root).as_posix(): entry(path) for path in root.rglob("*")}


def outcomes(plan):
    return {file.path: file.outcome.value for file in plan.files}


def git_merge(scratch, base, ours, theirs, *options):
    """What `git merge-file` makes of three texts, or None on a conflict."""
    for name, data in (("base", base), ("ours", ours), ("theirs", theirs)):
        (scratch / name).write_bytes(data)
    command = ["git", "merge-file", "-p", *options, "ours", "base", "theirs"]
    done = subprocess.run(command, cwd=scratch, capture_output=True)
    assert 0 <= done.returncode < 128, done.stderr
    return None if done.returncode else done.stdout


def exact(path, before, after):
    """Recorded with the whole bytes of both sides."""
    kind = Kind.CREATE if before is None else Kind.DELETE if after is None else Kind.EDIT
    return Change(path, kind, Side.of(before), Side.of(after))


def as_text(path, before, after):
    """Recorded whole, but without CRs or a BOM."""
    sides = [ABSENT if data is None else Side(Content.TEXT, normalise(data)) for data in (before, after)]
    return Change(path, exact(path, before, after).kind, *sides)


def as_hunks(context=3, *, positions=True, normalised=False):
    """Recorded as a patch, except for creations and deletions."""

    def record(path, before, after):
        if before is None or after is None:
            return exact(path, before, after)
        hunks = diff(*(normalise(data) if normalised else data for data in (before, after)), context)
        hunks = hunks if positions else [Hunk(None, None, hunk.lines) for hunk in hunks]
        return Change(path, Kind.EDIT, hunks=tuple(hunks), normalised=normalised)

    return record


def blind(path, before, after):
    """Recorded without the earlier content."""
    return Change(path, Kind.DELETE if after is None else Kind.EDIT, UNKNOWN, Side.of(after))


class Project:
    """`write` and `remove` are a person's own edits: no session records them."""

    def __init__(self, root, archive):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.archive, self.clock = root.resolve(), archive, START

    def write(self, path, data, mode=None):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(data)
        if mode is not None:
            (self.root / path).chmod(mode)

    def remove(self, path):
        (self.root / path).unlink()

    def read(self, path):
        return (self.root / path).read_bytes() if (self.root / path).exists() else None

    def mode(self, path):
        return stat.S_IMODE((self.root / path).stat().st_mode)

    def tree(self):
        return tree(self.root)

    def snapshot(self):
        return snapshot(self.root)

    def tick(self):
        self.clock += 10_000
        return self.clock

    def git(self, *arguments, folder="."):
        date = f"{self.tick() // 1000} +0000"
        env = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
        return subprocess.run(
            command, cwd=self.root / folder, env=env, capture_output=True, check=True
        ).stdout

    def commit(self, folder="."):
        """Commit everything, starting a repository if need be. Gives the commit's id."""
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work", "--allow-empty"]):
            self.git(*arguments, folder=folder)
        return self.git("rev-parse", "HEAD", folder=folder).decode().strip()

    def move_to(self, root):
        self.root = self.root.rename(root).resolve()

    def restart(self):
        self.archive.close()
        self.archive = Archive(self.archive.path)

    def session(self, **facts):
        """A new session here. `facts` are fields of its `SessionRecord`."""
        return SessionBuilder(self, **facts)

    def load(self, path):
        """Import a transcript, or a folder of them, through the real readers."""
        discovery = Discovery()
        discovery.search_path(path)
        return run_import(self.archive, discovery)

    def reset_to(self, folder):
        shutil.rmtree(self.root)
        shutil.copytree(folder, self.root)

    def plan(self, session, *turns, paths=(), hunks=(), workspace=None, **decisions):
        workspace = workspace and str(workspace)
        request = RevertRequest(session, turns, tuple(paths), tuple(hunks), workspace, Decisions(**decisions))
        return plan_revert(self.archive, request)

    def plan_undo(self, operation=None, workspace=None, **decisions):
        request = UndoRequest(operation, workspace and str(workspace), Decisions(**decisions))
        return plan_undo(self.archive, request)

    def apply(self, plan):
        return apply_plan(self.archive, plan)

    def undo(self, *arguments, **options):
        return self.apply(self.plan_undo(*arguments, **options))

    def states(self):
        """The journal's operations, oldest first."""
        with self.archive.reading():
            return [operation.status for operation in reversed(journal.history())]


class SessionBuilder:
    """Each method changes the project as an agent would, stores the record, and gives the builder back."""

    def __init__(self, project, agent="claude-code", **facts):
        self.project, self.agent = project, agent
        self.id, self.turns = f"session-{next(_names):06}", 0
        self._store(SessionRecord(self.id, **{"workspace": str(project.root)} | facts))

    def turn(self, prompt=None, started_by=None):
        self.turns += 1
        prompt = Text(prompt or f"Prompt {self.turns}")
        turn = TurnRecord(self.id, self._turn, self.project.tick(), started_by)
        return self._store(turn, self._message(MessageKind.PROMPT, prompt, role="user"))

    def write(self, path, data, record=exact):
        """Create or change a file; with None for `data`, delete it."""
        change = record(path, self.project.read(path), data)
        if data is None:
            self.project.remove(path)
        else:
            self.project.write(path, data)
        return self.record(change)

    def delete(self, path, record=exact):
        return self.write(path, None, record)

    def rename(self, old, new, data=None, record=exact):
        before = self.project.read(old)
        (self.project.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.project.root / old).rename(self.project.root / new)
        self.project.write(new, before if data is None else data)
        made = record(new, before, self.project.read(new))
        return self.record(
            Change(new, Kind.RENAME, made.before, made.after, made.hunks, made.normalised, old)
        )

    def record(self, change):
        """Store an edit without touching the project."""
        call = self._message(MessageKind.TOOL, ToolCall("Edit", result="ok", action=Action.EDIT))
        return self._store(call, EditRecord(self.id, self._turn, call.key, change, call.time))

    def call(self, call, child=None):
        return self._store(self._message(MessageKind.TOOL, call, child=child))

    def run(self, command, effects=Effects.UNRECORDED, output=""):
        """Store a command without running it."""
        arguments = {"command": command}
        return self.call(ToolCall("Bash", None, arguments, output, None, Action.RUN, command, effects))

    def shell(self, command):
        """Really run a command, which leaves no edit in the record."""
        date = f"{self.project.clock // 1000 + 10} +0000"
        identity = {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in (("NAME", "Dev"), ("EMAIL", "dev@example.com"), ("DATE", date))
        }
        before = self.project.tree()
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=self.project.root,
            env=os.environ | identity,
            capture_output=True,
            check=True,
            text=True,
        )
        self.run(command, command_effects(command), ran.stdout)
        for name, data in self.project.tree().items():
            if before.get(name) != data and not name.startswith(".git/"):
                os.utime(self.project.root / name, (self.project.clock / 1000,) * 2)
        return self

    def reply(self, text="Done."):
        return self._store(self._message(MessageKind.TEXT, Text(text)))

    def subagent(self):
        """A subagent of the present turn, with its own turn begun."""
        child = SessionBuilder(self.project, self.agent, parent=self.id, relation=Relation.SUBAGENT)
        return child.turn(started_by=self._turn)

    def plan(self, *turns, **options):
        """`options` are `paths`, `hunks`, `workspace` and the fields of `Decisions`."""
        return self.project.plan(self.id, *turns, **options)

    def revert(self, *turns, **options):
        return self.project.apply(self.plan(*turns, **options))

    def marks(self):
        """How much of each turn is reverted."""
        with self.project.archive.reading():
            session = sessions.resolve(self.id)
            by_turn = turn_summaries.by_turn(session)
            return [by_turn[turn.id].reverted.value for turn in messages.turns(session)]

    @property
    def _turn(self):
        return f"turn-{self.turns}"

    def _message(self, kind, part, role="assistant", child=None):
        key = f"message-{next(_names)}"
        return MessageRecord(self.id, key, self._turn, role, kind, [part], self.project.tick(), child)

    def _store(self, *records):
        batch = Batch()
        for record in records:
            batch.add(record)
        with self.project.archive.writing():
            source = sources.save(self.project.archive.path.with_name(self.id), self.agent, 1, None, None)
            mirror.write(self.agent, self.id, pack_batch(batch), source)
        return self
