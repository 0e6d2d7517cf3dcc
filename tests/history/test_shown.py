import pytest

from session_browser.__main__ import main
from tests.revert.builders import as_hunks, as_text, exact, numbered


@pytest.fixture
def printed(project, capfd):
    def run(*words):
        assert main([*words, "--db", str(project.archive.path)]) == 0
        return capfd.readouterr()

    return run


def added(output):
    return [line[1:] for line in output.out.splitlines() if line.startswith("+") and line[1] != "+"]


@pytest.mark.parametrize("record", [exact, as_hunks()])
def test_reverted_work_is_left_out_of_the_sessions_diff_and_patch(project, printed, record):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="bad"), record).write("b", b"worse\n")
    session.turn().write("a", numbered(30, l2="bad", l20="good"), record).revert(1)
    for words in (["diff", session.id], ["export", session.id, "--format", "patch"]):
        output = printed(*words)
        assert (added(output), "Reverted work is left out" in output.err) == (["good"], True)
        assert added(printed(*words, "--with-reverted")) == ["bad", "good", "worse"]
    assert added(printed("diff", session.id, "--turn", "1")) == ["bad", "worse"]
    for name, mark in (("md", "reverted"), ("atif", "wholly reverted"), ("json", '"reverted": true')):
        assert mark in printed("export", session.id, "--format", name).out
    project.undo()
    assert added(printed("diff", session.id)) == ["bad", "good", "worse"]


def test_a_reverted_hunk_is_left_out_and_the_rest_are_numbered_as_shown(project, printed):
    project.write("a", numbered(40))
    session = project.session().turn().write("a", numbered(40, l2="one", l20="two", l38="three"))
    for hunk, rest in ((1, ["two", "three"]), (2, ["two"])):
        printed("revert", session.id, "--from", "1", "--hunk", str(hunk), "--yes")
        assert added(printed("diff", session.id)) == rest
    assert project.read("a") == numbered(40, l20="two")


def test_a_diff_has_a_committed_shell_edit(project, printed):
    project.write("a", numbered())
    project.commit()
    session = project.session().turn().shell("sed -i 's/line 2/two/' a && git commit -am Work")
    assert added(printed("diff", session.id, "--turn", "1")) == ["two"]


def test_a_diff_shows_nothing_of_todays_file(project, printed):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="two"), as_hunks(1))
    project.write("a", numbered(l2="two", l4="private"))
    assert "private" not in printed("diff", session.id).out


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("kind", ["bytes", "text", "hunks"])
def test_a_utf16_file_reverts_under_later_work(project, encoding, kind):
    def wide(data):
        return ("\ufeff" + data.decode().replace("\n", "\r\n")).encode(encoding)

    before, after = numbered(l1="café"), numbered(l1="café", l2="two")
    record = {"text": as_text, "hunks": as_hunks(normalised=True)}.get(kind)
    change = record("a", before, after) if record else exact("a", wide(before), wide(after))
    project.write("a", wide(after.replace(b"line 9", b"mine")))
    project.session().turn().record(change).revert(1)
    assert project.read("a") == wide(before.replace(b"line 9", b"mine"))
