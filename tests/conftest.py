import os

import pytest
from hypothesis import settings

from tests.cli.running import CommandLine
from tests.ssh_servers import serving

os.environ["QT_QPA_PLATFORM"] = os.environ.get("SESSION_BROWSER_TEST_PLATFORM", "offscreen")

_POINT_ELSEWHERE = (
    *("XDG_", "GIT_", "SESSION_BROWSER_DB", "CLAUDE_", "CODEX_", "TANDEM_", "GEMINI_", "OPENCODE_"),
    *("COPILOT_", "VSCODE_", "CURSOR_", "CLINE_", "AIDER_", "PI_", "OPENCLAW_", "QWEN_", "KIMI_"),
    *("KILO_", "VIBE_", "GOOSE_", "OPENHANDS_", "SSH_"),
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home, so that no test can see the real one or its agents' folders."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(_POINT_ELSEWHERE):
            monkeypatch.delenv(name)
    monkeypatch.delenv("SYSTEM_ROOT_DIRECTORY", raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
def devbox(tmp_path_factory, monkeypatch):
    with serving(tmp_path_factory.mktemp("devbox")) as server:
        monkeypatch.setenv("PATH", f"{server.programs}{os.pathsep}{os.environ['PATH']}")
        yield server


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "archive.db", capsys)
