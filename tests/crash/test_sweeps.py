"""Cuts an operation off at each of its writes in turn.

SESSION_BROWSER_TEST_THOROUGH=1 tries every combination of operation, fault and crash, which takes longer.
"""

import os
from itertools import count, product

import pytest

from session_browser.revert.recovery import recover

KINDS = ["revert", "undo"]
CRASHES = {"half way": ["replace", 2], "all to put back": [".written", 1], "only tidying left": [".old", 1]}


def combinations(names, choices, usual):
    thorough = os.environ.get("SESSION_BROWSER_TEST_THOROUGH")
    return pytest.mark.parametrize(names, list(product(*choices)) if thorough else usual, indirect=["scene"])


def settle(scene):
    """Start again, and check that the project is whole and that the journal and the report agree with it."""
    report = "".join(recover(scene.project.archive))
    (state,) = scene.project.states()[scene.earlier :] or [None]
    assert state in (None, "done", "rolled back")
    now = scene.project.snapshot()
    # Removing the folders that an undo has emptied is tidying, which a crash may leave out.
    tidied = {name: entry for name, entry in now.items() if entry != "folder" or name in scene.after}
    assert tidied == scene.after if state == "done" else now == scene.before
    if report:
        assert report.endswith("was finished." if state == "done" else "was rolled back.")
    assert not scene.markers()
    return state, report


@pytest.mark.parametrize("scene", KINDS, indirect=True)
def test_a_kill_at_any_write_leaves_all_or_nothing(scene):
    first, last = (at for at, step in enumerate(scene.steps, start=1) if step == "commit")
    seen = set()
    for at in range(1, len(scene.steps) + 1):
        scene.reset()
        scene.kill(at)
        state, report = settle(scene)
        assert bool(report) == (first < at <= last), scene.steps[at - 1]
        seen.add(state)
    assert seen == {None, "rolled back", "done"}


@combinations(
    ("scene", "fault", "lasting"),
    (KINDS, ["ENOSPC", "EACCES"], [False, True]),
    usual=[
        ("revert", "ENOSPC", True),
        ("revert", "EACCES", False),
        ("undo", "ENOSPC", False),
        ("undo", "EACCES", True),
    ],
)
def test_a_failure_at_any_write_leaves_all_or_nothing(scene, fault, lasting):
    for at, step in enumerate(scene.steps, start=1):
        scene.reset()
        failed = scene.run(fault=fault, at=at, lasting=lasting)
        assert failed.code in (0, 1), failed.code
        if "as it was" in failed.err or "Nothing was changed" in failed.err:
            assert scene.project.snapshot() == scene.before, step
        promised = failed.code == 0 or "Every file was written" in failed.err
        assert (settle(scene)[0] == "done") == promised, (step, failed.err)


def test_an_interrupt_from_the_keyboard_leaves_all_or_nothing(scene):
    for at in range(1, len(scene.steps) + 1, 4):
        scene.reset()
        assert scene.run(fault="SIGINT", at=at).code == 1
        settle(scene)


@combinations(
    ("scene", "crash", "fault"),
    (KINDS, CRASHES, ["SIGKILL", "ENOSPC", "EACCES"]),
    usual=[
        ("revert", "all to put back", "SIGKILL"),
        ("undo", "only tidying left", "SIGKILL"),
        ("revert", "half way", "ENOSPC"),
    ],
)
def test_recovery_can_itself_be_cut_off_at_any_write(scene, crash, fault):
    for at in count(1):
        scene.reset()
        scene.kill(CRASHES[crash])
        cut = scene.start(fault=fault, at=at, lasting=True)
        assert cut.killed or cut.code == 0, cut.err
        assert settle(scene)[0] == ("done" if crash == "only tidying left" else "rolled back")
        if not (cut.killed or cut.struck):
            break
    assert at > 2
