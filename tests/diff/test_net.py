from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from session_browser.diff.lines import count_changed, count_lines, diff, split
from session_browser.diff.net import hunks_of, net_changes
from session_browser.domain.changes import Kind, Side
from tests.diff.histories import Author
from tests.revert.builders import as_hunks, exact, numbered

RECORDS = {"whole": [exact], "hunks": [as_hunks(1), as_hunks(3)], "mixed": [exact, as_hunks(1), as_hunks(3)]}


def history(random, records):
    author = Author(random, binary=True)
    files = {name: author.file() for name in "ab"}
    start, edits = dict(files), []
    for number in range(random.randint(1, 8)):
        name = random.choice([*files, *files, "a"])
        before = files.pop(name, None)
        after = author.file() if before is None else None if random.random() < 0.1 else author.edit(before)
        change = random.choice(records)(name, before, after)
        if change.kind is Kind.EDIT and random.random() < 0.15:
            change = replace(change, path=f"moved-{number}", kind=Kind.RENAME, original_path=name)
        files |= {} if after is None else {change.path: after}
        edits.append(change)
    return start, edits, files


def applied(files, changes):
    """Strictly: every change has to find exactly what it says it replaces."""
    files = dict(files)
    for change in changes:
        data = files.pop(change.old_path, None)
        if change.whole:
            assert data == (None if change.before.absent else change.before.data)
            files |= {} if change.after.absent else {change.path: change.after.data}
            continue
        lines = split(data)
        for hunk in change.hunks:
            assert lines[hunk.new_start : hunk.new_start + len(hunk.old)] == hunk.old
            assert split(data)[hunk.old_start :][: len(hunk.old)] == hunk.old
            lines[hunk.new_start : hunk.new_start + len(hunk.old)] = hunk.new
        files[change.path] = b"".join(lines)
    return files


@pytest.mark.parametrize("records", RECORDS.values(), ids=RECORDS)
@given(seed=st.integers(0, 2**32))
def test_the_net_changes_lead_from_the_start_to_the_end(records, seed):
    start, edits, end = history(Random(seed), records)
    assert applied(start, [net.change for net in net_changes(edits)]) == end


@pytest.mark.parametrize("record", [exact, as_hunks()])
def test_edits_that_cancel_out_leave_nothing(record):
    one, other = numbered(), numbered(l5="x")
    assert net_changes([record("a", one, other), record("a", other, one)]) == []


@pytest.mark.parametrize("record", [exact, lambda p, a, b: replace(as_hunks()(p, a, b), after=Side.of(b))])
def test_a_hand_edit_between_two_edits_is_left_out_and_flagged(record):
    first = exact("a", numbered(30), numbered(30, l2="x"))
    second = record("a", numbered(30, l2="x", l15="mine"), numbered(30, l2="x", l15="mine", l28="y"))
    (net,) = net_changes([first, second])
    assert (net.gaps, net.change.after.data) == (True, numbered(30, l2="x", l28="y"))
    assert len(hunks_of(net.change)) == 2


_TEXTS = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d\n", b"e"]), max_size=8).map(b"".join)


@given(_TEXTS, _TEXTS, _TEXTS, _TEXTS)
def test_lines_are_counted_as_the_diff_has_them(above, old, new, below):
    old, new = above + old + below, above + new + below
    assert count_changed(old, new) == count_lines(diff(old, new))
