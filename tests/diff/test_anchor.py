from session_browser.diff.anchor import anchor_at, find


def lines(text):
    return [word.encode() + b"\n" for word in text.split()]


def test_a_common_line_is_told_from_its_like_by_its_neighbours():
    anchor = anchor_at(lines("first } second } third }"), 3)
    assert find(anchor, lines("new } more } first } second } third }"))[:2] == (7, True)


def test_a_rewritten_line_is_placed_between_its_neighbours():
    anchor = anchor_at(lines("alpha beta gamma"), 1)
    assert find(anchor, lines("new alpha other gamma"))[:2] == (2, False)


def test_nothing_is_found_in_an_unrelated_file():
    assert find(anchor_at(lines("alpha } gamma"), 1), lines("one two three }")) is None
