import difflib
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from session_browser.diff.lines import untab
from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Doubt, Fidelity, Kind, Side
from session_browser.domain.messages import Action, Attachment, Effects, MessageKind, plain_text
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
from session_browser.readers.claude_code import ClaudeCodeReader
from session_browser.readers.claude_code.hunks import parse_hunks, with_tabs_from_strings
from session_browser.readers.contract import Home

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDINGS = ["basic", "bytes", "quirks", "subagent", "legacy-subagent", "shell-diffs"]
SESSION = "11111111-1111-4111-8111-111111111111"
OTHER = "22222222-2222-4222-8222-222222222222"
REFUSAL = "The user doesn't want to proceed with this tool use."
LONG = "".join(f"line {number}\n" for number in range(30))
reader = ClaudeCodeReader()


class Stored:
    """What a store would hold after taking the records in."""

    def __init__(self, *paths):
        self.sessions, self.turns, self.messages, self.edits, self.usage = {}, {}, {}, {}, {}
        self.facts = {}
        self.problems, self.restarts, self.cursor = [], 0, None
        for path in paths:
            self.take(reader.read(path, None))

    def take(self, records):
        for record in records:
            match record:
                case SessionRecord():
                    amend(self.sessions, record.session, record)
                case TurnRecord():
                    assert record.session in self.sessions
                    amend(self.turns, (record.session, record.key), record)
                case MessageRecord():
                    assert record.turn is None or (record.session, record.turn) in self.turns
                    self.messages[record.session, record.key] = record
                case EditRecord():
                    assert (record.session, record.turn) in self.turns
                    self.edits[record.session, record.call, record.change.path] = record
                case UsageRecord():
                    self.usage[record.session, record.key] = record
                case FactRecord():
                    self.facts[record.session, record.name] = record.value
                case Problem():
                    self.problems.append(record)
                case Restart():
                    self.restarts += 1
                case Checkpoint():
                    self.cursor = record.cursor

    def contents(self):
        tables = (self.sessions, self.turns, self.messages, self.edits, self.usage, self.facts)
        return [list(table.items()) for table in tables]

    def texts(self, kind):
        return [plain_text(message.parts) for message in self.messages.values() if message.kind is kind]

    @property
    def calls(self):
        return [message.parts[0] for message in self.messages.values() if message.kind is MessageKind.TOOL]

    @property
    def changes(self):
        return [edit.change for edit in self.edits.values()]


def amend(table, key, record):
    given = {name: value for name, value in structs.asdict(record).items() if value is not None}
    table[key] = structs.replace(table.get(key, record), **given)


def read_in_steps(path):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"")
    stored = Stored()
    for line in lines:
        with path.open("ab") as file:
            file.write(line)
        stored.take(reader.read(path, stored.cursor))
    return stored


def display_patch(before, after):
    """The patch as the client records it."""
    old, new = ([untab(line).decode() for line in text.encode().splitlines(True)] for text in (before, after))
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes():
        marked = []
        for tag, a, b, c, d in group:
            marked += [(" " if tag == "equal" else "-") + line for line in old[a:b]]
            marked += [] if tag == "equal" else ["+" + line for line in new[c:d]]
        lines = []
        for line in marked:
            lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
        (_, a, _, c, _), (_, _, b, _, d) = group[0], group[-1]
        hunks.append(
            {"oldStart": a + 1, "oldLines": b - a, "newStart": c + 1, "newLines": d - c, "lines": lines}
        )
    return hunks


class Transcript:
    def __init__(self, root):
        self.path = root / "projects" / "-app" / f"{SESSION}.jsonl"
        self.backups = root / "file-history" / SESSION
        self.path.parent.mkdir(parents=True)
        self.backups.mkdir(parents=True)
        self.records, self.last = [], None
        self.common = {"sessionId": SESSION, "cwd": "/app", "version": "2.1.358"}

    def note(self, kind, **fields):
        self.records.append({"type": kind, **fields})

    def add(self, kind, **fields):
        number = len(self.records)
        time = f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z"
        self.note(
            kind, **{"uuid": f"r{number}", "parentUuid": self.last, "timestamp": time} | self.common | fields
        )
        self.last = self.records[-1]["uuid"]
        return self.last

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, block="Done.", **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        message = {"id": f"m{len(self.records)}", "model": "opus", "content": [block]}
        return self.add("assistant", message=message | {"usage": {"output_tokens": 5}}, **fields)

    def call(self, name, arguments, **fields):
        call = f"t{len(self.records)}"
        self.reply({"type": "tool_use", "id": call, "name": name, "input": arguments}, **fields)
        return call

    def result(self, call, details=None, output="", error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": error}
        return self.user([block], toolUseResult=details, **fields)

    def shell(self, command, **details):
        self.result(self.call("Bash", {"command": command}), details)

    def edit(self, before, old, new, *, large=False, **details):
        recorded = {"filePath": "/app/a", "oldString": old, "newString": new}
        recorded["originalFile"] = None if large else before
        recorded["structuredPatch"] = display_patch(before, before.replace(old, new, 1))
        self.result(self.call("Edit", {"file_path": "/app/a"}), recorded | details)

    def write(self, before, content, *, large=False):
        recorded = {"type": "update", "filePath": "/app/a", "content": content}
        recorded |= {
            "originalFile": None if large else before,
            "structuredPatch": display_patch(before, content),
        }
        self.result(self.call("Write", {"file_path": "/app/a"}), recorded)

    def back_up(self, data, name="a@v1"):
        if data is not None:
            (self.backups / name).write_bytes(data)
        self.note("file-history-delta", trackingPath="a", backup={"backupFileName": name})

    def snapshot(self, prompt, data):
        (self.backups / "a@v2").write_bytes(data)
        tracked = {"a": {"backupFileName": "a@v2"}}
        self.note("file-history-snapshot", snapshot={"messageId": prompt, "trackedFileBackups": tracked})

    def save(self):
        self.path.write_bytes("".join(json.dumps(record) + "\n" for record in self.records).encode())
        return self.path

    def read(self):
        stored = Stored(self.save())
        assert read_in_steps(self.path).contents() == stored.contents()
        assert not stored.problems
        return stored

    def change(self):
        return self.read().changes[-1]


@pytest.fixture
def blank(tmp_path):
    return Transcript(tmp_path)


@pytest.fixture
def log(blank):
    blank.user("Go")
    return blank


def recording(name):
    folder = FIXTURES / f"claude-code-{name}"
    truth = json.loads((folder / "truth.json").read_bytes())
    return folder, truth, next(folder.glob(f"home/.claude/projects/*/{truth['session_id']}.jsonl"))


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_gives_its_prompts_and_tokens(name):
    _, truth, path = recording(name)
    assert Stored(path).texts(MessageKind.PROMPT) == [turn["prompt"] for turn in truth["turns"]]
    stored = Stored(path, *reader.companions(path))
    assert not stored.problems
    assert not stored.texts(MessageKind.UNRECOGNISED)
    assert stored.sessions[truth["session_id"]].workspace == truth["workspace"]
    served = [usage for kind, usage in truth["usage_served"].items() if kind not in ("side", "fork")]
    assert sum(usage.tokens.output for usage in stored.usage.values()) == sum(
        u["output_tokens"] for u in served
    )


@pytest.mark.parametrize("name", ["basic", "bytes", "quirks"])
def test_backups_give_the_true_bytes_of_each_turn(name):
    folder, truth, path = recording(name)
    stored = Stored(path)
    for number, ((_, key), turn) in enumerate(zip(stored.turns, truth["turns"], strict=True), start=1):
        edits = [edit.change for edit in stored.edits.values() if edit.turn == key]
        names = {changed["path"] for changed in turn["changed"]}
        assert {change.path for change in edits} == {f"{truth['workspace']}/{file}" for file in names}
        for file in names:
            changes = [change for change in edits if change.path == f"{truth['workspace']}/{file}"]
            for side, state in ((changes[0].before, number - 1), (changes[-1].after, number)):
                true = folder / "states" / str(state) / file
                assert Side(side.content, side.data) == Side.of(true.read_bytes() if true.exists() else None)


@pytest.mark.parametrize("name", RECORDINGS)
def test_reading_line_by_line_stores_the_same_as_reading_at_once(name, tmp_path):
    shutil.copytree(recording(name)[0] / "home", tmp_path / "home")
    for path in filter(reader.wants, (tmp_path / "home/.claude/projects").rglob("*")):
        assert Stored(path).contents() == read_in_steps(path).contents()


def test_only_transcripts_are_recognised():
    files = [path for path in FIXTURES.rglob("*.jsonl*") if path.is_file()]
    ours = [path for path in files if ".claude/projects/" in path.relative_to(FIXTURES).as_posix()]
    assert [path for path in files if reader.recognises(path)] == ours


def test_the_configuration_folder_can_be_moved(tmp_path):
    assert reader.roots(Home(tmp_path)) == [tmp_path / ".claude/projects"]
    moved = Home(tmp_path, {"CLAUDE_CONFIG_DIR": str(tmp_path / "elsewhere")})
    assert reader.roots(moved) == [tmp_path / "elsewhere/projects"]


class TestFamily:
    @pytest.mark.parametrize("name", ["subagent", "legacy-subagent"])
    def test_a_subagent_is_a_child_with_its_own_edits_and_warm_ups_are_nothing(self, name):
        _, truth, path = recording(name)
        stored = Stored(path, *reader.companions(path))
        parent, child = stored.sessions.values()
        assert (child.parent, child.relation) == (truth["session_id"], Relation.SUBAGENT)
        assert child.title == "Add tests and docs"
        assert [(m.session, m.child) for m in stored.messages.values() if m.child] == [
            (parent.session, child.session)
        ]
        assert (
            len([edit for edit in stored.edits.values() if edit.session == child.session and edit.time]) == 3
        )

    def test_a_fork_marks_copied_turns_and_counts_only_its_own_tokens(self):
        _, truth, path = recording("subagent")
        fork = truth["other_sessions"][1]["session_id"]
        stored = Stored(path.with_stem(fork))
        assert (stored.sessions[fork].parent, stored.sessions[fork].relation) == (path.stem, Relation.FORK)
        assert [bool(turn.copied) for turn in stored.turns.values()] == [True, True, False]
        assert [usage.tokens.output for usage in stored.usage.values()] == [58]

    def test_a_file_that_continues_another_session_takes_its_own_id(self, blank):
        blank.user("Old", sessionId=OTHER)
        blank.reply(sessionId=OTHER)
        early = Stored(blank.save())
        assert list(early.sessions) == [OTHER]
        blank.user("New")
        blank.reply()
        later = Stored()
        later.take(reader.read(blank.save(), early.cursor))
        assert later.restarts == 1
        assert later.contents() == Stored(blank.path).contents()
        assert later.sessions[SESSION].parent == OTHER
        assert [bool(turn.copied) for turn in later.turns.values()] == [True, False]

    def test_parallel_inline_subagents_are_told_apart(self, log):
        calls = {
            job: log.call("Task", {"description": job.title(), "prompt": job}) for job in ("tests", "docs")
        }
        briefs = {job: log.user(job, isSidechain=True, parentUuid=None) for job in ("docs", "tests")}
        for job, call in calls.items():
            log.reply(f"Wrote {job}", isSidechain=True, parentUuid=briefs[job])
            log.result(call)
        stored = log.read()
        for job, call in calls.items():
            child = stored.messages[SESSION, call].child
            said = [
                plain_text(message.parts) for message in stored.messages.values() if message.session == child
            ]
            assert said == [job, f"Wrote {job}"]
            assert stored.sessions[child].title == job.title()
            assert stored.turns[child, briefs[job]].started_by == call


class TestConversation:
    def test_a_chosen_title_beats_a_generated_one_which_beats_a_summary(self, blank):
        blank.note("summary", summary="Mine", leafUuid="r2")
        blank.note("summary", summary="Another file's", leafUuid="elsewhere")
        blank.user("Go")
        assert blank.read().sessions[SESSION].title == "Mine"
        blank.note("ai-title", aiTitle="Generated")
        assert blank.read().sessions[SESSION].title == "Generated"
        blank.note("custom-title", customTitle="Chosen")
        blank.note("ai-title", aiTitle="Generated again")
        assert blank.read().sessions[SESSION].title == "Chosen"

    def test_what_the_client_writes_as_the_user_starts_no_turn(self, log):
        log.user([{"type": "text", "text": "[Request interrupted by user]"}])
        log.user("Caveat", isMeta=True)
        log.user("<command-name>/exit</command-name>\n<command-args></command-args>")
        log.user("<local-command-stdout>\x1b[2mBye\x1b[22m</local-command-stdout>")
        log.user("<task-notification><summary>Built</summary></task-notification>")
        log.user("So far", isCompactSummary=True)
        log.reply()
        stored = log.read()
        assert len(stored.turns) == 1
        assert stored.texts(MessageKind.NOTICE) == ["Interrupted", "/exit", "Bye", "Built"]
        assert stored.texts(MessageKind.SUMMARY) == ["So far"]

    def test_a_slash_command_that_the_model_answers_is_a_turn(self, blank):
        blank.user("<command-name>/init</command-name><command-args>briefly</command-args>")
        blank.user("Please analyse", isMeta=True)
        blank.reply()
        stored = blank.read()
        assert stored.texts(MessageKind.PROMPT) == ["/init briefly"]
        assert {message.turn for message in stored.messages.values()} == {"r0"}

    def test_words_typed_during_a_turn_stay_in_it(self, log):
        refusal = f"{REFUSAL} To tell you how to proceed, the user said:\nuse make"
        log.result(log.call("Bash", {"command": "rm -r out"}), output=refusal, error=True)
        log.add("attachment", attachment={"type": "queued_command", "prompt": "and hurry"})
        stored = log.read()
        assert stored.texts(MessageKind.PROMPT) == ["Go", "use make", "and hurry"]
        assert len(stored.turns) == 1
        assert stored.calls[0].effects is Effects.NONE

    def test_a_prompt_keeps_its_markup_and_images_but_not_the_editors_context(self, blank):
        texts = ["<ide_opened_file>a.css</ide_opened_file>", "<style> must stay </style>"]
        image = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
        blank.user([*({"type": "text", "text": text} for text in texts), image])
        (message,) = blank.read().messages.values()
        assert plain_text(message.parts) == texts[1]
        assert message.parts[1] == Attachment(None, "image/png", "AAAA")

    def test_going_back_marks_the_bypassed_turns(self, log):
        fork = log.reply()
        for prompt in ("Second", "Third"):
            log.user(prompt)
            log.reply()
        log.user("Second, differently", parentUuid=fork)
        assert [bool(turn.abandoned) for turn in log.read().turns.values()] == [False, True, True, False]

    def test_history_that_is_written_twice_changes_nothing(self, log):
        log.back_up(b"a\r\n")
        log.edit("a\n", "a", "b")
        log.user("More")
        once = log.read().contents()
        log.records += [record for record in log.records if "uuid" in record]
        assert log.read().contents() == once

    def test_a_call_shows_its_summary_outcome_and_effects(self, log):
        log.result(log.call("Read", {"file_path": "/app/src/a.py"}), output=[{"type": "text", "text": "x"}])
        log.shell("make")
        log.result(log.call("mcp__db__drop", {}), output="<tool_use_error>No</tool_use_error>", error=True)
        read, shell, unknown = log.read().calls
        assert (read.action, read.summary, read.result, read.duration_ms) == (
            Action.READ,
            "src/a.py",
            "x",
            1000,
        )
        assert (shell.summary, shell.result, shell.effects) == ("make", "", Effects.UNRECORDED)
        assert (unknown.error, unknown.effects) == ("No", Effects.UNRECORDED)

    def test_a_surprise_costs_only_its_own_line(self, log):
        log.note("brand-new")
        log.add("assistant", message=7)
        log.reply({"type": "thinking", "thinking": "", "signature": "abc"})
        log.reply("Still here")
        stored = Stored(log.save())
        assert [problem.line for problem in stored.problems] == [3]
        assert len(stored.texts(MessageKind.UNRECOGNISED)) == 2
        assert stored.texts(MessageKind.TEXT) == ["Still here"]
        assert not stored.texts(MessageKind.THINKING)


class TestEdits:
    def test_failed_staged_and_unanswered_calls_are_no_edits(self, log):
        log.result(log.call("Edit", {"file_path": "/app/a"}), "Error", output=REFUSAL, error=True)
        log.edit("a\n", "a", "b", staged=True)
        log.call("Write", {"file_path": "/app/a", "content": "c"})
        stored = log.read()
        assert not stored.edits
        assert [call.effects for call in stored.calls] == [Effects.NONE, Effects.NONE, Effects.UNRECORDED]

    def test_an_edit_before_any_prompt_opens_a_turn(self, blank):
        blank.edit("a\n", "a", "b")
        stored = blank.read()
        assert (len(stored.turns), len(stored.edits)) == (1, 1)

    def test_without_a_backup_line_ends_are_not_claimed(self, log):
        log.edit("a\nb\n", "a", "c")
        change = log.change()
        assert (change.before, change.after) == (Side(Content.TEXT, b"a\nb\n"), Side(Content.TEXT, b"c\nb\n"))

    @pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
    def test_a_backup_gives_its_mode(self, log):
        log.back_up(b"a\n")
        (log.backups / "a@v1").chmod(0o750)
        log.edit("a\n", "a", "b")
        assert log.change().before == Side.of(b"a\n", 0o750)

    def test_a_backup_that_disagrees_is_not_used(self, log):
        log.back_up(b"other\r\n")
        log.edit("a\n", "a", "b")
        assert log.change().before == Side(Content.TEXT, b"a\n")

    @pytest.mark.parametrize("name", ["../secret", "..\\secret", "", "missing"])
    def test_backups_come_only_from_the_sessions_folder(self, log, name):
        (log.backups.parent / "secret").write_bytes(LONG.encode())
        log.back_up(None, name)
        log.edit(LONG, "line 9", "nine", large=True)
        assert log.change().before == UNKNOWN

    def test_a_large_file_is_followed_from_edit_to_edit(self, log):
        log.snapshot("r0", LONG.encode())
        log.edit(LONG, "line 9", "nine", large=True)
        log.shell("git status")
        middle = LONG.replace("line 9", "nine")
        log.edit(middle, "line 20", "twenty", large=True)
        assert log.change().after.data == middle.replace("line 20", "twenty").encode()

    @pytest.mark.parametrize(
        "meanwhile",
        [
            lambda log: log.shell("sed -i 1d a"),
            lambda log: (log.shell("sed -i 1d a"), log.snapshot("r0", LONG.encode())),
            lambda log: log.user("I changed it by hand"),
            lambda log: log.add("attachment", attachment={"type": "edited_text_file", "filename": "/app/a"}),
            lambda log: log.result(log.call("Read", {}), {"file": {"filePath": "/app/a", "content": "new"}}),
            lambda log: log.result(log.call("Agent", {}), {"agentId": "helper"}),
        ],
        ids=["command", "repeated snapshot", "next prompt", "reported change", "read", "subagent"],
    )
    def test_matching_hunks_do_not_vouch_for_a_copy_that_may_be_stale(self, log, meanwhile):
        log.snapshot("r0", LONG.encode())
        meanwhile(log)
        log.edit(LONG, "line 20", "twenty", large=True)
        change = log.change()
        assert (change.before, change.fidelity, change.normalised) == (UNKNOWN, Fidelity.PATCH, True)

    def test_a_backup_logged_after_its_edit_is_not_the_next_edits_before(self, log):
        log.edit(LONG, "line 1\n", "one\n", large=True)
        log.back_up(LONG.encode())
        log.edit(LONG.replace("line 1\n", "one\n"), "line 20", "twenty", large=True)
        assert log.change().before == UNKNOWN

    def test_the_ending_of_a_line_added_to_a_mixed_file_is_not_guessed(self, log):
        log.back_up(b"a\r\nb\n")
        log.edit("a\nb\n", "a", "a\nnew")
        change = log.change()
        assert (change.before.data, change.after) == (b"a\r\nb\n", Side(Content.TEXT, b"a\nnew\nb\n"))

    def test_a_replay_that_contradicts_the_patch_is_dropped(self, log):
        log.edit("a\n", "a", "b", newString="c")
        change = log.change()
        assert (change.after, change.hunks[0].new) == (UNKNOWN, [b"b\n"])

    def test_tabs_are_restored_where_the_strings_prove_them(self, log):
        log.edit("\tkeep\n\tx = 1\n\t\ty\n", "1\n\t\ty", "2\n\t\tz", large=True)
        (hunk,) = log.change().hunks
        assert hunk.lines == (b"   keep\n", b"-  x = 1\n", b"-\t\ty\n", b"+  x = 2\n", b"+\t\tz\n")
        assert hunk.vague == (0, 1, 3)

    def test_hunks_that_hide_a_change_of_indentation_are_not_offered(self, log):
        log.edit("\ta\nb\n", "\ta\nb", "  a\nc", large=True)
        assert log.change().fidelity is Fidelity.UNKNOWN

    @given(st.data())
    def test_a_line_is_either_true_or_marked_vague(self, data):
        indents = data.draw(
            st.lists(st.sampled_from(["", "\t", "\t\t", "  ", "\t  "]), min_size=2, max_size=6)
        )
        before = "".join(f"{indent}w{number} x\n" for number, indent in enumerate(indents))
        start = data.draw(st.integers(0, len(before) - 1))
        old = before[start : data.draw(st.integers(start + 1, len(before)))]
        new = "".join(
            data.draw(st.lists(st.sampled_from(["\t", "  ", "\n", "p", "q"]), max_size=6, unique=True))
        )
        after = before[:start] + new + before[start + len(old) :]
        hunks = parse_hunks(display_patch(before, after))
        for hunk in with_tabs_from_strings(hunks, [(old.encode(), new.encode())]) or ():
            for index, line in enumerate(hunk.lines):
                true = (after if line[:1] == b"+" else before).encode().splitlines(True)
                assert index in hunk.vague or line[1:] in true

    def test_several_replacements_are_replayed_in_order(self, log):
        steps = [
            {"old_string": "a", "new_string": "b", "replace_all": True},
            {"old_string": "bb", "new_string": "c"},
        ]
        details = {"filePath": "a", "edits": steps, "originalFileContents": "a\nab\n"}
        log.result(
            log.call("MultiEdit", {}), details | {"structuredPatch": display_patch("a\nab\n", "b\nc\n")}
        )
        change = log.change()
        assert (change.path, change.after.data) == ("/app/a", b"b\nc\n")

    def test_a_notebook_edit_has_both_sides_only_if_they_were_recorded(self, log):
        for details in ({"original_file": "{}", "updated_file": "[]"}, {}):
            log.result(log.call("NotebookEdit", {"notebook_path": "/app/n.ipynb"}), details)
        assert [change.fidelity for change in log.read().changes] == [Fidelity.EXACT, Fidelity.UNKNOWN]

    def test_a_write_over_unproven_line_ends_is_doubted(self, log):
        log.write("a\n", "b\n")
        assert log.change().doubts == (Doubt.LINE_ENDS,)

    def test_a_write_over_a_large_file_is_no_creation(self, log):
        log.write(LONG, LONG + "\tmore\n", large=True)
        change = log.change()
        assert (change.kind, change.before, change.hunks[0].lines[-1]) == (Kind.EDIT, UNKNOWN, b"+\tmore\n")

    def test_older_versions_may_have_kept_crlf_in_a_write(self, log):
        log.common["version"] = "2.0.57"
        log.back_up(b"a\r\n")
        log.write("a\n", "b\n")
        change = log.change()
        assert (change.before.data, change.after.content) == (b"a\r\n", Content.TEXT)

    def test_bytes_that_are_not_utf8_come_from_the_backup_or_are_doubted(self, log):
        log.write("m\ufffd\n", "m2\n")
        assert Doubt.ENCODING in log.change().doubts
        log.user("Again")
        log.back_up(b"m\xb2\n")
        log.write("m\ufffd\n", "m2\n")
        assert log.change().before.data == b"m\xb2\n"

    def test_repaired_text_never_becomes_file_content(self, log):
        log.edit("a\n\ufffd\n", "a", "b")
        log.path.write_bytes(log.save().read_bytes().replace(b"\\ufffd", b"\\udcb2"))
        assert [change.fidelity for change in Stored(log.path).changes] == [Fidelity.UNKNOWN]


class TestShellEdits:
    def test_watched_commands_give_edits_deletions_and_creations(self):
        folder, truth, path = recording("shell-diffs")
        stored = Stored(path)
        assert {call.effects for call in stored.calls if call.name == "Bash"} == {Effects.WATCHED}
        changes = {
            change.path.removeprefix(truth["workspace"]): change for change in reversed(stored.changes)
        }
        deleted, created = changes["/pinger/legacy.py"], changes["/.gitignore"]
        assert (deleted.before.data, deleted.after) == (
            (folder / "states/1/pinger/legacy.py").read_bytes(),
            ABSENT,
        )
        assert set(deleted.doubts) == {Doubt.MODE, Doubt.LINE_ENDS}
        assert (created.before, created.after.data) == (ABSENT, (folder / "states/2/.gitignore").read_bytes())
        assert changes["/pinger/config.py"].hunks[0].new[0] == b"INTERVAL = 30\n"

    def test_files_without_whole_hunks_are_unknown_and_never_empty(self, log):
        cut = [{"oldStart": 1, "oldLines": 9, "newStart": 1, "newLines": 0, "lines": ["-a"]}]
        files = [{"filePath": "/app/cut", "hunks": cut, "deleted": True}]
        files.append({"filePath": "/app/image", "hunks": [], "deleted": True})
        log.shell("make", bashEditDiff={"files": files, "changedFiles": ["/app/more"], "moreFiles": 1})
        stored = log.read()
        assert [change.before for change in stored.changes] == [UNKNOWN] * 3
        assert stored.calls[0].effects is Effects.UNRECORDED

    def test_a_deleted_file_has_its_true_bytes_if_a_copy_agrees(self, log):
        log.snapshot("r0", b"\ta\r\n")
        files = [{"filePath": "/app/a", "hunks": display_patch("\ta\n", ""), "deleted": True}]
        log.shell("rm a", bashEditDiff={"files": files})
        assert log.change().before.data == b"\ta\r\n"

    @pytest.mark.parametrize(("text", "doubted"), [("a\n\tb\n", True), ("a\nb  c\n", False)])
    def test_a_deleted_file_without_a_copy_may_have_had_tabs(self, log, text, doubted):
        files = [{"filePath": "/app/a", "hunks": display_patch(text, ""), "deleted": True}]
        log.shell("rm a", bashEditDiff={"files": files})
        assert (Doubt.INDENT in log.change().doubts) == doubted

    def test_a_copy_is_not_used_again_after_something_unseen_changed_the_file(self, log):
        log.snapshot("r0", LONG.encode())
        changed = LONG.replace("line 29", "by hand")
        log.edit(changed, "line 0", "first")
        log.edit(changed.replace("line 0", "first"), "line 10", "tenth", large=True)
        files = [{"filePath": "/app/a", "hunks": display_patch(LONG, LONG.replace("line 20", "sed"))}]
        log.shell("sed", bashEditDiff={"files": files})
        assert not any(b"line 29" in c.before.data + c.after.data for c in log.read().changes)


def todos_of(log):
    return [tuple(todo.values()) for todo in log.read().facts[SESSION, "todos"] or ()]


def test_the_last_todo_list_that_was_accepted_is_the_sessions(log):
    for status in ("pending", "completed"):
        log.result(log.call("TodoWrite", {"todos": [{"content": "Test", "status": status}, "junk"]}))
    log.result(log.call("TodoWrite", {"todos": [{"content": "Refused"}]}), error=True)
    assert todos_of(log) == [("todo-1", "Test", "completed")]
    log.result(log.call("TodoWrite", {"todos": []}))
    assert todos_of(log) == []


def test_tasks_are_created_updated_and_deleted_by_their_ids(log):
    log.result(log.call("TaskCreate", {"subject": "A"}), {"task": {"id": "4"}})
    log.result(log.call("TaskCreate", {"subject": "B"}), output="Task #5 created successfully: B")
    log.result(log.call("TaskCreate", {"subject": "C"}), {"task": {"id": "6"}})
    log.result(log.call("TaskUpdate", {"taskId": "5", "status": "in_progress", "subject": "Bee"}))
    log.result(log.call("TaskUpdate", {"taskId": "4", "status": "deleted"}))
    log.result(log.call("TaskUpdate", {"taskId": "6", "status": "completed"}), {"success": False})
    log.result(log.call("TaskUpdate", {"taskId": "9", "status": "completed"}))
    assert todos_of(log) == [("5", "Bee", "in_progress"), ("6", "C", "pending")]


def test_a_compaction_is_the_summary_up_to_the_last_message_before_it(log):
    first, last = log.call("Read", {}), log.call("Read", {})
    log.result(last)
    log.result(first)
    log.add("system", subtype="compact_boundary")
    log.user("So far, so good.", isCompactSummary=True)
    log.reply()
    summary = log.read().facts[SESSION, "summary"]
    assert (summary["text"], summary["boundary"]) == ("So far, so good.", last)
