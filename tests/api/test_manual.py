import inspect
import re
import subprocess
import sys

import pytest

from session_browser import api
from tests.api.support import ROOT

PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)


def table(heading):
    """For each row under a heading: the code in its first cell, and its second cell."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.M)
    return [(code, rest) for first, rest in rows for code in re.findall("`(.*?)`", first)]


def methods(owner, prefix=""):
    for name, value in inspect.getmembers(owner):
        if not name.startswith("_") and name != "engine":
            yield from [(prefix + name, value)] if callable(value) else methods(value, f"{name}.")


@pytest.mark.parametrize("number", range(max(len(EXAMPLES), 1)))
def test_the_examples_run(number, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-W", "error", "-c", EXAMPLES[number]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_page_lists_exactly_the_public_names():
    assert sorted(name for name, _ in table("Names") + table("Errors")) == sorted(api.__all__)


def test_the_page_lists_exactly_the_public_methods_with_their_parameters(path):
    listed = {call.partition("(")[0]: (call, rest) for call, rest in table("Methods")}
    public = dict(methods(api.Store(path)))
    assert sorted(listed) == sorted(public)
    for name, (call, rest) in listed.items():
        parameters = inspect.signature(public[name]).parameters.values()
        written = ["session_id" if word == "s" else word for word in re.findall(r"\w+", call[len(name) :])]
        assert written == [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY], name
        assert all(f"`{each.name}" in rest for each in parameters if each.kind is each.KEYWORD_ONLY), name


def test_every_field_of_a_record_is_listed():
    for name, rest in table("Names"):
        assert all(f"`{field}`" in rest for field in getattr(getattr(api, name), "__struct_fields__", ())), (
            name
        )
