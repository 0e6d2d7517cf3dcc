import codecs
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from session_browser.recorder import install
from session_browser.recorder.agents import AGENTS
from session_browser.recorder.spool import Spool
from tests.cli.running import CommandLine

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")
THEIRS = {
    "model": "ünïcode",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "Notification": []},
    "permissions": {"allow": ["Bash(ls)"]},
}


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "it's a $folder" / "archive.db", capsys)


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


def run_installed(settings, project):
    command = json.loads(settings.read_bytes())["hooks"]["Stop"][-1]["hooks"][0]["command"]
    payload = json.dumps({"session_id": "one", "cwd": str(project.root), "hook_event_name": "Stop"}).encode()
    done = subprocess.run(["/bin/sh", "-c", command], input=payload, cwd=project.root, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_installing_twice_and_uninstalling_gives_the_file_back(cli, settings):
    original = (
        codecs.BOM_UTF8 + json.dumps(THEIRS, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode()
    )
    settings.write_bytes(original)
    assert not cli.json("hook", "status", "claude-code")["installed"]
    assert cli("hook", "install", "claude-code").out.startswith("Added")
    once = settings.read_bytes()
    assert json.loads(once)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert cli.json("hook", "install", "claude-code")["current"]
    assert settings.read_bytes() == once
    assert cli("hook", "uninstall", "claude-code").out.startswith("Removed")
    assert settings.read_bytes() == original
    assert not cli.archive.exists()


def test_uninstalling_what_is_not_there_makes_no_file(cli, home):
    assert cli("hook", "uninstall", "claude-code").code == 0
    assert list(home.iterdir()) == []


def test_a_hook_that_was_added_beside_ours_stays(cli, settings):
    cli("hook", "install", "claude-code")
    values = json.loads(settings.read_bytes())
    values["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]["Stop"][0]["hooks"]
    settings.write_text(json.dumps(values))
    cli("hook", "uninstall", "claude-code")
    assert json.loads(settings.read_bytes()) == {"hooks": {"Stop": THEIRS["hooks"]["Stop"]}}


def test_the_hook_of_another_archive_is_noticed_and_replaced(cli, settings, home, tmp_path):
    assert install.install("claude-code", tmp_path / "other.db", home, {})
    assert "another installation or archive" in cli("hook", "status", "claude-code").out
    cli("hook", "install", "claude-code")
    assert "other.db" not in settings.read_text()


@posix
def test_a_linked_file_stays_linked_and_keeps_its_mode(cli, settings, tmp_path):
    (target := tmp_path / "dotfiles.json").write_text("{}")
    target.chmod(0o640)
    settings.symlink_to(target)
    cli("hook", "install", "claude-code")
    assert settings.is_symlink()
    assert "hooks" in json.loads(target.read_bytes())
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize("text", [b"{oops", b"[]", b'{"hooks": []}', b'{"a": 1, "a": 2}', b"\xff"])
def test_malformed_settings_are_refused_untouched(cli, settings, text):
    settings.write_bytes(text)
    result = cli("hook", "install", "claude-code")
    assert (result.code, settings.read_bytes()) == (1, text)
    assert "not changed" in result.err


def test_a_write_that_fails_leaves_the_file_and_nothing_else(cli, settings, monkeypatch):
    settings.write_text("{}")
    monkeypatch.setattr(os, "fsync", lambda _: os.stat(settings / "missing"))
    assert cli("hook", "install", "claude-code").code == 1
    assert [path.read_text() for path in settings.parent.iterdir()] == ["{}"]


def test_the_agents_own_setting_of_its_folder_is_honoured(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))
    assert cli.json("hook", "install", "claude-code")["settings"] == str(tmp_path / "config/settings.json")


def test_hooks_that_are_switched_off_and_unknown_agents_are_pointed_out(cli, settings):
    settings.write_text('{"disableAllHooks": true}')
    assert "runs no hooks" in cli("hook", "install", "claude-code").err
    assert "claude-code" in cli("hook", "install", "nobody").err


@posix
def test_the_installed_command_records_and_imports_nothing_of_the_project(
    cli, settings, project, monkeypatch
):
    project.write("json.py", b"raise SystemExit")
    cli("hook", "install", "claude-code")
    monkeypatch.setenv("PYTHONPATH", str(project.root))
    monkeypatch.setenv("PATH", "")
    run_installed(settings, project)
    assert Spool(cli.archive).logs()[0].events()[0].tree


@posix
def test_a_removed_installation_does_not_block_the_agent(cli, settings, project, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed/python"))
    cli("hook", "install", "claude-code")
    run_installed(settings, project)


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_s_hook_comes_once_and_goes_again(agent, tmp_path):
    arguments = (agent, tmp_path / "archive.db", tmp_path, {})
    assert (install.install(*arguments), install.install(*arguments)) == (True, False)
    assert install.status(*arguments).current
    assert install.install(agent, tmp_path / "other.db", tmp_path, {})
    assert "archive.db" not in Path(install.status(*arguments).settings).read_text()
    assert (install.uninstall(agent, tmp_path, {}), install.status(*arguments).installed) == (True, False)


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("kimi", '# Mine\nmodel = "k"\n\n[[hooks]]\n# Why\nevent = "Stop"\ncommand = "bell"\n'),
        ("openhands", json.dumps({"pre_tool_use": [{"hooks": [{"command": "bell"}]}]}, indent=2)),
        ("cursor", json.dumps({"version": 1, "hooks": {"stop": [{"command": "bell"}]}}, indent=2)),
    ],
)
def test_a_person_s_own_hooks_stay_in_every_layout(agent, text, tmp_path):
    path = Path(AGENTS[agent].settings_file(str(tmp_path), {}))
    path.parent.mkdir()
    path.write_text(text)
    install.install(agent, tmp_path / "archive.db", tmp_path, {})
    assert ("bell" in path.read_text(), agent == "openhands" and "PreToolUse" in path.read_text()) == (
        True,
        False,
    )
    install.uninstall(agent, tmp_path, {})
    assert path.read_text().strip() == text.strip()
