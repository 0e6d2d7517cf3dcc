import os
import random
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Hunk, Kind, Side
from session_browser.export.patch import patch_of
from tests.export.building import changed, renamed

LETTERS = b"".join(b"%c\n" % letter for letter in b"abcdefghijklmnop")
NOISE = b"\0" + random.Random(1).randbytes(700)


def git_apply(folder, patch, *options):
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    command = ["git", "-c", "core.autocrlf=false", "apply", "--allow-empty", *options]
    done = subprocess.run(command, input=patch, cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, (done.stderr, patch)
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def applied(folder, files, changes, *options):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    patch, warnings = patch_of(changes)
    return git_apply(folder, patch, *options), "\n".join(warnings)


def hunks_only(path, *lines, start=None, vague=(), **more):
    return Change(path, Kind.EDIT, hunks=(Hunk(start, start, lines, vague),), **more)


CONTENTS = [None, b"", b"a\nb\n", b"a\r\nb\r\n", b"a\nb", b"caf\xe9\n", b"\xef\xbb\xbfa\rb\n", NOISE]


@pytest.mark.parametrize("before", CONTENTS, ids=range(len(CONTENTS)))
def test_any_content_becomes_any_other_and_back_byte_for_byte(tmp_path, before):
    wanted = {f"file {n}": after for n, after in enumerate(CONTENTS) if after != before}
    files = {name: before for name in wanted if before is not None}
    changes = [changed(name, before, after) for name, after in wanted.items()]

    assert applied(tmp_path, files, changes) == ({n: d for n, d in wanted.items() if d is not None}, "")
    assert git_apply(tmp_path, patch_of(changes)[0], "--reverse") == files


@pytest.mark.skipif(os.name == "nt", reason="Windows has neither these names nor modes")
@pytest.mark.parametrize("name", ["a b.txt", "café menü.md", 'say "x"\\y', "tab\there", "new\nline", "x b/y"])
@pytest.mark.parametrize("data", [b"", b"text\n", NOISE], ids=["empty", "text", "binary"])
def test_odd_names_are_created_made_executable_and_renamed(tmp_path, name, data):
    assert applied(tmp_path, {}, [changed(name, None, data)])[0] == {name: data}
    applied(tmp_path, {}, [changed(name, Side.of(data, 0o644), Side.of(data, 0o755))])
    assert applied(tmp_path, {}, [renamed(name, f"{name}2", data, data)])[0] == {f"{name}2": data}
    assert os.access(tmp_path / f"{name}2", os.X_OK)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc"), st.sampled_from(CONTENTS)), max_size=7)
)
def test_any_run_of_writes_deletes_and_renames_gives_the_final_files(steps):
    start = {"a": LETTERS, "b": b"other\n"}
    files, changes = dict(start), []
    for old, new, data in steps:
        if old in files and new not in files and data is not None:
            changes.append(renamed(old, new, files.pop(old), data))
        elif files.get(new) != data:
            changes.append(changed(new, files.pop(new, None), data))
        if data is not None:
            files[new] = data
    with tempfile.TemporaryDirectory() as folder:
        assert applied(Path(folder), start, changes)[0] == files


def test_hunks_without_line_numbers_apply_in_turn_even_across_a_rename(tmp_path):
    changes = [
        hunks_only("x", b" h\n", b"-i\n", b"+I\n", b" j\n"),
        Change("y", Kind.RENAME, hunks=(), original_path="x"),
        hunks_only("y", b"-I\n", b"+II\n"),
    ]
    files, warnings = applied(tmp_path, {"x": LETTERS}, changes, "--unidiff-zero")
    assert files == {"y": LETTERS.replace(b"i", b"II")}
    assert "--unidiff-zero: y" in warnings


def test_what_cannot_be_in_a_patch_is_named_and_spares_the_rest(tmp_path):
    changes = [
        changed("/etc/elsewhere", b"a\n", b"b\n"),
        changed(".git/config", b"a\n", b"b\n"),
        changed("blind", UNKNOWN, b"new\n"),
        changed("blind", b"new\n", b"newer\n"),
        Change("gone", Kind.DELETE, UNKNOWN, ABSENT),
        changed("fine", None, b"ok\n"),
    ]
    files, warnings = applied(tmp_path, {"blind": b"old\n", "gone": b"?\n"}, changes)
    assert files == {"blind": b"old\n", "gone": b"?\n", "fine": b"ok\n"}
    assert "/etc/elsewhere, .git/config" in warnings
    assert "not recorded: blind, gone" in warnings


def test_someone_elses_work_between_edits_is_left_out_with_a_warning(tmp_path):
    first = LETTERS.replace(b"a", b"A")
    theirs = first.replace(b"h", b"mine")
    changes = [changed("x", LETTERS, first), changed("x", theirs, theirs.replace(b"p", b"P"))]
    files, warnings = applied(tmp_path, {"x": LETTERS}, changes)
    assert files == {"x": first.replace(b"p", b"P")}
    assert "left out: x" in warnings


def test_someone_elses_work_on_the_same_line_is_included_with_a_warning(tmp_path):
    changes = [changed("x", b"1\n", b"2\n"), changed("x", b"3\n", b"4\n")]
    files, warnings = applied(tmp_path, {"x": b"1\n"}, changes)
    assert files == {"x": b"4\n"}
    assert "included: x" in warnings


def test_text_recorded_without_its_crlf_takes_it_from_the_exact_side(tmp_path):
    change = changed("x", b"a\r\nb\r\n", Side(Content.TEXT, b"a\nB\n"))
    files, warnings = applied(tmp_path, {"x": b"a\r\nb\r\n"}, [change])
    assert files == {"x": b"a\r\nB\r\n"}
    assert "Line ends" in warnings


def test_a_new_file_that_may_have_replaced_another_is_pointed_out():
    _, warnings = patch_of([changed("x", None, b"a\n", doubts=(Doubt.OVERWRITE,))])
    assert "--exclude" in warnings[0]


def test_the_option_suggested_for_inexact_whitespace_works(tmp_path):
    changes = [
        hunks_only("crlf", b" a\n", b"-b\n", b"+B\n", start=0, normalised=True),
        hunks_only("tabs", b"   a\n", b"-b\n", b"+B\n", start=0, vague=(0,)),
    ]
    start = {"crlf": b"a\r\nb\r\n", "tabs": b"\ta\nb\n"}
    files, warnings = applied(tmp_path, start, changes, "--ignore-whitespace")
    assert all(b"B" in data for data in files.values())
    assert "--ignore-whitespace: crlf" in warnings
    assert "--ignore-whitespace: tabs" in warnings
