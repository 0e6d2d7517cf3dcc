import json

import pytest

from session_browser.domain.errors import Invalid, NotFound
from session_browser.export import excerpts
from session_browser.export.formats import export_to_file, export_to_folder
from session_browser.export.job import Choices, Detail, Progress, Stopped, format_turns, parse_turns
from session_browser.store import messages, sessions
from tests.cli.running import CommandLine
from tests.export.building import exported, import_bytes, import_recording
from tests.export.planted import plant


def test_turns_are_given_as_numbers_and_ranges():
    assert format_turns(parse_turns("7, 1 - 3 4")) == "1-4, 7"
    for wrong in ("", "0", "3-1", "two", "1-"):
        with pytest.raises(Invalid):
            parse_turns(wrong)


def test_what_is_left_out_is_counted_where_it_was(archive):
    plant(archive)
    text = exported(archive, "md", turns=frozenset({1}), without=frozenset(Detail)).decode()
    assert "This is turn 1 of the session, with 1 other turn left out." in text
    assert "Left out here: 1 thought, 2 tool calls." in text
    assert "Left out here: the changes to 4 files." in text
    assert not any(word in text for word in ("I have", "DB_PASSWORD", "removed.py", "Log in"))
    with pytest.raises(NotFound, match="no turn 3"):
        exported(archive, "md", turns=frozenset({3}))


def test_a_patch_of_chosen_turns_has_only_their_files(archive):
    plant(archive)
    patch = exported(archive, "patch", turns=frozenset({2}))
    assert (patch.count(b"diff --git"), b"clean.py" in patch) == (1, True)


def test_a_stopped_export_leaves_the_earlier_file(archive, tmp_path):
    plant(archive)
    (folder := tmp_path / "out").mkdir()
    (folder / "a.md").write_text("earlier")
    (progress := Progress()).stop()
    with pytest.raises(Stopped):
        export_to_file(archive, "s", "md", folder / "a.md", progress=progress)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.md": "earlier"}


def test_stopping_many_keeps_those_finished(archive, tmp_path):
    plant(archive), plant(archive, "t")
    with archive.reading():
        uids = [session.uid for session in sessions.listing()]
    written = export_to_folder(archive, uids, "md", tmp_path / "out", Choices(), progress := Progress(2))
    path, _ = next(written)
    progress.stop()
    with pytest.raises(Stopped):
        next(written)
    assert (list(path.parent.iterdir()), progress.fraction) == ([path], 0.5)
    assert path.name == f"2023-11-14-rotate-{uids[0][-12:]}.md"


def test_the_command_line_exports_many_into_a_folder(archive, tmp_path, capsys):
    plant(archive), plant(archive, "t")
    cli = CommandLine(archive.path, capsys)
    code, out, err = cli("export", "--listed", "--format", "html", "-o", tmp_path / "out")
    assert (code, sorted(out.split())) == (0, sorted(map(str, (tmp_path / "out").iterdir())))
    assert (len(out.split()), "can miss things" in err) == (2, True)
    for wrong in (["s", "t"], [], ["s", "--turns", "x"], ["s", "--without", "diffs"]):
        assert cli("export", *wrong, "--format", "json")[0] == 2


def test_a_turn_is_copied_as_masked_markdown(archive):
    plant(archive)
    text, _ = excerpts.of_turns(archive, "s", frozenset({2}), Progress())
    assert text.startswith("## Turn 2: Log in with \\[masked:password\\] at Initech\n")
    assert "```diff\n@@ -1 +1 @@\n-one\n+two\n```" in text


def test_our_reader_takes_a_trajectory_back(archive, fresh, tmp_path):
    def told(where, uid):
        with where.reading():
            session = sessions.resolve(uid)
            titles = [turn.title for turn in messages.turns(session)]
            return session.title, titles, len(sessions.subagents(session.id)), sessions.usage(session)

    import_recording(archive, "claude-code-subagent")
    with archive.reading():
        uid = max(sessions.listing(), key=lambda session: len(sessions.children(session))).uid
    data = exported(archive, "atif", uid)
    steps = json.loads(data)["steps"]
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
    assert import_bytes(fresh, tmp_path / "out.atif.json", data).problems == []
    with fresh.reading():
        (copy,) = sessions.listing()
    assert told(fresh, copy.uid) == told(archive, uid)


def test_an_earlier_trajectory_of_ours_can_be_replaced(archive, tmp_path):
    plant(archive)
    export_to_file(archive, "s", "atif", path := tmp_path / "out.atif.json")
    export_to_file(archive, "s", "atif", path, Choices(turns=frozenset({2})))
    assert [step["source"] for step in json.loads(path.read_bytes())["steps"]] == ["user", "agent"]
