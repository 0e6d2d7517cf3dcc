"""What commands did, known without the recorder."""

import json

import pytest

from session_browser.history.blame import blame
from tests.revert.builders import as_hunks, exact, numbered, outcomes

CODE = b"a(1);\n\nb(2);\n\nugly( 3 );\n\nd(4);\n\ne(5);\n"
FORMAT = "prettier --write a.js"


@pytest.fixture
def start(project):
    project.write("a.js", CODE)
    project.write("b.txt", numbered())
    project.commit()
    return files(project)


def files(project):
    return {name: data for name, data in project.tree().items() if not name.startswith(".git/")}


def tidy(project):
    project.write("a.js", project.read("a.js").replace(b"( ", b"(").replace(b" )", b")"))


def edit(session, old, new, record=exact):
    return session.write("a.js", session.project.read("a.js").replace(old, new), record)


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "sed -i 's/line 1/first/' b.txt",
        "grep -rl line --include='*.txt' . | xargs sed -i -E 's/line (.)$/row \\1/'",
        "echo more >> b.txt",
        "cat > b.txt <<'EOF'\nall new\nEOF",
        "mkdir -p new/er && echo made > new/er/c.txt",
        "git rm -q b.txt",
        "mkdir docs && git mv b.txt docs",
        "cp b.txt c.txt",
    ],
)
def test_a_shell_edit_is_reverted(project, start, line, committed):
    session = project.session().turn().shell(line + "\ngit add -A; git commit -m Work" * committed)
    session.revert(1)
    assert files(project) == start
    assert sorted(path.name for path in project.root.iterdir()) == [".git", "a.js", "b.txt"]
    assert session.marks() == ["wholly"]
    project.undo()
    assert (files(project) != start, session.marks()) == (True, ["no"])


def test_the_persons_work_before_and_after_a_substitution_stays(project, start):
    project.write("b.txt", numbered(l9="before"))
    session = project.session().turn().shell("sed -i 's/line 2/two/' b.txt")
    project.write("b.txt", numbered(l2="two", l5="after", l9="before"))
    project.write("a.js", b"mine();\n")
    project.commit()
    session.revert(1)
    assert files(project) == {"a.js": b"mine();\n", "b.txt": numbered(l5="after", l9="before")}


def test_a_script_between_a_clean_tree_and_the_turns_commit_is_the_turns(project, start):
    session = project.session().turn().shell("git status")
    session.shell("perl -e 'open F, \">b.txt\"; print F 1'").shell("git commit -am Work").revert(1)
    assert files(project) == start


def test_without_that_proof_its_change_is_listed_and_goes_only_if_included(project, start):
    session = project.session().turn().shell("perl -e 'open F, \">b.txt\"; print F 1'")
    plan = session.plan(1)
    assert (outcomes(plan), "perl -e" in plan.files[0].reason) == ({"b.txt": "skipped"}, True)
    session.revert(1, included=frozenset({"b.txt"}))
    assert files(project) == start


def test_an_edit_is_reverted_under_the_name_that_a_later_command_gave_its_file(project, start):
    session = project.session().turn().write("b.txt", numbered(l2="two")).turn().shell("mv b.txt c.txt")
    session.revert(1)
    assert files(project) == {"a.js": CODE, "c.txt": numbered()}


@pytest.mark.parametrize("record", [exact, as_hunks(1)])
def test_the_formatter_is_part_of_its_turn(project, start, record):
    session = edit(project.session().turn(), b"a(1)", b"a( 10 )", record)
    tidy(project)
    session.run(FORMAT)
    assert session.plan(1).warnings == []
    assert blame(project.archive, project.root / "a.js").authors[0].turn.number == 1
    session.revert(1)
    assert files(project) == start


def test_so_is_a_formatting_hook(project, start):
    hooks = {"PostToolUse": [{"hooks": [{"type": "command", "command": "npx prettier --write ."}]}]}
    project.write(".claude/settings.json", json.dumps({"hooks": hooks}).encode())
    session = edit(project.session().turn(), b"a(1)", b"a( 10 )")
    tidy(project)
    session.revert(1)
    assert project.read("a.js") == CODE


def test_the_persons_formatting_causes_no_conflict_and_stays(project, start):
    session = edit(project.session().turn(), b"a(1)", b"a( 10 )")
    tidy(project)
    session.revert(1)
    assert project.read("a.js") == CODE.replace(b"( 3 )", b"(3)")


def test_a_real_change_to_a_formatted_line_is_a_conflict(project, start):
    session = edit(project.session().turn(), b"a(1)", b"a( 10 )").run(FORMAT)
    project.write("a.js", CODE.replace(b"a(1)", b"a(11)"))
    assert outcomes(session.plan(1)) == {"a.js": "conflict"}


@pytest.mark.parametrize("turn", [1, 2])
def test_each_turn_has_its_own_formatting(project, start, turn):
    session = project.session()
    for old, new in ((b"a(1)", b"a( 10 )"), (b"e(5)", b"e( 50 )")):
        edit(session.turn(), old, new, as_hunks(1))
        tidy(project)
        session.run(FORMAT)
    session.revert(turn)
    first = CODE.replace(b"a(1)", b"a(10)").replace(b"( 3 )", b"(3)")
    assert project.read("a.js") == {1: CODE.replace(b"e(5)", b"e(50)"), 2: first}[turn]


def test_an_import_that_a_sorter_moved_goes_too(project):
    old, new, rest = b'import a from "a";\n', b'import z from "z";\n', b"\nrun(a);\n"
    project.write("a.js", old + rest)
    session = project.session().turn().write("a.js", new + old + rest)
    project.write("a.js", old + new + rest)
    session.run("biome check --write .").revert(1)
    assert project.read("a.js") == old + rest


def test_a_colleagues_formatting_that_was_pulled_is_not_the_turns(project, start):
    project.git("switch", "-qc", "theirs")
    tidy(project)
    project.commit()
    project.git("switch", "-q", "-")
    session = project.session().turn().write("b.txt", b"new\n").run("npm run format")
    project.git("merge", "-q", "theirs")
    assert outcomes(session.plan(1)) == {"b.txt": "restored"}


@pytest.mark.parametrize("own", ["/home/dev/.claude/plans/otter.md", "/tmp/scratch.py"])
def test_the_agents_own_files_are_left_alone_and_block_nothing(project, own):
    plan = project.session().turn().record(exact(own, None, b"x\n")).write("a", b"a\n").plan(1)
    assert (outcomes(plan), plan.warnings) == ({own: "skipped", "a": "deleted"}, [])


def test_later_work_on_a_line_that_the_turn_only_formatted_is_no_conflict(project, start):
    session = edit(project.session().turn(), b"a(1)", b"a( 10 )")
    tidy(project)
    edit(session.run(FORMAT).turn(), b"ugly(3)", b"ugly(30)").revert(1)
    assert project.read("a.js") == CODE.replace(b"( 3 )", b"(30)")
