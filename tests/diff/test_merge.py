from random import Random

from hypothesis import given
from hypothesis import strategies as st

from session_browser.diff.lines import diff, split
from session_browser.diff.merge import merged
from tests.diff.histories import Author
from tests.revert.builders import git_merge


@given(st.binary())
def test_only_a_line_feed_ends_a_line(data):
    lines = split(data)
    assert b"".join(lines) == data
    assert all(line.find(b"\n") == len(line) - 1 for line in lines[:-1])


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 3]))
def test_hunks_say_truly_where_they_are_on_both_sides(seed, context):
    author = Author(Random(seed), binary=True)
    after = author.edit(before := author.file())
    for hunk in diff(before, after, context):
        assert split(before)[hunk.old_start :][: len(hunk.old)] == hunk.old
        assert split(after)[hunk.new_start :][: len(hunk.new)] == hunk.new


def test_a_merge_is_that_of_git(tmp_path):
    for seed in range(100):
        author = Author(Random(seed))
        base = author.file()
        theirs = author.edit(base)
        ours = author.edit(theirs if seed % 4 == 0 else base)  # some changes are made on both sides
        assert merged(base, ours, theirs) == git_merge(tmp_path, base, ours, theirs), seed
