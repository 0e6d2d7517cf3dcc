from argparse import Namespace

import pytest

from session_browser.cli.options import session_filter
from session_browser.store.filters import SessionFilter
from session_browser.store.models import Session


def matches(wanted, **columns):
    return wanted.predicate()(Session(**{"agent": "claude-code"} | columns))


@pytest.mark.parametrize("name", ["claude-code", "Claude Code", "claude code"])
def test_an_agent_goes_by_its_label_or_its_short_name(name):
    wanted = session_filter(Namespace(agent=name, workspace=None))
    assert matches(wanted)
    assert matches(wanted, agent="native", agent_type=name)
    assert not matches(wanted, agent="codex")


@pytest.mark.parametrize("column", ["workspace", "location", "directory"])
def test_a_project_is_the_same_through_a_link(tmp_path, column):
    real, link = tmp_path / "real", tmp_path / "link"
    real.mkdir()
    link.symlink_to(real)
    assert matches(SessionFilter(workspace=str(link)), **{column: str(real)})
    assert matches(SessionFilter(workspace=f"{real}/"), **{column: str(link)})
    assert not matches(SessionFilter(workspace=str(tmp_path)), **{column: str(real)})


def test_another_systems_path_matches_with_either_separator():
    assert matches(SessionFilter(workspace="C:/code/app"), workspace="C:\\code\\app")


def test_conditions_combine():
    wanted = SessionFilter(user="ann", archived=False)
    assert matches(wanted, user="ann")
    assert not matches(wanted, user="ann", archived=True)
    assert not matches(wanted, user="bob")
