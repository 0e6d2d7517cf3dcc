"""Writes transcripts line by line, as Claude Code and Codex do."""

import json
import uuid
from datetime import UTC, datetime, timedelta


class Log:
    def __init__(self, path, start):
        self.path, self.clock = path, start or datetime.now(UTC) - timedelta(hours=1)
        path.parent.mkdir(parents=True, exist_ok=True)

    def line(self, **fields):
        self.clock += timedelta(seconds=1)
        with self.path.open("a") as file:
            file.write(json.dumps({"timestamp": self.clock.isoformat(), **fields}) + "\n")


class ClaudeLog(Log):
    """`write` also changes the project's file."""

    def __init__(self, home, project="/work/shop", start=None, **everywhere):
        self.id, self.project, self.last = str(uuid.uuid4()), project, None
        self.everywhere = {"sessionId": self.id, "cwd": str(project), "version": "2.1.100"} | everywhere
        super().__init__(home / f".claude/projects/shop/{self.id}.jsonl", start)

    def record(self, role, content, message=None, **more):
        parent, self.last = self.last, str(uuid.uuid4())
        body = {"role": role, "content": content} | (message or {})
        self.line(type=role, uuid=self.last, parentUuid=parent, message=body, **self.everywhere | more)

    def prompt(self, text):
        self.record("user", text)

    def reply(self, content="Done.", model="claude-sonnet-4-5", stop="end_turn", **usage):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else [content]
        counts = {"input_tokens": 10, "output_tokens": 5} | usage
        self.record(
            "assistant",
            blocks,
            {"id": uuid.uuid4().hex, "model": model, "usage": counts, "stop_reason": stop},
        )

    def call(self, name, **arguments):
        key = uuid.uuid4().hex
        self.reply({"type": "tool_use", "id": key, "name": name, "input": arguments}, stop="tool_use")
        return key

    def result(self, key, text="", failed=False, **details):
        block = {"type": "tool_result", "tool_use_id": key, "content": text, "is_error": failed}
        self.record("user", [block], toolUseResult=details)

    def run(self, command, output="", failed=False):
        self.result(self.call("Bash", command=command), "Exit code 1\n" * failed + output, failed)

    def write(self, name, text):
        file = self.project / name
        before = file.read_text() if file.exists() else None
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        details = {"filePath": str(file), "content": text, "originalFile": before, "structuredPatch": []}
        key = self.call("Write", file_path=str(file), content=text)
        self.result(key, "Written", type="create" if before is None else "update", **details)


class CodexLog(Log):
    def __init__(self, home, start=None, thread=None, further="", **header):
        self.id, self.lines = (
            thread or str(uuid.uuid4()),
            (header.get("history_base") or {}).get("end_ordinal_exclusive", 0),
        )
        super().__init__(
            home / f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{self.id}{further}.jsonl", start
        )
        self.add("session_meta", **{"id": self.id, "cwd": "/work/shop", "cli_version": "0.120.0"} | header)

    def add(self, wrapper, **payload):
        self.line(type=wrapper, ordinal=self.lines, payload=payload)
        self.lines += 1

    def event(self, kind, **fields):
        self.add("event_msg", type=kind, **fields)

    def turn(self, prompt, reply="Done."):
        self.event("task_started", turn_id=str(uuid.uuid4()))
        self.event("user_message", message=prompt)
        self.event("agent_message", message=reply)
        self.event("task_complete")

    def count(self, total, last):
        self.event(
            "token_count",
            info={"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}},
        )
