import re
import subprocess
import sys
from pathlib import Path

from session_browser import runs

PAGE = (Path(__file__).parents[2] / "docs/runs.md").read_text("utf-8")


def test_the_example_runs(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_public_name_is_described():
    assert [name for name in runs.__all__ if f"`{name}" not in PAGE] == []
