import json

import pytest
from platformdirs import user_config_path

from session_browser.agents import agent_command, set_agent_command
from session_browser.domain.errors import SessionBrowserError


@pytest.fixture
def file():
    return user_config_path("session-browser", appauthor=False, ensure_exists=True) / "settings.json"


def test_the_command_is_saved_and_removed_beside_other_settings(file):
    assert agent_command() is None
    file.write_text('{"other": 1}')
    set_agent_command(["my agent", "--acp"])
    assert agent_command() == ["my agent", "--acp"]
    set_agent_command(None)
    assert (agent_command(), json.loads(file.read_text())) == (None, {"other": 1})
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("text", ["{", "[]", '{"agent_command": "a b"}', '{"agent_command": [1]}'])
def test_a_malformed_file_is_named_in_the_error(file, text):
    file.write_text(text)
    with pytest.raises(SessionBrowserError, match=r"settings\.json"):
        agent_command()


def test_a_malformed_file_is_not_written_over(file):
    file.write_text('{"other": 1,')
    with pytest.raises(SessionBrowserError):
        set_agent_command(["agent"])
    assert file.read_text() == '{"other": 1,'
