import pytest

from session_browser.domain.errors import WriteFailed
from session_browser.ingest.demo import unpack_sample
from session_browser.locations import resource
from session_browser.revert.apply import apply_plan
from session_browser.revert.plan import RevertRequest
from session_browser.revert.request import plan_revert
from session_browser.store import edits, labels, sessions, sources
from session_browser.store.archive import Archive


@pytest.fixture
def sample(tmp_path):
    return unpack_sample(tmp_path / "demo")


def revert(sample, *turns):
    with Archive(sample.archive) as archive:
        plan = plan_revert(archive, RevertRequest(sample.session, turns))
        if not plan.blocked:
            apply_plan(archive, plan)
    return plan


def test_the_sample_imports_without_a_problem_and_with_exact_edits(sample):
    with Archive(sample.archive) as archive, archive.reading():
        main, asking, earlier = labels.attach(sessions.listing())
        assert (main.source_id, main.turns, main.workspace) == (sample.session, 5, str(sample.project))
        assert (asking.standing.state, earlier.agent) == ("waiting", "codex")
        assert {edit.fidelity for edit in edits.of_turns(main)} == {"exact"}
        assert [s.parent_id for s in sessions.listing(everything=True) if s.is_subagent] == [main.id]
        assert sources.problems() == []


@pytest.mark.parametrize("name", ["demo", "dot-x 'é 日本' [1].txt", 'a "quote", a \\ and a\ttab'])
def test_the_bad_turn_reverts_alone_in_a_folder_of_any_name(tmp_path, name):
    sample = unpack_sample(tmp_path / name)

    plan = revert(sample, sample.turn)

    assert [file.path for file in plan.writes] == ["shop_api/payments.py", "shop_api/retry.py"]
    payments = (sample.project / "shop_api/payments.py").read_text()
    assert "One key for all attempts" in payments
    assert "cents=None" in payments
    assert "timeout=10" in payments


def test_the_first_turn_alone_conflicts_with_later_work(sample):
    assert any(file.conflicts for file in revert(sample, 1).blocked)


def test_rewinding_takes_back_the_subagents_work_too(sample):
    assert not revert(sample, 1, 2, 3, 4, 5).blocked
    assert list(sample.project.rglob("*retry.py")) == []
    assert "retr" not in (sample.project / "shop_api/payments.py").read_text()


def test_unpacking_overwrites_nothing(sample):
    (sample.project / "README.md").write_text("mine")
    with pytest.raises(WriteFailed, match="could not be unpacked"):
        unpack_sample(sample.project.parent)
    assert (sample.project / "README.md").read_text() == "mine"


def test_no_shipped_name_trips_packaging_or_a_test_runner():
    names = [path.name for path in resource("sample").rglob("*")]
    assert [name for name in names if name.startswith(".") or name.endswith(".py")] == []
