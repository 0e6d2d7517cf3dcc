"""What current clients really write, read through the command line."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing

import pytest

from session_browser import settings
from session_browser.readers.apply_patch import patch_in_command
from session_browser.store.archive import Archive
from tests.ingest.support import FIXTURES, contents, take_in, write
from tests.logs import ClaudeLog, CodexLog

PATCH = "*** Begin Patch\n*** Delete File: a\n*** End Patch"


def shown(cli, name):
    assert cli.json("import")["problems"] == []
    return cli.json("show", name)


def prompts(session):
    return [turn["prompt"] for turn in session["turns"]]


@pytest.mark.parametrize("first_is_there", [True, False])
def test_work_after_clear_is_the_new_sessions_own(cli, home, first_is_there):
    first = ClaudeLog(home)
    first.prompt("One"), first.reply()
    second = ClaudeLog(home, session_id=first.id)
    if not first_is_there:
        first.path.unlink()
        second.prompt("<command-name>/clear</command-name>")
    second.prompt("Two"), second.reply()
    session = shown(cli, second.id)
    assert (session["usage"]["output_tokens"], session["parent_id"]) == (5, None)


def test_work_after_branch_is_the_forks_own(cli, home):
    fork = ClaudeLog(home, forkedFrom={"sessionId": "first"})
    fork.prompt("One"), fork.reply()
    fork.everywhere |= {"forkedFrom": None, "session_id": "first"}
    fork.prompt("Two"), fork.reply(output_tokens=7)
    assert shown(cli, fork.id)["usage"]["output_tokens"] == 7


@pytest.mark.parametrize("attachment", ["none", "before", "after"])
def test_words_typed_during_a_turn_show_once(cli, home, attachment):
    log = ClaudeLog(home)
    log.prompt("Tidy")
    log.line(type="queue-operation", operation="enqueue", content="and be brief")
    for step in ("before", "remove", "after"):
        if step == "remove":
            log.line(type="queue-operation", operation="remove")
        elif step == attachment:
            log.line(
                type="attachment", uuid="a", attachment={"type": "queued_command", "prompt": "and be brief"}
            )
    log.prompt('<teammate-message teammate_id="checker">Idle</teammate-message>')
    (turn,) = shown(cli, log.id)["turns"]
    assert [(m["kind"], m["text"]) for m in turn["messages"]][1:] == [
        ("prompt", "and be brief"),
        ("notice", "From checker: Idle"),
    ]


def test_a_saved_output_is_kept_whole_even_when_the_log_is_read_again_without_it(cli, home):
    log = ClaudeLog(home)
    saved = write(log.path.with_suffix("") / "tool-results/out.txt", b"start\nnarwhal\n")
    log.prompt("Test")
    log.run(
        "pytest", f"<persisted-output>\nOutput too large. Full output saved to: {saved}\n\nPreview:\nstart"
    )
    cli("import")
    saved.unlink()
    write(log.path, b"\n" + log.path.read_bytes())
    assert "narwhal" in shown(cli, log.id)["turns"][0]["messages"][1]["text"]


def test_two_records_on_one_line_are_both_read(cli, home):
    log = ClaudeLog(home)
    log.prompt("One"), log.reply(), log.prompt("Two")
    write(log.path, log.path.read_bytes().replace(b"}\n{", b"}{"))
    assert prompts(shown(cli, log.id)) == ["One", "Two"]


@pytest.mark.parametrize(
    ("model", "usage", "dollars", "complete"),
    [
        (
            "claude-haiku-4-5",
            {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 600}},
            0.0017,
            True,
        ),
        ("claude-opus-4-7", {"output_tokens": 1000, "speed": "fast"}, 0.15, True),
        ("claude-haiku-4-5", {"output_tokens": 1000, "speed": "fast"}, 0.005, False),
        (
            "claude-haiku-4-5",
            {"iterations": [{"type": "advisor_message", "model": "claude-opus-4-7", "output_tokens": 1000}]},
            0.025,
            True,
        ),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", {"output_tokens": 1000}, 0.005, True),
        ("claude-haiku-4-5@20251001", {"output_tokens": 1000}, 0.005, True),
        (
            "in-house",
            {"input_tokens": 1000, "cache_read_input_tokens": 1000, "output_tokens": 1000},
            0.007,
            True,
        ),
    ],
)
def test_a_request_has_its_true_price(cli, home, model, usage, dollars, complete):
    settings.save(prices={"in-house": {"input": 1, "output": 5}})
    log = ClaudeLog(home)
    log.prompt("Go"), log.reply(model=model, **{"input_tokens": 0, "output_tokens": 0} | usage)
    cost = shown(cli, log.id)["cost"]
    assert (cost["cost_usd"], cost["cost_complete"]) == (pytest.approx(dollars), complete)


def test_an_edited_prompt_gives_up_what_followed_it_and_keeps_the_order(cli, home):
    first = CodexLog(home)
    first.turn("One")
    base = {"thread_id": first.id, "end_ordinal_exclusive": first.lines}
    first.turn("Tow")
    CodexLog(home, first.clock, first.id, f"_{uuid.uuid4()}", history_base=base).turn("Two")
    session = shown(cli, first.id)
    assert [(turn["prompt"], turn["abandoned"]) for turn in session["turns"]] == [
        ("One", False),
        ("Tow", True),
        ("Two", False),
    ]
    assert session["title"] == "One"


def test_a_review_counts_its_own_tokens_once_and_its_thread_is_not_listed(cli, home):
    log = CodexLog(home)
    log.turn("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nBuild it\n")
    for total, last in ((40, 40), (90, 50), (3, 3), (8, 5), (90, 50), (150, 60)):
        log.count(total, last)
    CodexLog(home, source={"subagent": "review"}).turn("Review it")
    CodexLog(home)
    assert shown(cli, log.id)["usage"]["output_tokens"] == 158
    assert [each["title"] for each in cli.json("list")] == ["Build it"]


def test_an_archived_thread_is_followed_there_and_back(cli, home):
    log = CodexLog(home)
    log.turn("One")
    (away := home / ".codex/archived_sessions").mkdir()
    assert not shown(cli, log.id)["archived"]
    log.path.rename(away / log.path.name)
    assert [shown(cli, log.id)[name] for name in ("archived", "source_missing")] == [True, False]
    (away / log.path.name).rename(log.path)
    assert not shown(cli, log.id)["archived"]


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (f"apply_patch << 'P'\n{PATCH}", "."),
        (f"set -e; cd src\napply_patch <<'P'\n{PATCH}\nP\ngit status", "src"),
        (f"apply_patch '{PATCH}'", "."),
        (f"apply_patch <<'P'\n{PATCH}\nP\nrm b", None),
    ],
)
def test_a_patch_is_found_in_a_shell_command(command, folder):
    found = patch_in_command(command)
    assert (found and (found[0], found[1].strip())) == (folder and (folder, PATCH))


def test_a_forked_chat_of_the_editor_is_linked_though_its_ids_and_times_are_new(cli, tmp_path):
    def chat(name, time, *texts):
        result = {"timings": {"totalElapsed": 1234}}
        requests = [
            {"requestId": f"{name}{at}", "timestamp": time + at, "message": {"text": text}, "result": result}
            for at, text in enumerate(texts)
        ]
        document = {"version": 3, "sessionId": name, "creationDate": time, "requests": requests}
        return write(tmp_path / f"{name}.json", json.dumps(document).encode())

    cli("import", chat("fork", 1_800_000_000_000, "One"), chat("first", 1_700_000_000_000, "One", "Two"))
    assert cli.json("show", "fork")["parent_id"] == cli.json("show", "first")["id"]


def test_a_migrated_task_has_its_turns_once(cli, home):
    said = [{"ts": 1_700_000_000_000, "type": "say", "say": "task", "text": "Old"}]
    write(home / ".cline/data/tasks/170/ui_messages.json", json.dumps(said).encode())
    messages = [
        {"role": "user", "content": "Old"},
        {"role": "user", "content": "New", "ts": 1_800_000_000_000},
    ]
    document = {"version": 1, "agent": "lead", "sessionId": "170", "messages": messages}
    write(home / ".cline/data/sessions/170/170.messages.json", json.dumps(document).encode())
    assert prompts(shown(cli, "170")) == ["Old", "New"]


def test_an_upgrade_to_opencode_2_keeps_each_turn_once_with_its_marks(cli, home):
    shutil.copytree(FIXTURES / "opencode-v2-upgraded/home", home, dirs_exist_ok=True)
    truth = json.loads((FIXTURES / "opencode-v2-upgraded/truth.json").read_bytes())
    path = home / ".local/share/opencode/opencode.db"
    rows = "SELECT turn_id, id, call, path FROM edit ORDER BY id"
    with closing(sqlite3.connect(path)) as db:
        db.execute("ALTER TABLE session_v2 RENAME TO later")
    cli("import")
    with closing(sqlite3.connect(cli.archive)) as ours, closing(sqlite3.connect(path)) as db:
        before = ours.execute(rows).fetchall()
        db.execute("ALTER TABLE later RENAME TO session_v2")
    assert prompts(shown(cli, truth["session_id"])) == [turn["prompt"] for turn in truth["turns"]]
    with closing(sqlite3.connect(cli.archive)) as ours:
        assert before
        assert ours.execute(rows).fetchall()[: len(before)] == before


def test_what_opencode_exports_is_a_session(cli, tmp_path):
    messages = [{"info": {"id": "msg_1", "role": "user"}, "parts": [{"type": "text", "text": "Hello"}]}]
    cli(
        "import",
        write(tmp_path / "s.json", json.dumps({"info": {"id": "ses_1"}, "messages": messages}).encode()),
    )
    assert prompts(cli.json("show", "ses_1")) == ["Hello"]


@pytest.mark.parametrize(
    "name",
    [
        "gemini-cli-legacy",
        "vscode-chat-document",
        "vscode-chat-log",
        "cline-layouts",
        "atif-continued",
        "codex-basic",
        "claude-code-basic",
        "copilot-cli-subagent",
        "tandem/json",
    ],
)
def test_sorted_keys_give_the_same_sessions(tmp_path, name):
    def read():
        with Archive(tmp_path / f"{uuid.uuid4()}.db") as archive:
            take_in(archive, folder)
            return {uid: each["turns"] for uid, each in contents(archive).items()}

    folder = shutil.copytree(FIXTURES / name, tmp_path / "copy")
    expected = read()
    for file in folder.rglob("*.json*"):
        pieces = file.read_bytes().splitlines() if file.suffix == ".jsonl" else [file.read_bytes()]
        if file.suffix in (".json", ".jsonl"):
            file.write_text("".join(json.dumps(json.loads(each), sort_keys=True) + "\n" for each in pieces))
    assert read() == expected != {}
