import subprocess
import sys

from session_browser.cli import export, reference
from session_browser.export.formats import FORMATS
from session_browser.export.job import Detail
from tests.ingest.support import ROOT


def test_the_command_reference_is_current():
    written = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert written == reference.markdown(), f"Run: {reference.REWRITE}"


def test_export_offers_every_format_and_detail():
    assert tuple(FORMATS) == export.FILE_FORMATS
    assert tuple(Detail) == export.DETAILS


def test_declaring_the_commands_loads_nothing_slow():
    code = "import sys, session_browser.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"asyncio", "dataclasses", "msgspec", "peewee", "sqlite3", "PySide6"}.isdisjoint(loaded)
