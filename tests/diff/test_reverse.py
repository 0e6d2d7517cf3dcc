"""Placing hunks. Each letter of a word stands for a line."""

import pytest

from session_browser.diff.reverse import reverse
from tests.revert.builders import as_hunks, exact


def text(letters):
    return b"".join(letter.encode() + b"\n" for letter in letters)


def reverted(before, after, now, context=1, later=()):
    reversal = reverse(as_hunks(context)("a", text(before), text(after)), text(now), later)
    return reversal.result().decode().replace("\n", "") if reversal.clean else None


@pytest.mark.parametrize("context", [1, 3])
@pytest.mark.parametrize(
    ("now", "result"),
    [
        ("abcdXfghi", "abcdefghi"),
        ("123abcdXfghi", "123abcdefghi"),
        ("cdXfghi", "cdefghi"),
        ("ab1dXf2hi", "ab1def2hi"),
        ("abcdefghi", "abcdefghi"),
        ("1abcdefghi", "1abcdefghi"),
        ("abc1Xfghi", None),
        ("abcdYfghi", None),
        ("abcdXfghiabcdXfghi", None),
    ],
)
def test_a_hunk_is_placed_where_that_is_certain(context, now, result):
    assert reverted("abcdefghi", "abcdXfghi", now, context) == result


@pytest.mark.parametrize(("before", "after", "now"), [("a", "aa", "a123a"), ("abc", "abXc", "abc1Xc")])
def test_added_lines_that_are_still_nearby_are_not_called_reverted(before, after, now):
    assert reverted(before, after, now) is None


def test_a_distant_twin_of_the_earlier_lines_does_not_pass_for_a_revert():
    assert reverted("abc", "abXc", "aXc" + "." * 30 + "bc") is None


def test_a_later_copy_of_the_line_above_is_not_taken_for_it():
    assert reverted("abcd", "abXcd", "ab1bXcd") is None


def test_a_part_of_a_hunk_that_was_moved_away_from_the_rest_is_refused():
    assert reverted("abcdefgh", "abcXdefgh", "ab1efghcXd", context=3) is None


@pytest.mark.parametrize("record", [exact, as_hunks(3)])
def test_lines_that_a_later_edit_wrote_are_not_taken_for_those_of_the_hunk(record):
    later = [record("a", text("abcXdefghijk"), text("ab1efghicXdjk"))]
    assert reverted("abcdefghijk", "abcXdefghijk", "ab1efghicXdjk", later=later) is None


def test_a_later_edit_that_copied_the_hunk_does_not_make_its_place_doubtful():
    later = [exact("a", text("abcXdef"), text("abcXdef12cXd"))]
    assert reverted("abcdef", "abcXdef", "abcXdef12cXd") is None
    assert reverted("abcdef", "abcXdef", "abcXdef12cXd", later=later) == "abcdef12cXd"
