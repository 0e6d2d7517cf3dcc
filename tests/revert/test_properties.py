"""Random edit histories through the real planner, with `git merge-file` as the judge."""

import itertools
import os
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from session_browser.revert.plan import Choice
from tests.diff.histories import Author
from tests.revert.builders import Project, as_hunks, as_text, exact, git_merge

CASES = 300 if os.environ.get("SESSION_BROWSER_TEST_THOROUGH") else 12
seeded = settings(
    max_examples=CASES, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
seeds = given(seed=st.integers(0, 2**32))
_folders = itertools.count()


def fresh(project):
    """An empty project in the same archive, which is quicker than a new one for each case."""
    return Project(project.root / str(next(_folders)), project.archive)


def history(project, random, records, by_hand=False):
    """A session of edits, creations, deletions and renames, and the files before each of its turns."""
    author, session, states = Author(random, binary=True), project.session(), []
    for name in "ab":
        project.write(name, author.file(), random.choice([0o644, 0o755, 0o600]))
    for _ in range(random.randint(1, 4)):
        states.append(project.tree())
        session.turn()
        for _ in range(random.randint(1, 3)):
            name, record = random.choice("abc"), random.choice(records)
            data, free = project.read(name), [other for other in "abcd" if project.read(other) is None]
            if data is None:
                session.write(name, author.file())
            elif (chance := random.random()) < 0.1:
                session.delete(name)
            elif chance < 0.25 and free:
                session.rename(name, random.choice(free), random.choice([data, author.edit(data)]), record)
            elif by_hand and chance < 0.4:
                project.write(name, author.edit(data))
            else:
                session.write(name, author.edit(data), record)
    return session, states


def test_revert_then_undo_is_the_identity(project):
    written = 0
    for seed in range(CASES):
        case, random = fresh(project), Random(seed)
        session, _ = history(case, random, [exact, exact, as_text, as_hunks(1), as_hunks(3)], by_hand=True)
        turns = random.sample(range(1, session.turns + 1), random.randint(1, session.turns))
        start, prefer = case.snapshot(), random.choice(list(Choice))
        plan = session.plan(*turns, prefer=prefer)
        if not plan.blocked and (operation := case.apply(plan)):
            written += 1
            case.undo(operation.id)
        assert case.snapshot() == start, seed
    assert written >= CASES / 2


@pytest.mark.parametrize("together", [False, True], ids=["newest first", "at once"])
@seeded
@seeds
def test_reverting_every_turn_gives_the_start(project, together, seed):
    project = fresh(project)
    session, states = history(project, Random(seed), [exact])
    turns = range(session.turns, 0, -1)
    for chosen in [turns] if together else [[turn] for turn in turns]:
        session.revert(*chosen)
        assert project.tree() == states[min(chosen) - 1]


def test_reverting_every_turn_of_a_mixed_record_gives_the_start_or_is_refused(project):
    reverted = 0
    for seed in range(CASES):
        case = fresh(project)
        session, states = history(case, Random(seed), [exact, as_hunks(1), as_hunks(3)])
        if not (plan := session.plan(*range(1, session.turns + 1))).blocked:
            reverted += 1
            case.apply(plan)
            assert case.tree() == states[0], seed
    assert reverted >= CASES * 3 / 4


def under_later_work(project, seed, record, recorded):
    """Three versions of a file, and the plan for the edit between the first two."""
    random = Random(seed)
    author, session = Author(random), project.session()
    project.write("a", before := author.file())
    session.turn().write("a", after := author.edit(before), record)
    for _ in range(random.choice([1, 1, 2, 3])):
        edited = author.edit(project.read("a"))
        if recorded:
            session.turn().write("a", edited, record)
        else:
            project.write("a", edited)
    return (after, project.read("a"), before), session.plan(1)


@settings(seeded, max_examples=3 * CASES)
@seeds
def test_with_exact_text_the_result_and_the_conflicts_are_those_of_git(project, tmp_path, seed):
    versions, plan = under_later_work(fresh(project), seed, exact, recorded=False)
    assert (None if plan.blocked else plan.files[0].then.data) == git_merge(tmp_path, *versions)


@pytest.mark.parametrize("context", [1, 3])
@pytest.mark.parametrize("recorded", [True, False], ids=["later turns", "hand edits"])
def test_with_hunks_only_the_result_is_that_of_git_or_a_refusal(project, tmp_path, context, recorded):
    mergeable = reverted = 0
    for seed in range(2 * CASES):
        versions, plan = under_later_work(fresh(project), seed, as_hunks(context), recorded)
        expected = git_merge(tmp_path, *versions)
        mergeable += expected is not None
        reverted += not plan.blocked
        assert plan.blocked or plan.files[0].then.data == expected, seed
    assert reverted >= mergeable / 2 > 0
