"""Plays Claude Code: changes a real project, writes the transcript, and reports to the recorder."""

import itertools
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from session_browser.domain.changes import Doubt
from session_browser.recorder.agents import AGENTS
from session_browser.recorder.spool import Spool
from session_browser.store import edits, maintenance, sessions, sql
from tests.ingest.support import ROOT

HOOK = [sys.executable, "-m", "session_browser", "hook", "event"]
_ids = itertools.count(1)


def call_hook(archive, payload, *arguments, **options):
    """The real process, which has to be silent and succeed."""
    data = payload if isinstance(payload, bytes | None) else json.dumps(payload).encode()
    command = [*HOOK, *(arguments or ["claude-code"]), *(["--db", str(archive)] if archive else [])]
    done = subprocess.run(command, input=data, cwd=ROOT, capture_output=True, timeout=60, **options)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def record(archive, payload, limits=None):
    """What the process does, without its cost."""
    if event := AGENTS["claude-code"].event(payload):
        Spool(archive, limits).record("claude-code", event)


def stored(project, session):
    """Each edit's turn number, call and change, in order."""
    with project.archive.reading():
        assert maintenance.find_damage() == []
        found = edits.load(edits.of_turns(sessions.resolve(session)))
        assert sessions.resolve(session).edits == len(found)
        numbers = dict(sql.execute("SELECT id, number FROM turn"))
        return [(numbers[edit.info.turn_id], edit.info.call, edit.change) for edit in found]


class Agent:
    def __init__(self, project, folder, parent=None):
        self.project, self.folder, self.parent = project, folder, parent
        self.id = f"id-{next(_ids):06}"
        self.session = parent.id if parent else self.id
        self.transcript = folder / (f"agent-{self.id}.jsonl" if parent else f"{self.id}.jsonl")
        self.cwd, self.limits, self.turn = project.root, None, None
        self.calls_reported, self.with_ids = True, True
        folder.mkdir(exist_ok=True)

    def prompt(self, text="Go on", **more):
        self.turn = f"turn-{next(_ids)}"
        self.report("UserPromptSubmit", prompt=text)
        self.log("user", text, **more)

    def stop(self):
        self.log("assistant", [{"type": "text", "text": "Done."}])
        self.report("Stop")

    def begin(self, key, tool="Bash", **arguments):
        arguments = arguments or {"command": "./script.sh"}
        self.log("assistant", [{"type": "tool_use", "id": key, "name": tool, "input": arguments}])
        payload = {"tool_name": tool, "tool_input": arguments, "tool_use_id": key}
        if self.calls_reported:
            self.report("PreToolUse", **payload)
        return payload

    def end(self, payload, details=None, error=None, reported=True):
        if self.calls_reported and reported:
            self.report("PostToolUseFailure" if error else "PostToolUse", **payload, tool_response=details)
        block = {"tool_use_id": payload["tool_use_id"], "content": error or "ok", "is_error": bool(error)}
        self.log("user", [{"type": "tool_result", **block}], toolUseResult=details or {})

    @contextmanager
    def call(self, key, tool="Bash", details=None, error=None, **arguments):
        payload = self.begin(key, tool, **arguments)
        yield
        self.end(payload, details, error)

    def run(self, key, path, data, **options):
        with self.call(key, **options):
            self.project.remove(path) if data is None else self.project.write(path, data)

    def edit(self, key, path, old, new):
        self.end(*self.begin_edit(key, path, old, new))

    def begin_edit(self, key, path, old, new):
        full, before = str(self.project.root / path), self.project.read(path)
        payload = self.begin(key, "Edit", file_path=full)
        self.project.write(path, before.replace(old.encode(), new.encode(), 1))
        original = before.decode().replace("\r\n", "\n")
        return payload, {"filePath": full, "oldString": old, "newString": new, "originalFile": original}

    def create(self, key, path, text):
        full = str(self.project.root / path)
        with self.call(key, "Write", {"type": "create", "filePath": full, "content": text}, file_path=full):
            self.project.write(path, text.encode())

    def subagent(self):
        child = Agent(self.project, self.folder, self)
        child.calls_reported = self.calls_reported
        with self.call(f"launch-{child.id}", "Agent", {"agentId": child.id}, prompt="Help"):
            child.log("user", "Help")
        return child

    def report(self, name, **fields):
        payload = {"session_id": self.session, "cwd": str(self.cwd), "hook_event_name": name, **fields}
        payload |= {"agent_id": self.id} if self.parent else {"prompt_id": self.turn}
        if not self.with_ids:
            payload |= {"prompt_id": None, "tool_use_id": None}
        self._next_millisecond()
        record(self.project.archive.path, payload, self.limits)

    def log(self, role, content, **more):
        self._next_millisecond()
        entry = {
            "type": role,
            "uuid": f"record-{next(_ids)}",
            "sessionId": self.session,
            "cwd": str(self.cwd),
        }
        entry |= {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": role, "content": content}}
        entry |= {"isSidechain": True, "agentId": self.id} if self.parent else {}
        with self.transcript.open("a") as file:
            file.write(json.dumps(entry | more) + "\n")

    def load(self):
        report = self.project.load(self.folder)
        assert report.problems == []
        return report

    def reread(self):
        with self.project.archive.writing():
            sql.execute("UPDATE source SET version = 0")
        return self.load()

    def changes(self):
        self.load()
        return [change for _, _, change in stored(self.project, self.id)]

    def edits(self):
        """After an import: each edit's turn, call and path, with `?` for the call of an unexplained one."""
        self.load()
        return [
            (turn, "?" if Doubt.UNEXPLAINED in change.doubts else call, change.path)
            for turn, call, change in stored(self.project, self.id)
        ]

    def warnings(self, *turns):
        self.load()
        return " ".join(self.project.plan(self.id, *turns).warnings)

    def revert(self, *turns):
        self.load()
        return self.project.apply(self.project.plan(self.id, *turns))

    @staticmethod
    def _next_millisecond():
        """Real steps never share a timestamp."""
        now = time.time_ns() // 10**6
        while time.time_ns() // 10**6 == now:
            pass
