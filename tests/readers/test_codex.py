import json
import tracemalloc
from pathlib import Path

import pytest
import zstandard
from msgspec.structs import asdict, replace

from session_browser.diff.lines import split
from session_browser.domain.changes import ABSENT, UNKNOWN, Doubt, Fidelity, Kind, Side
from session_browser.domain.messages import Action, Attachment, Effects, MessageKind, Text, Tokens, plain_text
from session_browser.domain.records import (
    Checkpoint,
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Relation,
    Restart,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.codex import CodexReader
from session_browser.readers.contract import Home

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDINGS = ["codex-basic", "codex-basic-legacy", "codex-bytes", "codex-subagent"]
ROLLOUTS = [path for name in RECORDINGS for path in sorted((FIXTURES / name).rglob("rollout-*"))]
THREAD = "01900000-5000-7000-8000-000000000001"
PARENT = "01900000-1000-7000-8000-000000000002"
APPLIED = "Success. Updated the following files:\n"
READER = CodexReader()


class Stored:
    """What a store would hold after taking in every read."""

    def __init__(self, path=None):
        self.rows, self.problems, self.cursor = {}, [], None
        if path:
            self.read(path)

    def read(self, path):
        for record in READER.read(path, self.cursor):
            assert not isinstance(record, Restart)
            if isinstance(record, Checkpoint):
                self.cursor = record.cursor
            elif isinstance(record, Problem):
                self.problems.append(record)
            elif isinstance(record, SessionRecord):
                self._upsert(replace(record, archived=None))  # that goes by the file's folder
            elif not (isinstance(record, FactRecord) and record.name.startswith("check:")):
                self._upsert(record)

    def _upsert(self, record):
        name = (record.call, record.change.path) if isinstance(record, EditRecord) else None
        name = record.name if isinstance(record, FactRecord) else name
        key = (type(record), record.session, getattr(record, "key", name))
        if key in self.rows and isinstance(record, SessionRecord | TurnRecord):
            given = {field: value for field, value in asdict(record).items() if value is not None}
            record = replace(self.rows[key], **given)
        self.rows[key] = record

    def of(self, kind):
        return [row for row in self.rows.values() if isinstance(row, kind)]

    def messages(self, kind):
        return [message for message in self.of(MessageRecord) if message.kind == kind]

    def texts(self, kind):
        return [plain_text(message.parts) for message in self.messages(kind)]

    @property
    def session(self):
        [session] = self.of(SessionRecord)
        return session

    @property
    def calls(self):
        return [message.parts[0] for message in self.messages("tool")]

    @property
    def changes(self):
        return [edit.change for edit in self.of(EditRecord)]

    @property
    def tokens(self):
        return [usage.tokens for usage in self.of(UsageRecord)]


def line(kind, payload, second=0):
    return {"timestamp": f"2026-01-01T00:00:{second:02}Z", "type": kind, "payload": payload}


def header(**fields):
    return line("session_meta", {"id": THREAD, "cwd": "/w", **fields})


def event(kind, /, second=0, **fields):
    return line("event_msg", {"type": kind, **fields}, second)


def item(kind, **fields):
    return line("response_item", {"type": kind, **fields})


def said(role, text, *more):
    return item("message", role=role, content=[{"type": "input_text", "text": text}, *more])


def prompt(text="go"):
    return [said("user", text), event("user_message", message=text)]


def call(name, arguments, output=None):
    made = item("function_call", name=name, arguments=json.dumps(arguments), call_id="c")
    return [made] if output is None else [made, answer(output)]


def answer(output):
    return item("function_call_output", call_id="c", output=output)


def run(command, output="", code=0):
    return call(
        "shell_command", {"command": command}, f"Exit code: {code}\nWall time: 1 s\nOutput:\n{output}"
    )


def request(body):
    return item("custom_tool_call", name="apply_patch", call_id="c", input=envelope(body))


def envelope(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


def patch(body):
    return [request(body), answer(json.dumps({"output": APPLIED, "metadata": {"exit_code": 0}}))]


def file_change(changes, status="completed", stdout=""):
    fields = {"type": "FileChange", "id": "exec-1", "changes": changes, "status": status, "stdout": stdout}
    return event("item_completed", item=fields)


def total(sent, last):
    info = {"total_token_usage": {"input_tokens": sent}, "last_token_usage": {"input_tokens": last}}
    return event("token_count", info=info)


def write(path, *records):
    flat = [one for record in records for one in (record if isinstance(record, list) else [record])]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(json.dumps(record) + "\n" for record in flat).encode())
    return path


def read_in_steps(data, path, step):
    stored = Stored()
    for start in range(0, len(data), step):
        with path.open("ab") as file:
            file.write(data[start : start + step])
        stored.read(path)
    return stored


@pytest.fixture
def read(tmp_path_factory):
    """Reads a built transcript, checking on the way that reading it in steps gives the same."""

    def read(*records, first=None):
        folder = tmp_path_factory.mktemp("codex")
        path = write(folder / "whole.jsonl", first or header(), *records)
        stored = Stored(path)
        assert read_in_steps(path.read_bytes(), folder / "steps.jsonl", 70).rows == stored.rows
        return stored

    return read


def recording(name):
    truth = json.loads((FIXTURES / name / "truth.json").read_bytes())
    return next((FIXTURES / name).rglob(f"*{truth['session_id']}.jsonl")), truth


def files_after(name, turn, workspace):
    root = FIXTURES / name / "states" / str(turn)
    files = (path for path in root.rglob("*") if path.is_file())
    return {f"{workspace}/{path.relative_to(root).as_posix()}": path.read_bytes() for path in files}


def undo(change, files):
    data = files.pop(change.path, None)
    if change.hunks is not None:
        lines = split(data)
        for hunk in reversed(change.hunks):
            where = slice(hunk.new_start, hunk.new_start + len(hunk.new))
            assert lines[where] == hunk.new
            lines[where] = hunk.old
        files[change.old_path] = b"".join(lines)
    else:
        assert change.after == Side.of(data)
        if change.before.whole:
            files[change.path] = change.before.data


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_gives_its_prompts_and_workspace(name):
    path, truth = recording(name)
    stored = Stored(path)
    assert READER.recognises(path)
    assert stored.texts("prompt") == [turn["prompt"] for turn in truth["turns"]]
    assert (stored.session.workspace, stored.session.branch) == (truth["workspace"], "main")
    assert stored.session.model
    assert stored.session.commit
    assert not stored.problems
    assert not stored.messages("unrecognised")


@pytest.mark.parametrize("name", RECORDINGS)
def test_undoing_a_turns_edits_gives_the_files_as_they_were(name):
    path, truth = recording(name)
    stored = Stored(path)
    turns = [turn.key for turn in stored.of(TurnRecord)]
    for companion in READER.companions(path):
        stored.rows |= Stored(companion).rows
    owners = {turn.key: turn.started_by or turn.key for turn in stored.of(TurnRecord)}
    for number, (turn, expected) in enumerate(zip(turns, truth["turns"], strict=True)):
        before, files = (files_after(name, n, truth["workspace"]) for n in (number, number + 1))
        for edit in sorted(stored.of(EditRecord), key=lambda edit: -edit.time):
            if owners[edit.turn] == turn:
                assert (MessageRecord, edit.session, edit.call) in stored.rows
                undo(edit.change, files)
        for lost in (changed for changed in expected["changed"] if not changed["reversible"]):
            del before[f"{truth['workspace']}/{lost['path']}"]
        assert files == before


@pytest.mark.parametrize("path", ROLLOUTS, ids=lambda path: path.stem[-8:])
def test_reading_in_steps_stores_the_same_as_reading_at_once(path, tmp_path):
    steps = read_in_steps(path.read_bytes(), tmp_path / path.name, 211)
    assert list(steps.rows.items()) == list(Stored(path).rows.items())


@pytest.mark.parametrize("name", ["codex-basic", "codex-basic-legacy"])
def test_replies_reasoning_and_usage_count_once(name):
    path, _ = recording(name)
    stored = Stored(path)
    payloads = [json.loads(raw)["payload"] for raw in split(path.read_bytes())]
    final = [payload["info"] for payload in payloads if payload.get("info")][-1]["total_token_usage"]
    assert (len(stored.messages("text")), len(stored.messages("thinking"))) == (7, 6)
    assert sum(t.input + t.cache_read + t.output for t in stored.tokens) == final["total_tokens"]
    assert sum(t.cache_read for t in stored.tokens) == final["cached_input_tokens"]


def test_a_script_is_shown_as_what_it_did_unless_it_failed_or_left_no_trace():
    calls = Stored(recording("codex-basic")[0]).calls
    assert (calls[0].action, calls[0].summary) == (Action.EDIT, "tally/money.py")
    assert "def format_cents" in str(calls[0].arguments)
    assert (calls[-1].summary, calls[-1].effects) == ("git status --short", Effects.NONE)
    assert [tool.failed for tool in calls if tool.name == "exec"] == [True, False]
    assert len(calls) == 10


def test_a_script_that_fails_after_an_edit_shows_both(read):
    stored = read(
        prompt(),
        item("custom_tool_call", name="exec", call_id="c", input="work()"),
        file_change({"/w/a": {"type": "add", "content": ""}}),
        answer("Script failed\nWall time 0.1 seconds\nOutput:\nScript error:\nboom"),
    )
    assert [(tool.name, tool.error) for tool in stored.calls] == [("apply_patch", None), ("exec", "boom")]
    assert stored.changes[0].after == Side.of(b"")


def test_a_script_that_leaves_a_process_running_may_have_written(read):
    script = item("custom_tool_call", name="exec", call_id="c", input="work()")
    stored = read(script, answer('Script completed\nWall time 1 seconds\nOutput:\n{"session_id":7}'))
    assert stored.calls[0].effects is Effects.UNRECORDED


def test_a_subagent_and_a_fork_hold_only_their_own_work():
    paths = sorted((FIXTURES / "codex-subagent").rglob("rollout-*"))
    parent, child, fork = map(Stored, paths)
    [spawn] = [message for message in parent.of(MessageRecord) if message.child]
    assert spawn.child == child.session.session
    assert [turn.started_by for turn in child.of(TurnRecord)] == [spawn.turn]
    assert (child.session.parent, child.session.relation) == (parent.session.session, Relation.SUBAGENT)
    assert child.texts("prompt") == [spawn.parts[0].arguments["message"]]
    assert (len(child.changes), len(child.tokens)) == (2, 4)
    assert (fork.session.parent, fork.session.relation) == (parent.session.session, Relation.FORK)
    assert fork.tokens == [Tokens(3682, 26, 10880)]
    assert READER.companions(paths[0]) == [paths[1]]


def test_a_compaction_is_shown_once():
    stored = Stored(recording("codex-subagent")[0])
    assert [m.kind for m in stored.of(MessageRecord) if "## Goal" in plain_text(m.parts)] == ["summary"]


def test_an_encrypted_task_is_not_shown_as_text(read):
    task = item("agent_message", recipient="/root/x", content=[{"encrypted_content": "gAAAA" * 20}])
    stored = read(task, first=header(parent_thread_id=PARENT))
    assert stored.texts("prompt") == ["[encrypted message to /root/x]"]


def copied_then_own_work():
    return [
        header(id=PARENT),
        event("task_started", turn_id="01900000-2000-7000-8000-000000000003"),
        *prompt("old"),
        *patch("*** Delete File: a\n"),
        total(100, 100),
        event("task_started", turn_id="01900000-6000-7000-8000-000000000004"),
        *prompt("new"),
        total(100, 100),
        total(130, 30),
    ]


def test_turns_that_a_fork_copied_are_marked_and_cost_nothing(read):
    stored = read(copied_then_own_work(), first=header(forked_from_id=PARENT))
    assert [turn.copied for turn in stored.of(TurnRecord)] == [True, None]
    assert (stored.tokens, len(stored.changes)) == ([Tokens(30)], 1)


def test_an_older_subagent_skips_what_it_copied(read):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}
    stored = read(copied_then_own_work(), first=header(source=source))
    assert (stored.texts("prompt"), stored.changes, stored.tokens) == (["new"], [], [Tokens(30)])


def test_without_turn_ids_a_forks_copy_ends_at_the_first_pause(read):
    done, late = event("agent_message", message="done"), event("agent_message", 5, message="yes")
    stored = read(header(id=PARENT), prompt("old"), done, prompt("new"), late)
    assert [turn.copied for turn in stored.of(TurnRecord)] == [True, False]
    assert (stored.session.parent, stored.session.relation) == (PARENT, Relation.FORK)


def test_totals_that_start_again_are_not_lost(read):
    assert read(total(50, 50), total(50, 50), total(20, 20)).tokens == [Tokens(50), Tokens(20)]


def test_a_prompt_typed_into_a_running_turn_opens_another(read):
    stored = read(event("task_started", turn_id="t"), prompt("same"), prompt("same"))
    first, second = stored.of(TurnRecord)
    assert first.key == "t"
    assert [message.turn for message in stored.messages("prompt")] == ["t", second.key]


def test_injected_context_is_no_prompt_but_typed_markup_is(read):
    injected = said("user", "<environment_context>x</environment_context>")
    stored = read(injected, prompt("<my_tag>x</my_tag>"), said("user", "Warning: from the client"))
    assert stored.texts("prompt") == ["<my_tag>x</my_tag>"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_image_is_attached_to_its_prompt(read, order):
    picture = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    records = [said("user", "look", picture), event("user_message", message="look", local_images=["a.png"])]
    [message] = read(records[::order]).messages("prompt")
    assert message.parts == [Text("look"), Attachment(media_type="image/png", data="AAAA")]


def test_interruptions_errors_and_rollbacks_are_notices(read):
    stored = read(
        event("error", message="no network"),
        prompt("one"),
        prompt("two"),
        event("turn_aborted", reason="interrupted"),
        event("thread_rolled_back", num_turns=1),
        prompt("three"),
    )
    assert stored.texts("notice") == ["Error: no network", "Interrupted", "Went back 1 turn"]
    assert stored.messages("notice")[0].turn is None
    assert [turn.abandoned for turn in stored.of(TurnRecord)] == [None, True, None]


def test_a_strange_record_is_kept_and_the_rest_is_read(read):
    stored = read(prompt("one"), event("novel"), line("event_msg", "text"), prompt("two"))
    assert len(stored.messages(MessageKind.UNRECOGNISED)) == 2
    assert [problem.line for problem in stored.problems] == [5]
    assert stored.texts("prompt") == ["one", "two"]


def test_calls_have_plain_output_an_outcome_and_effects(read):
    failed, empty, foreign, waiting = read(
        run("make", "Exit code: 0\nOutput:\n", code=2),
        run("ls"),
        call("mcp__db__query", {"query": "select 1"}, "1"),
        call("shell", {"command": ["bash", "-lc", "sleep 9"]}),
    ).calls
    assert (failed.result, failed.error) == ("Exit code: 0\nOutput:\n", "Exit code 2")
    assert (empty.result, empty.failed, empty.effects, empty.duration_ms) == ("", False, Effects.NONE, 1000)
    assert (foreign.result, foreign.effects) == ("1", Effects.UNRECORDED)
    assert (waiting.summary, waiting.finished) == ("sleep 9", False)


def test_a_command_that_ends_after_its_output_gets_its_outcome(read):
    [tool] = read(
        call("exec_command", {"cmd": "make"}, "Process running with session ID 3\nOutput:\n"),
        event("exec_command_end", call_id="c", aggregated_output="broken", exit_code=1),
    ).calls
    assert (tool.result, tool.error) == ("broken", "Exit code 1")


def test_a_patch_reported_by_an_event_and_an_output_is_one_exact_edit(read):
    sent, answered = patch("*** Update File: a\n@@\n-x\n+y\n")
    changes = {"/w/a": {"type": "update", "unified_diff": "@@ -3 +3 @@\n-x\r\n+y\r\n"}}
    stored = read(
        prompt(), sent, event("patch_apply_end", call_id="c", success=True, changes=changes), answered
    )
    [change], [tool] = stored.changes, stored.calls
    assert (change.hunks[0].old_start, change.hunks[0].old, change.normalised) == (2, [b"x\r\n"], False)
    assert (tool.summary, tool.effects) == ("a", Effects.NONE)


@pytest.mark.parametrize(
    ("records", "effects"),
    [
        ([request("*** Delete File: a\n")], Effects.UNRECORDED),
        ([request("*** Delete File: a\n"), answer("patch rejected by user")], Effects.NONE),
        ([file_change({"/w/a": {"type": "add", "content": ""}}, "failed")], Effects.UNRECORDED),
        ([file_change({"/w/a": {"type": "add", "content": ""}}, "declined")], Effects.NONE),
    ],
)
def test_a_patch_that_was_not_applied_is_no_edit(read, records, effects):
    stored = read(prompt(), records)
    assert (stored.changes, stored.calls[0].effects) == ([], effects)


def test_a_patch_sent_through_the_shell_is_an_edit_in_a_turn_of_its_own(read):
    stored = read(run("cd src && apply_patch <<'E'\n" + envelope("*** Add File: a\n+x\n") + "E", APPLIED))
    [turn], [edit], [message] = stored.of(TurnRecord), stored.of(EditRecord), stored.of(MessageRecord)
    assert (edit.change.path, edit.turn, message.turn) == ("/w/src/a", turn.key, turn.key)
    assert (stored.calls[0].summary, stored.calls[0].effects) == ("src/a", Effects.NONE)


@pytest.mark.parametrize(
    ("earlier", "kind", "doubts"),
    [
        ([], Kind.CREATE, (Doubt.OVERWRITE,)),
        (run("cat a", "old\n"), Kind.EDIT, ()),
        (run("cat a", "old\n") + run("make"), Kind.EDIT, ()),
        (run("cat a", "old\n") + run("rm a"), Kind.CREATE, (Doubt.OVERWRITE,)),
        (patch("*** Add File: a\n+old\n"), Kind.EDIT, ()),
        (patch("*** Delete File: a\n"), Kind.CREATE, ()),
        (run("cat a", "cat: a: No such file or directory\n", 1), Kind.CREATE, ()),
        (patch("*** Delete File: a\n") + run("make"), Kind.CREATE, (Doubt.OVERWRITE,)),
        (patch("*** Delete File: a\n") + prompt(), Kind.CREATE, (Doubt.OVERWRITE,)),
    ],
)
def test_an_add_is_a_creation_unless_the_session_saw_the_file(read, earlier, kind, doubts):
    change = read(prompt(), earlier, patch("*** Add File: a\n+new\n")).changes[-1]
    assert (change.kind, change.doubts, change.after) == (kind, doubts, Side.of(b"new\n"))
    assert change.before == (ABSENT if kind is Kind.CREATE else UNKNOWN)


@pytest.mark.parametrize(
    "records",
    [
        patch("*** Delete File: a\n*** Add File: a\n+new\n"),
        file_change({"/w/a": {"type": "add", "content": "new\n"}}, stdout=APPLIED + "A a\nD a\n"),
    ],
)
def test_deleting_and_adding_a_file_in_one_patch_is_no_creation(read, records):
    [change] = read(prompt(), records).changes
    assert (change.kind, change.before, change.after) == (Kind.EDIT, UNKNOWN, Side.of(b"new\n"))


def test_a_file_updated_twice_in_one_patch_is_not_passed_off_as_its_last_diff(read):
    changes = {"/w/a": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-x\n+y\n"}}
    [change] = read(file_change(changes, stdout=APPLIED + "M a\nM a\n")).changes
    assert change.fidelity is Fidelity.UNKNOWN


def test_moves_and_deletions_warn_about_the_mode(read):
    move = {"type": "update", "unified_diff": "", "move_path": "/w/b"}
    moved, deleted = read(file_change({"/w/a": move, "/w/c": {"delete": {"content": "x\r\n"}}})).changes
    assert (moved.kind, moved.original_path, moved.path, moved.hunks) == (Kind.RENAME, "/w/a", "/w/b", ())
    assert deleted.before == Side.of(b"x\r\n")
    assert moved.doubts == deleted.doubts == (Doubt.MODE,)


@pytest.mark.parametrize("diff", ["garbled", "@@ -1,2 +1,2 @@\n-x\n+y\n", "@@ -1 +1 @@\n-x\n+y\n+z\n", None])
def test_a_diff_that_does_not_parse_is_an_unknown_edit_and_a_problem(read, diff):
    stored = read(file_change({"/w/a": {"type": "update", "unified_diff": diff}}))
    assert (stored.changes[0].fidelity, len(stored.problems)) == (Fidelity.UNKNOWN, 1)


def test_repaired_text_is_never_file_content(read):
    broken, genuine, added = read(
        file_change({"/w/a": {"type": "delete", "content": "\udcb2"}}),
        file_change({"/w/b": {"type": "delete", "content": "\ufffd"}}),
        patch("*** Add File: c\n+\udcb2\n"),
    ).changes
    assert (broken.before, genuine.before, added.after) == (UNKNOWN, Side.of("\ufffd".encode()), UNKNOWN)


def test_text_that_was_read_places_one_patch_after_another(read):
    first, second = read(
        prompt(),
        run("sed -n '1,200p' a", "1\n2\n3\n4\n5\n6\n"),
        patch("*** Update File: a\n@@\n+0\n 1\n"),
        prompt(),
        patch("*** Update File: a\n@@\n-6\n"),
    ).changes
    assert (first.hunks[0].old_start, second.hunks[0].old_start) == (0, 3)
    assert second.hunks[0].lines == (b" 3\n", b" 4\n", b" 5\n", b"-6\n")
    assert (second.normalised, second.doubts, second.before) == (True, (Doubt.LINE_ENDS,), UNKNOWN)


def test_a_read_reveals_the_line_ends_that_the_tool_rewrote(read):
    [change] = read(run("cat a", "h\r\nx\r\nend"), patch("*** Update File: a\n@@\n h\n-x\n+y\n")).changes
    files = {"/w/a": b"h\ny\nend\n"}
    undo(change, files)
    assert (files, change.normalised) == ({"/w/a": b"h\r\nx\r\nend"}, False)


@pytest.mark.parametrize(
    "earlier",
    [
        run("cat a", "x\n") + run("make"),
        run("cat a", "x\n") + call("spawn_agent", {}, "{}"),
        run("cat a", "x\n…9 tokens truncated…\n"),
        run("cat a | sort", "x\n"),
        run("sed -n 2,9p a", "x\n"),
        run("cat a", "other\n"),
        run("cat a", "x\nno final newline") + prompt(),
        run("cat a", "x\n" + "filler\n" * 50_000),
    ],
)
def test_text_that_is_stale_or_partial_places_nothing(tmp_path, earlier):
    records = (header(), prompt(), earlier, patch("*** Update File: a\n@@\n-x\n+y\n"))
    stored = Stored(write(tmp_path / "a.jsonl", *records))
    assert stored.changes[0].hunks[0].old_start is None
    assert len(stored.cursor) < 5000


def test_the_earliest_layout_has_no_wrapper_and_no_times(read, tmp_path):
    first = {"id": THREAD, "timestamp": "2025-06-01T00:00:00Z", "instructions": None}
    records = [
        said("user", "<environment_context>\nCurrent working directory: /w\n</environment_context>"),
        said("user", "one"),
        said("user", "two"),
        *call("shell", {"command": ["apply_patch", envelope("*** Delete File: a\n")]}),
        patch("")[1],
        said("assistant", "done"),
    ]
    stored = read({"record_type": "state"}, [record["payload"] for record in records], first=first)
    assert READER.recognises(write(tmp_path / "a.jsonl", first))
    assert (stored.texts("prompt"), stored.texts("text")) == (["one", "two"], ["done"])
    assert (stored.session.workspace, stored.changes[0].path) == ("/w", "/w/a")
    assert {message.time for message in stored.of(MessageRecord)} == {None}


def test_a_thread_continued_in_a_second_file_keeps_both_parts(tmp_path):
    stored = Stored(write(tmp_path / f"rollout-{THREAD}.jsonl", header(), prompt("one"), run("ls")))
    stored.cursor = None
    stored.read(write(tmp_path / f"rollout-{THREAD}_{PARENT}.jsonl", header(), prompt("two"), run("ls")))
    assert (stored.texts("prompt"), len(stored.calls), stored.session.parent) == (["one", "two"], 2, None)


def test_renaming_a_thread_changes_its_title_without_touching_its_file(tmp_path):
    named = event("thread_name_updated", thread_name="First")
    path = write(tmp_path / "sessions/2026/01/01" / f"rollout-{THREAD}.jsonl", header(), named)
    stored, fingerprint = Stored(path), READER.fingerprint(path)
    assert stored.session.title == "First"
    write(tmp_path / "session_index.jsonl", [{"id": THREAD, "thread_name": name} for name in ("Old", "New")])
    assert READER.fingerprint(path) != fingerprint
    stored.read(path)
    assert stored.session.title == "New"


def test_a_compressed_file_reads_like_the_plain_one(tmp_path):
    plain, _ = recording("codex-bytes")
    path = tmp_path / f"{plain.name}.zst"
    path.write_bytes(zstandard.compress(plain.read_bytes()))
    stored = Stored(path)
    assert READER.wants(path)
    assert READER.recognises(path)
    assert stored.rows == Stored(plain).rows
    assert [type(record) for record in READER.read(path, stored.cursor)] == [Checkpoint]


def test_a_compressed_file_is_not_held_in_memory(tmp_path):
    path = write(tmp_path / "a.jsonl.zst", header(), [line("world_state", {"x": "y" * 100_000})] * 300)
    path.write_bytes(zstandard.compress(path.read_bytes()))
    tracemalloc.start()
    try:
        Stored(path)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_a_damaged_compressed_file_is_a_problem(tmp_path):
    path = tmp_path / "a.jsonl.zst"
    path.write_bytes(zstandard.compress(b"{}")[:4] + b"\xff" * 99)
    assert not READER.recognises(path)
    assert "damaged" in Stored(path).problems[0].message


def test_other_json_lines_are_not_claimed(tmp_path):
    others = [{"type": "user", "message": {}}, {"id": "1", "timestamp": "2026-01-01"}]
    assert not READER.recognises(write(tmp_path / "rollout-1.jsonl", others))


def test_sessions_are_looked_for_where_codex_is_told_to_keep_them(tmp_path):
    assert READER.roots(Home(tmp_path))[0] == tmp_path / ".codex/sessions"
    moved = Home(tmp_path, {"CODEX_HOME": str(tmp_path / "x")})
    assert READER.roots(moved) == [tmp_path / "x/sessions", tmp_path / "x/archived_sessions"]


def test_the_last_plan_is_the_sessions_todo_list(read):
    plans = [{"plan": [{"step": "Test", "status": status}, 7]} for status in ("pending", "completed")]
    stored = read(prompt(), *(call("update_plan", plan, "Plan updated") for plan in [*plans, {"plan": 1}]))
    [fact] = stored.of(FactRecord)
    assert (fact.name, fact.value) == ("todos", [{"id": "todo-1", "content": "Test", "status": "completed"}])


@pytest.mark.parametrize("text", ["So far, so good.", ""])
def test_a_compaction_is_the_summary_up_to_the_last_message_before_it(read, text):
    written = [said("assistant", text)] if text else []
    stored = read(prompt(), run("ls"), written, line("compacted", {"message": text}), prompt("more"))
    [fact], [command] = stored.of(FactRecord), stored.messages("tool")
    assert (fact.name, fact.value["text"], fact.value["boundary"]) == ("summary", text or None, command.key)
