import json
import shutil

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from session_browser.ui.revert.preview import Preview
from tests.revert.builders import tree
from tests.ui.driver import FIXTURES, apply, install, press, texts, until


async def test_read_a_turn_revert_it_alone_undo_and_export(launch_live, home, tmp_path):
    install("claude-code-basic", home)
    install("codex-basic", home)
    states, moved = FIXTURES / "claude-code-basic/states", tmp_path / "tally"
    shutil.copytree(states / "5", moved)
    ledger = moved / "tally/ledger.py"
    ledger.write_bytes(b"# mine\n" + ledger.read_bytes())
    worked_on = tree(moved)

    app = await launch_live()
    assert len(app.listed()) == 2
    await app.open_session("Use exact decimals")
    await app.click("Turn 3")
    assert app.diff_files() == [("tally/cli.py", 2, 1), ("tally/ledger.py", 5, 6)]
    assert "+def report(expenses, currency=DEFAULT_CURRENCY):" in app.diff_lines()

    await press(app.window.changes, "Revert turn 3…")
    assert "Where is this project now?" in texts(await app.dialog())
    await press(await app.dialog(), "Choose folder…")
    await app.pick(moved)
    preview = await app.dialog(Preview)
    assert "-def report(expenses, currency=DEFAULT_CURRENCY):" in app.diff_lines(preview.diff)
    assert tree(moved) == worked_on
    await apply(preview)
    await app.status("Reverted turn 3 (2 files)")
    earlier = tree(states / "2")
    assert tree(moved) == earlier | {"tally/ledger.py": b"# mine\n" + earlier["tally/ledger.py"]}
    assert "Reverted" in app.drawn("Turn 3")
    assert "Reverted" not in app.drawn("Turn 2")

    await press(app.window.status, "Undo")
    await app.status("Undid the revert of turn 3")
    assert tree(moved) == worked_on
    assert "Reverted" not in app.drawn("Turn 3")

    for name in ("md", "html", "json", "patch", "atif"):
        app.choose("File", "Export", "This Session…")
        formats = (dialog := await app.dialog()).form.format
        formats.setCurrentIndex(formats.findData(name))
        await press(dialog, "Export…")
        await app.pick(tmp_path / f"out.{name}")
        await app.status(f"Exported to {tmp_path / f'out.{name}'}")
        assert "DEFAULT_CURRENCY" in (tmp_path / f"out.{name}").read_text("utf-8")
    assert len(json.loads((tmp_path / "out.json").read_bytes())["sessions"][0]["turns"]) == 5

    # The folder is remembered, and Enter alone writes nothing.
    app.choose("Session", "Rewind Files to Before This Turn…")
    preview = await app.dialog(Preview)
    assert preview.heading.text() == "Revert turns 3 to 5"
    QTest.keyClick(preview, Qt.Key.Key_Return)
    await until(lambda: app.window.is_idle)
    assert tree(moved) == worked_on
