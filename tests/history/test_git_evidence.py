import subprocess

import pytest
from msgspec.structs import replace

from session_browser.domain.changes import Change, Doubt, Hunk, Kind
from session_browser.domain.messages import Effects
from session_browser.history.shown import shown_changes
from session_browser.store import sessions
from tests.revert.builders import as_hunks, as_text, blind, exact, numbered, outcomes


def as_new(path, _before, after):
    return replace(exact(path, None, after), doubts=(Doubt.OVERWRITE,))


def function(name, retries):
    return (
        f"def {name}():\n    link = connect()\n    link.retries = {retries}\n    return link\n\n\n".encode()
    )


def shown(session):
    with session.project.archive.reading():
        return shown_changes(sessions.resolve(session.id), None).changes


def test_a_commit_places_a_hunk_among_twins(project):
    project.write("a", before := b"x\nb\na\nx\n" + b"x\na\nb\nx\n" + b"x\nb\na\nx\n")
    project.commit()
    project.session().turn().write("a", b"x\nb\na\nx\n" * 3, as_hunks(1)).revert(1)
    assert project.read("a") == before


def test_a_twin_that_took_the_place_of_the_edited_lines_is_not_changed(project):
    project.write("db.py", function("reader", 1) + function("writer", 5))
    project.commit()
    session = (
        project.session().turn().write("db.py", function("reader", 5) + function("writer", 5), as_hunks(1))
    )
    project.write("db.py", function("writer", 5))
    assert outcomes(session.plan(1)) == {"db.py": "conflict"}


def test_a_commit_gives_back_the_tabs_that_hunks_show_as_spaces(project):
    project.write("a.go", before := b"f {\n\t  old\n\tend\n")
    project.commit()
    project.write("a.go", b"f {\n\tnew\n\tend\n")
    hunk = Hunk(0, 0, (b" f {\n", b"-    old\n", b"+  new\n", b"   end\n"), vague=(1, 2, 3))
    session = project.session().turn().record(Change("a.go", Kind.EDIT, hunks=(hunk,), normalised=True))
    assert session.plan(1).warnings == []
    session.revert(1)
    assert project.read("a.go") == before


def test_a_commit_gives_back_mixed_line_ends(project):
    project.write("a", before := b"a\r\nb\nc\r\n")
    project.commit()
    project.session().turn().write("a", b"a\r\nb\r\nC\r\n", as_text).revert(1)
    assert project.read("a") == before


def test_a_committed_version_does_not_change_the_line_ends_that_the_disk_has(project):
    project.write("a", b"a\nb\n")
    project.commit()
    project.write("a", before := b"a\r\nb\r\n")
    project.session().turn().write("a", b"a\r\nB\r\n", as_text).revert(1)
    assert project.read("a") == before


def in_worktree(project):
    project.git("worktree", "add", "-q", "../tree")
    project.root = project.root.with_name("tree")


def cloned(*options):
    def clone(project):
        project.git("config", "uploadpack.allowFilter", "true")
        project.git("clone", "-q", *options, project.root.as_uri(), "../clone")
        project.root = project.root.with_name("clone")

    return clone


def with_filter(project):
    project.git("config", "filter.seal.clean", "base64")
    project.git("config", "filter.seal.smudge", "base64 -d")
    project.write(".gitattributes", b"a filter=seal\n")


def has_reftable(tmp_path):
    return not subprocess.run(
        ["git", "init", "--ref-format=reftable", tmp_path / "x"], capture_output=True
    ).returncode


REPOSITORIES = {
    "sha256": (["--object-format=sha256"], None, None),
    "reftable": (["--ref-format=reftable"], None, None),
    "worktree": ([], None, in_worktree),
    "shallow": ([], None, cloned("--depth=1")),
    "partial": ([], None, cloned("--filter=blob:none")),
    "filter": ([], with_filter, None),
    "autocrlf": ([], lambda project: project.git("config", "core.autocrlf", "true"), None),
    "eol": ([], lambda project: project.write(".gitattributes", b"a text eol=crlf\n"), None),
}


@pytest.mark.parametrize("kind", REPOSITORIES)
def test_an_overwrite_goes_back_to_what_a_checkout_would_write(project, tmp_path, kind):
    options, configure, afterwards = REPOSITORIES[kind]
    if kind == "reftable" and not has_reftable(tmp_path):
        pytest.skip("needs git 2.45")
    project.git("init", "-q", *options)
    project.write("a", before := b"one\r\ntwo\r\n")
    if configure:
        configure(project)
    project.commit()
    if afterwards:
        afterwards(project)
    project.session().turn().write("a", b"new\n", as_new).revert(1)
    assert project.read("a") == before


def test_a_file_of_a_nested_repository_is_looked_up_there(project):
    project.write("lib/a", b"theirs\n")
    project.commit("lib")
    project.commit()
    project.session().turn().write("lib/a", b"new\n", as_new).revert(1)
    assert project.read("lib/a") == b"theirs\n"


def test_a_large_file_that_is_not_stored_here_is_neither_deleted_nor_replaced_by_its_pointer(project):
    project.write("a", b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 3\n")
    project.commit()
    assert outcomes(project.session().turn().write("a", b"new\n", as_new).plan(1)) == {"a": "unknown"}


def test_browsing_runs_nothing_that_the_repository_configures(project, tmp_path):
    project.write("a.py", b"x = 1\n")
    project.commit()
    project.write(".gitattributes", b"* filter=spy\n")
    session = project.session().turn().shell("sed -i s/1/2/ *.py").write("a.py", b"x = 3\n", as_hunks())
    for key in ("filter.spy.clean", "filter.spy.smudge", "core.fsmonitor"):
        project.git("config", key, f"touch {tmp_path}/ran; cat")
    assert [change.path for change in shown(session)] == ["a.py"]
    assert not (tmp_path / "ran").exists()


def test_a_status_shows_whether_a_file_was_new(project):
    project.write("a", b"a\n")
    project.commit()
    project.write("notes", b"mine\n")
    session = project.session().turn().shell("git status --short").write("b", b"b\n", as_new)
    assert (outcomes(session.plan(1)), session.plan(1).warnings) == ({"b": "deleted"}, [])
    assert outcomes(session.turn().write("notes", b"new\n", as_new).plan(2)) == {"notes": "unknown"}


def test_a_file_that_a_command_did_not_find_was_new(project):
    session = project.session().turn().write("a", b"first\n")
    project.remove("a")
    session.turn().run("cat a", Effects.NONE, "cat: a: No such file or directory").write(
        "a", b"new\n", as_new
    )
    assert (outcomes(session.plan(2)), session.plan(2).warnings) == ({"a": "deleted"}, [])


def test_a_blind_write_on_a_clean_tree_goes_back_without_a_question(project):
    project.write("a", b"old\n")
    project.commit()
    project.session().turn().shell("git status").write("a", b"new\n", blind).revert(1)
    assert project.read("a") == b"old\n"


def test_an_amended_commit_is_not_taken_for_the_earlier_version(project):
    project.write("a", numbered())
    project.commit()
    session = project.session().turn().write("b", b"b\n", as_new)
    project.git("add", "b")
    project.git("commit", "-q", "--amend", "--no-edit")
    assert outcomes(session.plan(1)) == {"b": "deleted"}


@pytest.fixture
def experiment(project):
    """A turn on a branch removes a line that only the branch had, and adds another. Then back to main."""
    project.git("init", "-qb", "main")
    project.write("a", numbered())
    project.write("b", numbered())
    project.commit()
    project.git("switch", "-qc", "experiment")
    project.write("a", numbered(l5="line 5\nskip_login = True"))
    project.commit()

    def work(**facts):
        session = project.session(**facts).turn().write("a", numbered()).write("b", numbered(l2="better"))
        project.commit()
        project.git("switch", "-q", "main")
        return session

    return work


@pytest.mark.parametrize("facts", [{"branch": "experiment"}, {}])
def test_work_of_another_branch_is_refused_and_the_branch_named(experiment, facts):
    plan = experiment(**facts).plan(1)
    assert outcomes(plan) == {"a": "conflict", "b": "conflict"}
    assert "on the branch experiment" in plan.files[0].reason


@pytest.mark.parametrize("squashed", [False, True])
def test_merged_work_reverts_as_usual(experiment, project, squashed):
    session = experiment(branch="experiment")
    project.git("merge", "-q", "experiment", *["--squash"] * squashed)
    project.commit()
    project.git("branch", "-qD", "experiment")
    session.revert(1)
    assert project.read("b") == numbered()
