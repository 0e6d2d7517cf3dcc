"""Real agents' transcripts, through the real readers, against the files as they truly were."""

import json
import shutil

import pytest

from tests.revert.builders import FIXTURES, outcomes, tree

RECORDINGS = sorted(
    path.parent for path in FIXTURES.glob("*/truth.json") if (path.parent / "states").is_dir()
)


def states(recording, turn):
    by_hand = recording / "states-before" / str(turn)
    return by_hand if by_hand.exists() else recording / f"states/{turn - 1}", recording / f"states/{turn}"


def recoverable(recording, changes):
    """The paths whose earlier bytes the agent's files hold."""
    able, unable = set(), set()
    for change in changes:
        known = any(change.get(key) for key in ("recoverable", "reversible", "recoverable_with_disk"))
        if change["via"] != "user":
            has_all = recording.name.endswith("shell-diffs") or (known and change["via"] != "shell")
            (able if has_all else unable).update({change["path"], change.get("from", change["path"])})
    return able - unable


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_every_turn_goes_back_to_its_true_state_or_says_why_not(project, recording, tmp_path):
    truth = json.loads((recording / "truth.json").read_bytes())
    home = shutil.copytree(recording / "home", tmp_path / "agent")
    project.load(home)
    shutil.rmtree(home)
    for number, turn in enumerate(truth["turns"], start=1):
        earlier, later = states(recording, number)
        project.reset_to(later)
        before, after, start = tree(earlier), tree(later), project.snapshot()
        required = recoverable(recording, turn["changed"])
        plan = project.plan(truth["session_id"], number, workspace=project.root)
        if skipped := frozenset(name for file in plan.blocked for name in file.recorded_as):
            plan = project.plan(truth["session_id"], number, workspace=project.root, skipped=skipped)
        operation, result = project.apply(plan), project.tree()
        wrong = {path for path in before.keys() | result.keys() if before.get(path) != result.get(path)}
        assert not wrong & required, number
        assert all(before.get(path) != after.get(path) for path in wrong), number
        assert plan.warnings or not wrong, number
        if operation:
            project.undo()
        assert project.snapshot() == start


class Claude:
    """A small Claude Code transcript of one turn."""

    def __init__(self, project, folder):
        self.project, self.folder, self.lines = project, folder, []
        self.file = str(project.root / "a.txt")
        self.snapshot("r0", {}, late=False)
        self.add("user", "Edit it")

    def add(self, role, content, **fields):
        number = sum('"uuid"' in line for line in self.lines)
        record = {"type": role, "uuid": f"r{number}", "parentUuid": f"r{number - 1}" if number else None}
        record |= {"sessionId": "claude", "cwd": str(self.project.root), "timestamp": "2026-01-01T00:00:00Z"}
        self.lines.append(json.dumps(record | {"message": {"role": role, "content": content}} | fields))

    def call(self, name, details, error=False):
        call = f"t{len(self.lines)}"
        self.add(
            "assistant", [{"type": "tool_use", "id": call, "name": name, "input": {"file_path": self.file}}]
        )
        if details is not None:
            block = {"type": "tool_result", "tool_use_id": call, "content": "", "is_error": error}
            self.add("user", [block], toolUseResult=details)

    def write(self, shown=True):
        self.project.write("a.txt", b"new\n")
        details = {"type": "update", "filePath": self.file, "content": "new\n", "originalFile": None}
        hunk = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-old", "+new"]}
        self.call("Write", details | {"structuredPatch": [hunk] if shown else []})

    def backup(self, version, data, late):
        name = f"0123456789abcdef@v{version}"
        if data is not None:
            self.project.write(self.folder / "file-history/claude" / name, data)
        files = {"a.txt": {"backupFileName": name, "version": version}}
        self.snapshot("r0" if late else "next", files, late)

    def snapshot(self, message, files, late):
        record = {"type": "file-history-snapshot", "messageId": message, "isSnapshotUpdate": late}
        self.lines.append(
            json.dumps(record | {"snapshot": {"messageId": message, "trackedFileBackups": files}})
        )

    def plan(self):
        self.project.write(self.folder / "projects/-app/claude.jsonl", "\n".join([*self.lines, ""]).encode())
        self.project.load(self.folder / "projects")
        return self.project.plan("claude", 1)


@pytest.fixture
def claude(project, tmp_path):
    return Claude(project, tmp_path / "agent")


def test_an_overwrite_with_no_original_and_a_missing_backup_is_unknown(claude):
    claude.backup(1, None, late=True)
    claude.write(shown=False)
    assert outcomes(claude.plan()) == {"a.txt": "unknown"}


def test_a_backup_that_arrives_late_is_the_baseline_and_the_next_snapshot_is_not(claude):
    claude.backup(1, b"old\r\n", late=True)
    claude.write()
    claude.backup(2, b"new\n", late=False)
    claude.add("user", "Thanks", uuid="next")
    assert claude.plan().files[0].then.data == b"old\r\n"  # only the backup has the CR


def test_a_backup_that_does_not_fit_the_edit_is_not_written(claude):
    claude.backup(1, b"something else\n", late=True)
    claude.write()
    assert claude.plan().files[0].then.data == b"old\n"


def test_attempts_are_not_reverted(claude, project):
    project.write("a.txt", b"mine\n")
    claude.call("Edit", "String to replace not found", error=True)
    claude.call("Write", "The user doesn't want to proceed with this tool use.", error=True)
    claude.call("Write", None)
    plan = claude.plan()
    assert plan.files == []
    assert plan.warnings == ["The outcome of 1 edit was never recorded. Any such change remains."]


def test_an_unreadable_line_is_warned_of(claude):
    claude.lines.append('{"type": "assistant", "mess')
    claude.add("assistant", [{"type": "text", "text": "Done."}])
    assert claude.plan().warnings == ["1 line of the transcript could not be read, and may hold edits."]
