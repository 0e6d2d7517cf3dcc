import pytest

from session_browser.domain.messages import Effects
from session_browser.shell.quick import command_effects


@pytest.mark.parametrize(
    "command",
    [
        "ls -la",
        "cd src && grep -rn 'a b' . | head -5",
        "git status; git diff --stat 2>&1",
        "sed -n '1,200p' app.py",
        "rg TODO 2>/dev/null",
    ],
)
def test_a_command_that_only_reads_needs_no_warning(command):
    assert command_effects(command) is Effects.NONE


@pytest.mark.parametrize(
    "command",
    [
        *("", "pytest", "./ls", "A=1 ls", "cat 'unclosed"),
        *("ls;rm a", "ls && rm a", "ls & rm a", "ls\nrm a", "ls |& tee a", "(rm a)", "ls # note\nrm a"),
        *("echo a > b", "echo a >> b", "echo a >/dev/null2", "ls 2>&1 >out", "cat <<EOF > a"),
        *("echo $(rm a)", "echo `rm a`", "diff <(rm a) b"),
        *("sed -i s/a/b/ c", "sed -n 1p -i c", "sed -n 'w out' c", "rg --pre ./run a"),
        *("git checkout .", "git diff --output=a", "git -c core.pager=run log"),
    ],
)
def test_any_other_command_may_have_changed_files(command):
    assert command_effects(command) is Effects.UNRECORDED
