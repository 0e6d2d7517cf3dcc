"""Gemini CLI, whose hooks name no call, and Codex, whose hooks name calls otherwise than the archive does."""

import json
import time
from datetime import UTC, datetime

import pytest

from session_browser.domain.changes import Doubt, Fidelity
from session_browser.recorder import install
from session_browser.recorder.agents import AGENTS
from session_browser.recorder.spool import Spool
from tests.cli.running import CommandLine
from tests.recorder.acting import call_hook, stored

SESSION = "01a2acae-dd94-7502-983a-7fe24e2e261e"


def now():
    time.sleep(0.002)  # real steps never share a timestamp
    return datetime.now(UTC).isoformat()


class Actor:
    def __init__(self, project, folder):
        self.project, self.file, self.root = project, folder / "log.jsonl", str(project.root)

    def log(self, record):
        with self.file.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def report(self, name, **fields):
        now()
        payload = {"session_id": SESSION, "cwd": self.root, "hook_event_name": name, **fields}
        if event := AGENTS[self.name].event(payload):
            Spool(self.project.archive.path).record(self.name, event)

    def change(self, files):
        for path, data in files.items():
            self.project.remove(path) if data is None else self.project.write(path, data)

    def edits(self):
        assert self.project.load(self.file).problems == []
        found = stored(self.project, SESSION)
        assert all(c.fidelity is Fidelity.EXACT and Doubt.UNEXPLAINED not in c.doubts for *_, c in found)
        return [(turn, call, change.path) for turn, call, change in found]

    def watched(self, turn):
        return "not recorded" not in " ".join(self.plan(turn).warnings)

    def plan(self, turn):
        self.project.load(self.file)
        return self.project.plan(SESSION, turn, workspace=self.project.root)


class Gemini(Actor):
    name = "gemini-cli"

    def prompt(self, key):
        self.report("BeforeAgent", prompt="Go on")
        self.log({"sessionId": SESSION, "projectHash": "", "kind": "main"})
        self.log({"id": key, "timestamp": now(), "type": "user", "content": [{"text": "Go on"}]})

    def respond(self, key, *calls):
        """A call is its tool, its arguments, and the files it changes or else how far it got."""
        message = {"id": key, "timestamp": now(), "type": "gemini", "content": "", "toolCalls": []}
        for tool, arguments, files in calls:
            about = {"tool_name": tool, "tool_input": arguments}
            if files != "invalid":
                self.report("BeforeTool", **about)
            if ran := isinstance(files, dict):
                self.change(files)
                self.report("AfterTool", **about, tool_response={"llmContent": "ok"})
            message["toolCalls"].append(
                {"name": tool, "args": arguments, "status": "success" if ran else "error"}
            )
        self.log(message)


class Codex(Actor):
    name = "codex"

    def item(self, kind, **payload):
        self.log({"timestamp": now(), "type": kind, "payload": payload})

    def prompt(self):
        self.item("session_meta", id=SESSION, cwd=self.root, cli_version="0.177.0", originator="codex")
        self.report("UserPromptSubmit", prompt="Go on", turn_id="t")
        self.item("event_msg", type="user_message", message="Go on")

    def call(self, key, tool, text, files, ends=True, inner=None):
        about = {"tool_name": tool, "tool_input": {"command": text}, "tool_use_id": key, "turn_id": "t"}
        name, given = ("exec_command", {"cmd": text}) if tool == "Bash" else (tool, {"input": text})
        self.item("response_item", type="function_call", call_id=key, name=name, arguments=json.dumps(given))
        self.report("PreToolUse", **about)
        if inner:
            about |= {"tool_name": "apply_patch", "tool_use_id": inner}
            self.report("PreToolUse", **about)
        self.change(files)
        if ends:
            self.report("PostToolUse", **about)
        output = "Success. Updated the following files:"
        self.item("response_item", type="function_call_output", call_id=key, output=output)


@pytest.fixture
def gemini(project, tmp_path):
    (tmp_path / "store/chats").mkdir(parents=True)
    (tmp_path / "store/.project_root").write_text(str(project.root))
    project.write("a.txt", b"one\r\ntwo\n")
    return Gemini(project, tmp_path / "store/chats")


@pytest.fixture
def codex(project, tmp_path):
    project.write("a.txt", b"one\r\n")
    return Codex(project, tmp_path)


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "archive.db", capsys)


def shell(files, **more):
    return "run_shell_command", {"command": "./script.sh", **more}, files


def replace(files):
    return "replace", {"file_path": "a.txt", "old_string": "one", "new_string": "1"}, files


def test_like_calls_are_told_apart_by_response_and_order(gemini, project):
    start = project.tree()
    gemini.prompt("p1")
    gemini.respond("r1", replace({"a.txt": b"1\r\ntwo\r\n"}), shell({"b": b"b"}), shell({"c": b"c"}))
    gemini.report("AfterAgent")
    gemini.prompt("p2")
    gemini.respond("r2", shell({"b": None}))
    gemini.report("AfterAgent")

    assert gemini.edits() == [(1, "r1:0", "a.txt"), (1, "r1:1", "b"), (1, "r1:2", "c"), (2, "r2:0", "b")]
    for turn in (2, 1):
        assert gemini.watched(turn)
        project.apply(gemini.plan(turn))
    assert project.tree() == start


@pytest.mark.parametrize("fate", ["invalid", "refused"])
def test_a_call_that_never_ran_gets_no_change(gemini, fate):
    gemini.prompt("p1")
    gemini.respond("r1", replace(fate), replace({"a.txt": b"1\n"}))
    gemini.report("AfterAgent")
    assert gemini.edits() == [(1, "r1:1", "a.txt")]


def test_a_command_in_the_background_stays_unrecorded(gemini):
    gemini.prompt("p1")
    gemini.respond("r1", shell({"b": b"b"}, is_background=True))
    gemini.report("AfterAgent")
    assert not gemini.watched(1)


def test_a_patch_and_a_command_become_exact_edits(codex, project):
    start = project.tree()
    codex.prompt()
    patch = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: b.txt\n@@\n-one\n+1\n*** End Patch"
    codex.call("patch", "apply_patch", patch, {"a.txt": None, "b.txt": b"1\n"})
    codex.call("command", "Bash", "./script.sh", {"c": b"c"})
    codex.report("Stop", turn_id="t")

    assert [path for *_, path in codex.edits()] == ["a.txt", "b.txt", "c"]
    assert codex.watched(1)
    project.apply(codex.plan(1))
    assert project.tree() == start


def test_a_patch_that_came_as_a_command_is_one_edit(codex):
    codex.prompt()
    command = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: c\n+c\n*** End Patch\nEOF"
    codex.call("outer", "Bash", command, {"c": b"c\n"}, inner="inner")
    codex.report("Stop", turn_id="t")
    assert [path for *_, path in codex.edits()] == ["c"]


def test_a_command_that_was_not_seen_to_end_stays_unrecorded(codex):
    codex.prompt()
    codex.call("command", "Bash", "make watch", {"c": b"c"}, ends=False)
    codex.report("Stop", turn_id="t")
    assert [path for *_, path in codex.edits()] == ["c"]
    assert not codex.watched(1)


@pytest.mark.parametrize(("agent", "name"), [("gemini-cli", "BeforeTool"), ("codex", "PreToolUse")])
def test_the_hook_records_in_silence_whatever_the_arguments(agent, name, project):
    payload = {"session_id": "one", "cwd": str(project.root), "hook_event_name": name, "tool_input": [7]}
    call_hook(project.archive.path, payload, agent)
    (log,) = Spool(project.archive.path).logs()
    assert (log.agent, [event.complete for event in log.events()]) == (agent, [True])


def test_gemini_keeps_its_options_among_its_hooks(cli, home):
    (settings := home / ".gemini/settings.json").parent.mkdir()
    original = json.dumps({"hooks": {"enabled": False, "disabled": ["theirs"]}}, indent=2)
    settings.write_text(original)
    status = cli.json("hook", "install", "gemini-cli")
    assert (status["current"], status["disabled"]) == (True, True)
    assert json.loads(settings.read_bytes())["hooks"]["AfterTool"][0]["hooks"][0]["timeout"] == 20_000
    cli("hook", "uninstall", "gemini-cli")
    assert settings.read_text() == original


def test_codex_gets_a_file_of_its_own_and_is_left_to_trust_it(home, tmp_path):
    place = (tmp_path / "archive.db", home, {"CODEX_HOME": str(tmp_path / "codex")})
    assert install.install("codex", *place)
    assert [path.name for path in (tmp_path / "codex").iterdir()] == ["hooks.json"]
    status = install.status("codex", *place)
    assert (status.current, status.disabled, "/hooks" in status.advice) == (True, False, True)
    (tmp_path / "codex/config.toml").write_text("[features]\nhooks = false\n")
    assert install.status("codex", *place).disabled


def test_on_windows_gemini_gets_a_command_for_powershell(tmp_path):
    command = install.command("gemini-cli", tmp_path / "it's.db", "win32")
    assert " session_browser hook event gemini-cli --db '" in command
    assert command.endswith("it''s.db' 2> $null } catch {}; exit 0")


def test_each_agent_s_payloads_are_understood():
    def seen(agent, **payload):
        event = AGENTS[agent].event({"session_id": "s"} | payload)
        return event and (event.kind, event.session, event.cwd, event.prompt or event.call, event.subagent)

    prompt, call = {"hook_event_name": "UserPromptSubmit", "cwd": "/p"}, {"hook_event_name": "PreToolUse"}
    assert seen("qwen-code", **prompt, prompt="Results") is None
    assert seen("qwen-code", **prompt, submitted_prompt="Go") == ("prompt", "s", "/p", "Go", False)
    assert seen("qwen-code", **call, tool_use_id="own", tool_call_id="c") == ("before", "s", "", "c", False)
    assert seen("kimi", **prompt, prompt=[{"text": "Go"}]) == ("prompt", "s", "/p", "Go", False)
    assert seen("copilot-cli", **call, agent_id="s", parent_agent_id="p") == ("before", "p", "", None, True)
    assert seen("openhands", event_type="Stop", working_dir="/p") == ("stop", "s", "/p", None, False)
    own = {"hook_event_name": "stop", "conversation_id": "c", "workspace_roots": ["/p"]}
    assert seen("cursor", **own) == ("stop", "c", "/p", None, False)
