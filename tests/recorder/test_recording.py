"""A real session's hook payloads, replayed against its true files."""

import json
import re
import shutil

import pytest

from session_browser.domain.changes import Fidelity
from tests.recorder.acting import call_hook, record, stored
from tests.revert.builders import FIXTURES, tree

RECORDING = FIXTURES / "claude-code-shell"
TRUTH = json.loads((RECORDING / "truth.json").read_bytes())
SESSION = TRUTH["session_id"]


def state(turn, start=False):
    by_hand = RECORDING / f"states-before/{turn}"
    return tree(by_hand if start and by_hand.exists() else RECORDING / f"states/{turn - start}")


def become(project, files):
    present = project.tree()
    for path in present.keys() - files.keys():
        project.remove(path)
    for path, data in files.items() - present.items():
        project.write(path, data)


def carry_out(project, arguments, turn):
    """What the call did, without needing a shell."""
    files, command = project.tree(), arguments.get("command", "")
    if "old_string" in arguments:
        path = arguments["file_path"].removeprefix(f"{project.root.as_posix()}/")
        files[path] = files[path].replace(arguments["old_string"].encode(), arguments["new_string"].encode())
    elif sed := re.fullmatch(r"sed -i 's/\^?(.*)/(.*)/' (.*)", command):
        files |= {path: files[path].replace(sed[1].encode(), sed[2].encode()) for path in sed[3].split()}
    elif command:
        files = {path: data for path, data in state(turn).items() if path != ".gitignore" or path in command}
    become(project, files)


def replay(project, send, calls):
    text = (
        (RECORDING / "hook-payloads.jsonl").read_text().replace(TRUTH["workspace"], project.root.as_posix())
    )
    turn = 0
    for payload in map(json.loads, text.splitlines()):
        name = payload["hook_event_name"]
        if name == "UserPromptSubmit":
            become(project, state(turn := turn + 1, start=True))
        elif name == "PostToolUse":
            carry_out(project, payload["tool_input"], turn)
        elif name == "Stop":
            assert project.tree() == state(turn)
        if calls or "ToolUse" not in name:
            send(project.archive.path, payload)


@pytest.mark.parametrize(
    ("send", "calls", "moved"), [(call_hook, True, False), (record, False, False), (record, True, True)]
)
def test_every_turn_reverts_exactly_and_hand_edits_survive(project, tmp_path, send, calls, moved):
    replay(project, send, calls)
    home = shutil.copytree(RECORDING / "home", tmp_path / "agent")
    for transcript in () if moved else home.rglob("*.jsonl"):
        here = project.root.as_posix().encode()
        transcript.write_bytes(transcript.read_bytes().replace(TRUTH["workspace"].encode(), here))
    assert project.load(home).problems == []

    found = stored(project, SESSION)
    assert {(change.fidelity, change.doubts) for _, _, change in found} == {(Fidelity.EXACT, ())}
    assert sorted((turn, change.path, change.kind) for turn, _, change in found) == sorted(
        (number, change["path"], change["kind"])
        for number, turn in enumerate(TRUTH["turns"], start=1)
        for change in turn["changed"]
        if change["via"] != "user"
    )
    project.apply(project.plan(SESSION, 2, 4, workspace=project.root))
    kept = ("README.md", "pinger/config.py", "pinger/check.py")
    assert project.tree() == state(1) | {path: state(4, start=True)[path] for path in kept}
    project.undo()
    for turn in range(1, 5):
        become(project, state(turn))
        plan = project.plan(SESSION, turn, workspace=project.root)
        project.apply(plan)
        assert project.tree() == state(turn, start=True)
        assert not any("were not recorded" in warning for warning in plan.warnings)
