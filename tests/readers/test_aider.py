import random
import shutil
from datetime import datetime

import pytest

from session_browser.domain.changes import Fidelity
from session_browser.domain.messages import Tokens
from session_browser.domain.records import Checkpoint, MessageRecord, UsageRecord
from session_browser.ingest.discovery import discover
from session_browser.readers.aider import AiderReader
from session_browser.readers.contract import Home
from tests.ingest.support import copy_home, write
from tests.readers.bench import aged, calls, edits, kinds, project_fixture, stored, titles  # noqa: F401
from tests.revert.builders import numbered, outcomes

READER = AiderReader()
NAME = ".aider.chat.history.md"
BEFORE, AFTER = numbered(), numbered(l3="three")


def block(old="line 3\n", new="three\n", path="a.txt"):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n"


class Log:
    """Writes a history as Aider does."""

    def __init__(self, project):
        self.project, self.text = project, ""

    def start(self, command="aider", time="2026-03-01 10:00:00"):
        self.text += f"\n# aider chat started at {time}\n\n"
        return self.says(command, "Aider v0.86.1", "Main model: model-a with diff edit format")

    def says(self, *messages):
        self.text += "".join(f"> {message}".rstrip() + "  \n" for message in messages)
        return self

    def typed(self, text):
        self.text += "\n" + "".join(f"#### {line}  \n" for line in text.split("\n"))
        return self

    def reply(self, text):
        self.text += f"\n{text.strip()}\n\n"
        return self.says(
            "Tokens: 3.2k sent, 1.0k cache hit, 21 received. Cost: $0.01 message, $0.01 session."
        )

    def edit(self, reply, data=AFTER, path="a.txt"):
        return self.typed("Change it").reply(reply).applied(data, path)

    def applied(self, data, path="a.txt"):
        self.project.write(path, data)
        return self.says(f"Applied edit to {path}")

    def commit(self):
        self.last = self.project.commit()[:7]
        return self.says(f"Commit {self.last} Work")

    def load(self):
        assert self.project.load(write(self.project.root / NAME, self.text.encode())).problems == []
        return stored(self.project)[0]


@pytest.fixture
def log(project):
    project.write(".gitignore", b".aider*\n")
    project.write("a.txt", BEFORE)
    project.commit()
    return Log(project).start()


@pytest.fixture
def sample(tmp_path):
    return copy_home("aider-runs", tmp_path) / "shop" / NAME


def revert(project, *numbers):
    plan = project.plan(stored(project)[0]["uid"], *numbers or [1])
    if not plan.blocked:
        project.apply(plan)
    return plan


def test_a_commit_restores_exact_bytes_even_once_the_repository_is_gone(project, log):
    project.write("a.txt", old := b"\xef\xbb\xbfmine\r\n\xb2")
    log.typed("Rewrite it").reply("a.txt\n```\nnew\n```\n\nb.txt\n```\nb\n```")
    log.says("Committing a.txt before applying edits.").commit()
    log.says("b.txt", "Create new file? (Y)es/(N)o [Yes]: y").applied(b"new\n").applied(b"b\n", "b.txt")
    log.commit().load()
    shutil.rmtree(project.root / ".git")
    log.text = "\n" + log.text  # so that it is read again from its start
    assert [change.fidelity for change in edits(log.load())[0]] == [Fidelity.EXACT] * 2
    assert revert(project).warnings == []
    assert (project.read("a.txt"), project.read("b.txt")) == (old, None)


def test_line_ends_that_git_converts_follow_the_disk(project, log):
    project.git("config", "core.autocrlf", "true")
    log.edit(block(), AFTER.replace(b"\n", b"\r\n")).commit().load()
    revert(project)
    assert project.read("a.txt") == BEFORE.replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    "reply", [block(), "```diff\n--- a.txt\n+++ a.txt\n@@ ... @@\n line 2\n-line 3\n+three\n```"]
)
def test_without_its_commit_an_edit_is_placed_by_its_text_with_a_warning(project, log, reply):
    log.edit(reply).says("Commit 1234567 Work").load()
    shutil.rmtree(project.root / ".git")
    assert any("found by its text alone" in warning for warning in revert(project).warnings)
    assert project.read("a.txt") == BEFORE


def test_a_whole_file_without_a_commit_is_refused(project, tmp_path):
    session = Log(project).start().edit("a.txt\n```\nnew\n```", b"new\n").load()
    assert edits(session)[0][0].after.data == b"new\n"
    assert outcomes(revert(project)) == {"a.txt": "unknown"}
    assert project.read("a.txt") == b"new\n"


def test_the_persons_work_inside_a_commit_is_not_taken_for_the_agents(project, log):
    log.edit(block(), numbered(l3="three", l9="mine")).commit().load()
    revert(project)
    assert project.read("a.txt") == numbered(l9="mine")


def test_a_hash_that_now_means_another_commit_proves_nothing(project, log):
    log.edit(block()).says(f"Commit {project.commit()[:7]} Something else")
    assert edits(log.load())[0][0].fidelity is Fidelity.PATCH


@pytest.mark.parametrize("in_git", [True, False])
def test_an_undone_turn_is_marked_and_reverting_it_leaves_a_later_twin(project, log, in_git):
    log.edit(block()).commit().typed("/undo").says(f"Removed: {log.last} Work", "Now at:  0000000 Work")
    project.git("reset", "--hard", "HEAD~1")
    log.edit(block()).commit()
    if not in_git:
        shutil.rmtree(project.root / ".git")
    assert [turn["facts"][5] for turn in log.load()["each turn"]] == [True, False]
    revert(project, 1)
    assert project.read("a.txt") == AFTER
    revert(project, 1, 2)
    assert project.read("a.txt") == BEFORE


def test_only_the_blocks_that_matched_are_edits(project, log):
    missed = block("nothing\n", "x\n", "b.txt")
    log.typed("Go").reply(block() + "\n" + missed).says("The LLM did not conform to the edit format.")
    quoted = missed.split("```\n")[1]
    log.says(f"# 1 SEARCH/REPLACE block failed to match!\n\n{quoted}\n# The other 1 SEARCH/REPLACE block was")
    log.typed("Try").reply(block()).says("Did not apply edit to a.txt (--dry-run)")
    session = log.load()
    assert [[change.path for change in turn] for turn in edits(session)] == [["a.txt"], []]
    assert ["error" in call for call in calls(session)] == [True, False]


@pytest.mark.parametrize("stripped", [False, True])
def test_each_run_with_input_is_a_session_and_only_prompts_start_turns(project, sample, stripped):
    if stripped:
        write(sample, b"\n".join(line.rstrip() for line in sample.read_bytes().split(b"\n")))
    project.load(sample)
    first, second = sorted(stored(project), key=lambda session: len(session["source_id"]))
    assert titles(first) == ["Change line 3 and keep the rest", "/ask Why?"]
    assert kinds(first, 2) == ["prompt", "thinking", "text", "notice", "notice"]
    assert [call.get("effects") for call in calls(first)] == [None, None, "unrecorded"]
    assert (titles(second), second["model"], second["workspace"]) == (
        ["Hello"],
        "model-a",
        str(sample.parent),
    )
    assert first["created_at"] == datetime(2026, 3, 1, 10).timestamp() * 1000
    assert "sk-made-up" not in repr(first)


def test_usage_is_read_and_an_append_reads_only_the_open_exchange(sample):
    *records, checkpoint = READER.read(sample, None)
    assert next(r for r in records if isinstance(r, UsageRecord)).tokens == Tokens(2200, 21, 1000, 0)
    write(sample, sample.read_bytes() + b"\n#### More \xb2  \n\n#### Hal")
    more = [r for r in READER.read(sample, checkpoint.cursor) if isinstance(r, MessageRecord)]
    assert [r.parts[0].text for r in more if r.role == "user"] == ["Hello", "More \ufffd"]


def test_a_command_opens_a_turn_only_if_its_output_went_into_the_chat(log):
    log.typed("!ls").typed("/run make").says("Added 2 lines of output to the chat.").typed("/commit").commit()
    session = log.load()
    assert (titles(session), edits(session)) == (["/run make"], [[]])


def test_a_shortened_history_is_read_again(project, log):
    short = log.typed("One").reply("Yes").text
    log.typed("Two").load()
    log.text = short
    assert [turn["facts"][6] for turn in log.load()["each turn"]] == [False, True]


def test_the_override_is_the_only_root_and_names_no_project(project, sample, tmp_path, monkeypatch):
    moved = sample.rename(tmp_path / "history.txt")
    assert (
        READER.roots(Home(tmp_path)) == READER.roots(Home(tmp_path, {"AIDER_CHAT_HISTORY_FILE": "x"})) == []
    )
    monkeypatch.setenv("AIDER_CHAT_HISTORY_FILE", str(moved))
    home = Home(tmp_path, {"AIDER_CHAT_HISTORY_FILE": str(moved)})
    assert [found.path for found in discover(home=home).found] == [moved]
    project.load(moved)
    assert stored(project)[0]["workspace"] is None


def test_damage_never_raises(sample):
    chance, original = random.Random(1), sample.read_bytes().split(b"\n")
    for _ in range(300):
        lines = list(original)
        for _ in range(6):
            at, other = chance.randrange(len(lines)), chance.choice(original)
            lines[at] = chance.choice([b"", other, other[: chance.randrange(40)], b"\xff\0" + other])
        *_, last = READER.read(aged(write(sample, b"\n".join(lines[chance.randrange(12) :]))), None)
        assert isinstance(last, Checkpoint)
