import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from session_browser.__main__ import main
from tests.cli.running import CommandLine
from tests.ingest.support import FIXTURES, ROOT, copy_home, turns, write

HOSTILE = "a\x1b]0;title\x07b\x1b[2Jc\x1bPq\x9b31m\r\x08\u202ed"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "data" / "archive.db", capsys)


@pytest.fixture
def log(cli, tmp_path):
    path = write(tmp_path / "logs" / "one.jsonl", turns(1, 2))
    cli.json("import", path)
    return path


def test_import_looks_in_the_home_and_where_the_environment_says(cli, home, tmp_path, monkeypatch):
    write(home / ".claude/projects/shop/one.jsonl", turns(1))
    monkeypatch.setenv("CODEX_HOME", str(copy_home("codex-basic", tmp_path) / ".codex"))

    assert cli.json("import", "--home", home) == {
        "added": 1,
        "updated": 0,
        "unchanged": 0,
        "deleted": 0,
        "problems": [],
    }
    assert cli("import") == (0, "1 session added, 0 updated, 1 unchanged.\n", "")


def test_import_says_where_it_looked_in_vain(cli, home):
    result = cli("import")
    assert result.code == 0
    assert str(home / ".claude" / "projects") in result.out


def test_import_fails_only_if_nothing_named_could_be_read(cli, log, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    reasons = {
        tmp_path / "missing": "cannot be read",
        write(tmp_path / "notes.txt", b"hello"): "is not a session file",
        write(tmp_path / "empty.jsonl", b""): "is empty",
        folder: "holds no session files",
    }
    for path, reason in reasons.items():
        result = cli("import", path)
        assert (result.code, f"{path}: {reason}" in result.err) == (1, True)
    assert len(cli.json("import", log, *reasons)["problems"]) == 4


def test_a_bad_line_is_named_and_the_rest_imports(cli, tmp_path):
    log = write(tmp_path / "one.jsonl", turns(1) + b"{oops\n" + turns(2))
    (problem,) = cli.json("import", log)["problems"]
    assert (problem["path"], problem["line"], "not valid JSON" in problem["message"]) == (str(log), 5, True)
    assert cli.json("list")[0]["turns"] == 2
    assert f"{log}:5: " in cli("doctor").out


def test_an_empty_argument_does_not_import_the_home(cli, home):
    write(home / ".claude/projects/shop/one.jsonl", turns(1))
    assert cli("import", "--home", "").code == cli("import", "").code == 1
    assert cli.json("list") == []


def test_a_name_may_start_with_a_tilde(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.json("import", write(tmp_path / "~no-such-user.jsonl", turns(1)).name)["added"] == 1
    assert cli("export", "one", "--format", "md", "-o", "~no-such-user.md").code == 0


def test_the_option_beats_the_variable_which_beats_the_data_folder(tmp_path, home, monkeypatch):
    main(["list"])
    assert len(list(home.rglob("archive.db"))) == 1
    monkeypatch.setenv("SESSION_BROWSER_DB", str(tmp_path / "variable.db"))
    main(["list", "--db", str(tmp_path / "option.db")])
    assert os.listdir(tmp_path) == ["option.db"]
    main(["list"])
    assert (tmp_path / "variable.db").exists()


def test_list_is_newest_first_and_can_be_narrowed(cli, log):
    cli.json("import", FIXTURES / "codex-subagent" / "home")
    listed = cli.json("list")
    times = [session["updated_at"] for session in listed]
    assert (len(times), times) == (3, sorted(times, reverse=True))
    expected = {"agent": "claude-code", "source_id": "one", "title": "Prompt 1", "workspace": "/work/shop"}
    expected |= {"parent_id": None, "turns": 2, "messages": 6, "edits": 2}
    assert expected.items() <= listed[-1].items()

    assert len(cli.json("list", "--all")) == 4
    assert cli.json("list", "--limit", 1) == listed[:1]
    assert cli.json("list", "--agent", "codex") == listed[:2]
    assert cli.json("list", "--workspace", "/work/shop/") == listed[2:]
    assert "No session matches" in cli("list", "--agent", "nobody\udcff").err
    assert re.search(rf"{listed[-1]['id'][:8]} .* Claude Code +shop +2 +\+2 -0 +Prompt 1", cli("list").out)


def test_show_gives_turns_messages_and_edits_and_invents_no_usage(cli, log):
    shown = cli.json("show", "on")
    assert shown == cli.json("show", shown["id"])
    names = ("input", "output", "cache_read", "cache_write")
    assert shown["usage"] == {f"{name}_tokens": None for name in names}
    second = shown["turns"][1]
    assert (second["number"], second["prompt"], second["reverted"]) == (2, "Prompt 2", False)
    assert second["messages"][-1] == {"role": "assistant", "kind": "text", "text": "Done."}
    edit = {"path": "file2.txt", "kind": "create", "original_path": None, "added": 1, "removed": 0}
    assert second["edits"] == [edit | {"fidelity": "exact"}]


def test_show_marks_what_the_source_has_lost(cli, log):
    cli("import", write(log, turns(1)))
    log.unlink()
    cli("import")
    shown, text = cli.json("show", "one"), cli("show", "one").out
    assert (shown["source_missing"], [turn["vanished"] for turn in shown["turns"]]) == (True, [False, True])
    assert "its source file is gone" in text
    assert "Turn 2 (no longer in its source)" in text


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("show nobody --json", 1),
        ("diff one --turn 3", 1),
        ("diff one --turn 0", 2),
        ("export one --format pdf", 2),
        ("list --limit many", 2),
        ("dance", 2),
    ],
)
def test_a_mistake_gives_its_exit_code_and_no_result(cli, log, arguments, code):
    result = cli(*arguments.split())
    assert (result.code, result.out, "error: " in result.err) == (code, "", True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("name", ["claude-code-bytes", "codex-basic"])
def test_git_applies_the_diff_of_each_turn_and_of_the_session(name, tmp_path, capfdbinary):
    cli, states = CommandLine(tmp_path / "archive.db", capfdbinary), FIXTURES / name / "states"
    cli.json("import", "--home", FIXTURES / name / "home")
    (session,) = cli.json("list")
    last = session["turns"]

    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    for before, after in [*((number - 1, number) for number in range(1, last + 1)), (0, last)]:
        project = shutil.copytree(states / str(before), tmp_path / f"{before}-{after}")
        patch = cli("diff", session["id"], *(["--turn", after] if after == before + 1 else [])).out
        if patch:
            subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=project, check=True)
        assert files(project) == files(states / str(after))


def test_diff_can_keep_to_one_path(cli, log):
    patch = cli("diff", "one", "--path", "file2.txt").out
    assert ("file1.txt" in patch, "file2.txt" in patch) == (False, True)


@pytest.mark.parametrize("kind", ["md", "html", "json", "patch", "atif"])
def test_an_export_is_the_same_in_a_file_and_on_standard_output(cli, log, tmp_path, kind):
    assert cli("export", "one", "--format", kind, "-o", tmp_path / "out", "--no-redact") == (0, "", "")
    printed = cli("export", "one", "--format", kind)
    assert printed.out == (tmp_path / "out").read_text(encoding="utf-8")
    assert ("file2.txt" in printed.out, "can miss things" in printed.err) == (True, kind != "patch")


def test_a_json_export_imports_as_the_same_session(cli, log, tmp_path, capsys):
    cli("export", "one", "--format", "json", "-o", tmp_path / "out", "--no-redact")
    other = CommandLine(tmp_path / "other.db", capsys)
    other.json("import", tmp_path / "out")
    assert other.json("show", "one") == cli.json("show", "one")


def test_doctor_says_what_is_where(cli, home):
    write(home / ".claude/projects/shop/one.jsonl", turns(1))
    cli("import")
    report = cli.json("doctor")
    assert report["archive"] == {"path": str(cli.archive), "sessions": 1, "faults": []}
    found = {place["folder"]: place["files"] for place in report["places"] if place["exists"]}
    assert found == {str(home / ".claude" / "projects"): 1}
    assert "1 session; integrity check passed" in cli("doctor").out


def test_no_command_imports_qt(cli, log):
    commands = [f"export one --format {kind}" for kind in ("md", "html", "json", "patch")]
    commands += ["import", "list", "show one", "diff one", "doctor", "history"]
    commands += ["revert one --turn 1 --dry-run", "undo --dry-run"]
    script = f"""
import sys
from session_browser.__main__ import main
for command in {commands!r}:
    main(["--db", sys.argv[1], *command.split()])
print("Qt:", [name for name in sys.modules if name.startswith(("PySide", "shiboken", "qasync"))])
"""
    done = subprocess.run([sys.executable, "-c", script, cli.archive], cwd=ROOT, capture_output=True)
    assert done.stdout.splitlines()[-1] == b"Qt: []"


@pytest.mark.skipif(sys.platform == "win32", reason="no pseudo-terminals")
def test_a_transcript_cannot_control_the_terminal(cli, tmp_path, monkeypatch):
    import tty

    data = turns(1, prompt=HOSTILE, reply=HOSTILE, cwd=f"/work/{HOSTILE}")
    data = data.replace(b'"1\\n"', json.dumps(HOSTILE).encode()) + b"{oops\n"
    log = write(tmp_path / "\x1b[2J.jsonl", data)
    commands = [("import", log), ("list",), ("show", "one"), ("show", "one", "--json"), ("show", HOSTILE)]
    commands += [("diff", "one"), ("export", "one", "--format", "md"), ("doctor",)]
    screen, terminal = os.openpty()
    tty.setraw(terminal)
    with open(screen, "rb", 0) as shown, open(terminal, "w", encoding="utf-8") as stream:
        for command in commands:
            with monkeypatch.context() as patch:
                patch.setattr(sys, "stdout", stream)
                patch.setattr(sys, "stderr", stream)
                cli(*command)
            print("THE END", end="", file=stream, flush=True)
            text = b""
            while not text.endswith(b"THE END"):
                text += shown.read(65536)
            without_progress = re.sub(r"\rImporting file 1 of 1 *\r\x1b\[K", "", text.decode())
            assert len(without_progress) > 30
            assert not CONTROLS.search(without_progress), command


def test_search_gives_the_session_and_turn_of_each_hit(cli, tmp_path):
    cli.json("import", write(tmp_path / "one.jsonl", turns(1) + turns(2, reply=f"Run pytest -q {HOSTILE}")))
    (session,) = cli.json("list")

    (hit,) = cli.json("search", "pytest", "-q")
    assert (hit["session_id"], hit["source_id"], hit["turn"], hit["kind"]) == (
        session["id"],
        "one",
        2,
        "text",
    )
    assert hit["snippet"].startswith("Run pytest -q")
    assert [hit["turn"] for hit in cli.json("search", "--file", "file1")] == [1]
    assert len(cli.json("search", "--regex", r"file\d", "--kind", "edit", "--until", "2026-01-02")) == 2
    assert cli.json("search", "Done", "--since", "2026-01-03") == cli.json("search", '"(*') == []
    assert not CONTROLS.search(shown := cli("search", "--exact", "ytest").out)
    assert "turn 2" in shown
    assert "as plain text" in cli("search", "--regex", "(").err
    assert cli("search").code == cli("search", "a", "--since", "soon").code == 2
