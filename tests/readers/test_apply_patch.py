import pytest
from hypothesis import given
from hypothesis import strategies as st

from session_browser.diff.lines import split
from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Doubt, Hunk, Kind, Side
from session_browser.readers.apply_patch import apply_chunks, parse_patch, patch_in_command, patch_paths


def envelope(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


def change(body):
    [file] = parse_patch(envelope(body))
    return file.change()


def placed(body, text, whole=True):
    return apply_chunks(parse_patch(envelope(f"*** Update File: f\n{body}"))[0].chunks, text, whole)


def test_an_added_file_has_its_text_and_may_have_replaced_one():
    added = change("*** Add File: a b.txt\n+one\x0c\u2028\n+\n")
    assert (added.path, added.before, added.doubts) == ("a b.txt", ABSENT, (Doubt.OVERWRITE,))
    assert added.after == Side.of("one\x0c\u2028\n\n".encode())


def test_an_added_file_sent_with_crlf_is_not_claimed_as_exact():
    assert change("*** Add File: a\r\n+one\r\n").after == Side(Content.TEXT, b"one\n")


def test_a_deleted_file_has_unknown_text():
    deleted = change("*** Delete File: a\n")
    assert (deleted.kind, deleted.before, deleted.after) == (Kind.DELETE, UNKNOWN, ABSENT)


def test_an_update_has_hunks_without_positions():
    updated = change("*** Update File: a\n@@ def f():\n x\n\n-y\n+z\n@@\n only context\n")
    assert updated.hunks == (Hunk(None, None, (b" x\n", b" \n", b"-y\n", b"+z\n")),)
    assert updated.normalised
    assert updated.doubts == (Doubt.LINE_ENDS,)


def test_a_move_is_a_rename_under_the_new_name():
    moved = change("*** Update File: a\n*** Move to: b\n")
    assert (moved.kind, moved.original_path, moved.path, moved.hunks) == (Kind.RENAME, "a", "b", ())
    assert Doubt.MODE in moved.doubts


def test_a_patch_can_add_a_file_that_holds_a_patch():
    added = change("*** Add File: a\n+*** Delete File: b\n+*** End Patch\n")
    assert added.after.data == b"*** Delete File: b\n*** End Patch\n"


@pytest.mark.parametrize(
    "patch",
    [
        "*** Begin Patch\n*** Add File: a\n+cut short\n",
        envelope("stray\n*** Delete File: a\n"),
        envelope("*** Add File: a\nunmarked\n"),
        envelope("*** Update File: a\n@@\nunmarked\n"),
    ],
)
def test_a_malformed_patch_is_refused_but_still_names_its_files(patch):
    with pytest.raises(ValueError, match="patch"):
        parse_patch(patch)
    assert patch_paths(patch) == ["a"]


def test_a_patch_is_found_in_a_command_that_does_nothing_else():
    patch = envelope("*** Add File: a\n+$HOME\n")
    assert patch_in_command(f"cd 'my src' && apply_patch <<'EOF'\n{patch}EOF\n") == ("my src", patch)
    assert patch_in_command(f"apply_patch <<'EOF'\n{patch}EOF\nrm b") is None
    assert patch_in_command(f"apply_patch <<EOF\n{patch}EOF") is None


def test_placing_gives_line_numbers_and_three_lines_of_context():
    [hunk], _ = placed("@@\n-5\n+five\n", b"1\n2\n3\n4\n5\n6\n7\n8\n9\n")
    assert (hunk.old_start, hunk.new_start) == (1, 1)
    assert b"".join(hunk.lines) == b" 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"


@pytest.mark.parametrize(
    ("body", "before", "after"),
    [
        ("@@\n-x\n+y\n", b"x\nx\n", b"y\nx\n"),
        ("@@ b\n-x\n+y\n", b"a\nx\nb\nx\n", b"a\nx\nb\ny\n"),
        ("@@\n-x\n+y\n*** End of File\n", b"x\nx\n", b"x\ny\n"),
        ("@@\n-x\n+y\n", b"x \nx\n", b"x \ny\n"),
        ("@@\n a\n-x\n+y\n", b"  a\r\nx\r\nb\r\n", b"a\ny\nb\r\n"),
        ("@@ a\n+y\n", b"a\nb\n", b"a\nb\ny\n"),
        ("@@\n-a\n+y\n", b"a\nb", b"y\nb\n"),
        ("@@\n-a\n+y\n", b"a\nb\n\n", b"y\nb\n"),
        ("@@\n-a\n+y\n \n", b"a\n", b"y\n"),
    ],
)
def test_placing_does_what_the_tool_does(body, before, after):
    assert placed(body, before)[1] == after


@pytest.mark.parametrize("body", ["@@\n-z\n+y\n", "@@\n+y\n", "@@\n-b\n+y\n", "@@\n-a\n*** End of File\n"])
def test_the_first_lines_of_a_file_do_not_place_what_depends_on_the_rest(body):
    assert placed(body, b"a\nb \n", whole=False) is None


@given(
    st.text("ab \r\n", max_size=30),
    st.lists(st.sampled_from(["@@", " a", " ", "-a", "-b", "-", "+c", "+"]), max_size=6),
)
def test_reversing_placed_hunks_gives_the_original_bytes(text, body):
    if result := placed("".join(line + "\n" for line in body), text.encode()):
        lines = split(result[1])
        for hunk in reversed(result[0]):
            where = slice(hunk.new_start, hunk.new_start + len(hunk.new))
            assert lines[where] == hunk.new
            lines[where] = hunk.old
        assert b"".join(lines) == text.encode()
