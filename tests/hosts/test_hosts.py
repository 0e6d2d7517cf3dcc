import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from session_browser import settings
from session_browser.domain.errors import Invalid
from session_browser.hosts import mirror, places, wsl
from session_browser.hosts.host import Host
from session_browser.ingest.discovery import discover_own
from session_browser.ingest.importer import run_import
from session_browser.store.archive import Archive
from tests.cli.running import CommandLine

FIXTURES = Path(__file__).parents[1] / "fixtures"
URL, SESSION = "ssh://devbox", "11111111-2222-4333-8444-555555555555"


def say(home, *texts, session=SESSION, cwd="/srv/shop"):
    log = home / f".claude/projects/p/{session}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as file:
        for text in texts:
            message = {"role": "user", "content": text}
            record = {"type": "user", "uuid": text[:20], "sessionId": session, "cwd": cwd, "message": message}
            file.write(json.dumps(record | {"timestamp": "2026-01-01T00:00:00Z"}) + "\n")
    return log


def copies(cli):
    return {
        path.name: path.read_bytes() for path in Path(f"{cli.archive}.hosts").rglob("*") if path.is_file()
    }


def test_every_agent_gives_the_same_over_ssh_as_on_the_spot(devbox, cli, tmp_path, capsys):
    agents = (
        "claude-code codex gemini-cli copilot-cli opencode kilo pi qwen-code kimi goose openhands mistral"
    )
    for agent in agents.split():
        homes = sorted(FIXTURES.glob(f"{agent}-subagent/home")) or sorted(FIXTURES.glob(f"{agent}*/home"))
        shutil.copytree(homes[0], devbox.home, dirs_exist_ok=True)
    local = CommandLine(tmp_path / "local.db", capsys)
    local.json("import", "--home", devbox.home)
    assert cli.json("import", URL)["problems"] == []

    def diffs(each):
        return {s["id"]: each("diff", s["id"]).out for s in each.json("list", "--all")}

    assert diffs(cli) == diffs(local)
    assert len({s["agent"] for s in cli.json("list", "--machine", "devbox")}) == 12
    assert (cli.json("list", "--machine", ""), devbox.connections, settings.texts("hosts")) == ([], 1, [URL])


def test_only_what_is_new_is_sent_and_a_rewritten_log_is_noticed(devbox, cli):
    log = say(devbox.home, "First " + os.urandom(200_000).hex())
    cli.json("import", URL)
    say(devbox.home, "Second")
    assert (cli.json("import")["updated"], devbox.sent < 20_000) == (1, True)
    log.write_text(log.read_text().replace("Second", "Another prompt"))
    cli.json("import")
    assert (copies(cli)[log.name], devbox.connections) == (log.read_bytes(), 3)


@pytest.mark.parametrize("tool", ["sqlite3", "python3"])
def test_a_live_database_comes_whole_and_no_token_comes(devbox, cli, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    (programs := devbox.folder / "only").mkdir()
    for name in (tool, "sh", "mktemp", "rm", "ls", "cat", "stat", "find", "tail"):
        (programs / name).symlink_to(shutil.which(name, path=os.defpath) or shutil.which(name))
    devbox.answer_with(f"PATH={programs} exec sh")
    shutil.copytree(FIXTURES / "goose-subagent/home", devbox.home, dirs_exist_ok=True)
    for name in (".claude/.credentials.json", ".codex/auth.json", ".gemini/tmp/p/settings.json"):
        (devbox.home / name).parent.mkdir(parents=True)
        (devbox.home / name).write_text("hunter2")
    say(devbox.home, "Hello").with_name("link.jsonl").symlink_to(devbox.home / ".codex/auth.json")
    with closing(sqlite3.connect(next(devbox.home.rglob("sessions.db")))) as live:
        live.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE account AS SELECT 'hunter2';"
            "UPDATE sessions SET name = 'Only in the log'"
        )
        assert cli.json("import", URL)["problems"] == []
    assert b"Only in the log" in copies(cli)["sessions.db"]
    assert b"hunter2" not in b"".join(copies(cli).values())


def test_a_dropped_link_leaves_whole_files_and_the_next_refresh_goes_on(devbox, cli):
    logs = [say(devbox.home, os.urandom(100_000).hex(), session=SESSION[:-1] + n) for n in "1234"]
    devbox.drop_after = 300_000
    report = cli.json("import", URL)
    assert ([each["path"] for each in report["problems"]], 0 < report["added"] < 4) == ([URL], True)
    assert {data for name, data in copies(cli).items() if name not in ("lock", "state.json")} < {
        log.read_bytes() for log in logs
    }
    devbox.drop_after = None
    assert (cli.json("import")["problems"], len(cli.json("list"))) == ([], 4)


@pytest.mark.parametrize(("file", "cause"), [("key.pub", "a password cannot"), ("known", "does not know")])
def test_a_host_that_will_not_have_us_gives_one_line_and_stays_readable(devbox, cli, file, cause):
    say(devbox.home, "Hello")
    cli.json("import", URL)
    (devbox.folder / file).write_text("")
    result = cli("import")
    assert (result.err.count("\n"), cause in result.err, len(cli.json("list"))) == (1, True, 1)


def test_a_listing_cannot_lead_out_of_the_mirror(devbox, cli, tmp_path):
    names = [
        ".claude/projects/p/../../../../../../x.jsonl",
        f"{tmp_path}/x.jsonl",
        ".claude/projects/p/..\\x",
    ]
    (devbox.folder / "listing").write_text("".join(f"1|1|1|{name}\n" for name in names))
    (find := devbox.folder / "find").write_text(f"#!/bin/sh\ncat {devbox.folder}/listing")
    find.chmod(0o755)
    devbox.answer_with(f"PATH={devbox.folder}:$PATH exec sh")
    cli("import", URL)
    assert (list(copies(cli)), any(map(places.is_wanted, names))) == (["lock"], False)


@pytest.mark.parametrize("text", ["ssh://-oProxyCommand=x", "ssh://a;b", "ssh://me:secret@box", "ssh://$(x)"])
def test_an_address_that_ssh_could_misread_is_refused(text):
    with pytest.raises(Invalid):
        Host.parse(text)


def test_deleting_and_erasing_reach_the_copy_and_last(devbox, cli, tmp_path):
    other = SESSION[:-1] + "9"
    say(devbox.home, "Private matter")
    say(devbox.home, "The key is sesame-1234567", session=other)
    cli.json("import", URL)
    assert (
        cli("delete", next(s["id"] for s in cli.json("list") if "Private" in s["title"]), "--yes").code == 0
    )
    assert cli.process("erase", "--yes", input="sesame-1234567").code == 0
    for _ in range(2):
        assert sorted(copies(cli)) == ["lock", "state.json"]
        say(devbox.home, "More")
        say(devbox.home, "More", session=other)
        cli.json("import")
    assert [s["turns"] for s in cli.json("list")] == [2]
    assert cli.json("import", "--restore-deleted")["added"] == 1


def test_an_import_that_is_cut_off_leaves_erased_text_only_until_the_next(devbox, cli):
    say(devbox.home, "The key is sesame-1234567")
    cli.json("import", URL)
    assert cli.process("erase", "--yes", input="sesame-1234567").code == 0
    say(devbox.home, "More")
    os.utime(say(devbox.home, "Older", session=SESSION[:-1] + "9"), (1e9, 1e9))
    mirror.refresh(Host.parse(URL), cli.archive)
    seen = []
    with Archive(cli.archive) as archive:
        report = run_import(archive, discover_own(cli.archive), seen.append, lambda: len(seen) > 1)
    assert (report.cancelled, report.updated, report.added) == (True, 1, 0)
    assert cli.json("import", next(Path(f"{cli.archive}.hosts").rglob("*9.jsonl")))["added"] == 1
    cli.json("import")
    assert not any(b"sesame" in data for data in copies(cli).values())
    assert "unscrubbed" not in copies(cli)


def test_a_revert_does_not_act_on_a_folder_that_only_has_the_same_path(devbox, cli, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "a.txt").write_text("new\n")
    log = say(devbox.home, "Write it", cwd=str(folder))
    made = {"type": "create", "filePath": f"{folder}/a.txt", "content": "new\n", "originalFile": None}
    call = {"type": "tool_use", "id": "t", "name": "Write", "input": {"file_path": made["filePath"]}}
    parts = {"assistant": call, "user": {"type": "tool_result", "tool_use_id": "t", "content": "ok"}}
    with log.open("a") as file:
        for role, part in parts.items():
            record = {"type": role, "uuid": role, "sessionId": SESSION, "toolUseResult": made}
            file.write(json.dumps(record | {"message": {"role": role, "content": [part]}}) + "\n")
    cli.json("import", URL)
    revert = ("revert", cli.json("list")[0]["id"], "--turn", "1", "--yes")
    assert ("ran on devbox" in cli(*revert).err, (folder / "a.txt").exists()) == (True, True)
    assert (cli(*revert, "--workspace", folder).code, (folder / "a.txt").exists()) == (0, False)


@pytest.mark.skipif(os.name == "nt", reason="a script stands in for wsl.exe")
def test_wsl_homes_are_found_without_a_path(tmp_path, monkeypatch):
    (tmp_path / "wsl.exe").write_text("#!/bin/sh\nprintf 'Ubuntu\\r\\ndocker-desktop\\r\\n'")
    (tmp_path / "wsl.exe").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("Ubuntu/home/dev", "docker-desktop/root"):
        (tmp_path / name).mkdir(parents=True)
    assert wsl.homes(tmp_path) == [tmp_path / "Ubuntu/home/dev"]
