"""Context, whitespace and the editor, and that none of them changes what a revert does."""

import os

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from session_browser import settings
from session_browser.domain.errors import Invalid
from session_browser.ui.diff.rows import RowKind
from session_browser.ui.revert.preview import Preview
from session_browser.ui.settings import EditorPage, SettingsDialog
from session_browser.workspace import editor
from tests.revert.builders import as_hunks, numbered
from tests.ui.driver import LEFT, apply, press, until
from tests.ui.test_review import keys, place, rect_of, type_keys


def gaps(app):
    return [len(row.hidden) for row in app.diff.rows if row.hidden]


async def revert_hunk(app):
    await app.keys("Ctrl+Shift+H")
    await apply(await app.dialog(Preview))
    await app.status("Reverted 1 hunk")


@pytest.fixture
def recording_editor(tmp_path):
    """A program that writes down its arguments."""
    if os.name == "nt":
        pytest.skip("needs an executable script")
    program = tmp_path / "my-editor"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.new" && mv "$0.new" "$0.log"\n')
    program.chmod(0o755)
    return program


async def test_expanded_context_is_numbered_truly_and_belongs_to_no_hunk(launch, project):
    project.write("a.txt", numbered(200))
    project.session().turn().write("a.txt", numbered(200, l10="ten\nand more", l150="late"))
    app = await launch()
    assert gaps(app) == [6, 133, 47]
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=rect_of(app, RowKind.GAP, 1).center())
    assert gaps(app) == [6, 93, 47]
    await keys(app, "Ctrl+Alt+E")
    lines = [row.cells[0] for row in app.diff.rows if row.cells]
    assert [(line.old, line.raw[1:]) for line in lines if line.old is not None] == [
        *enumerate(numbered(200).splitlines(True))
    ]
    assert [line.new for line in lines if line.new is not None] == [*range(201)]
    app.diff.show_row(
        next(at for at, row in enumerate(app.diff.rows) if row.cells and row.cells[0].old == 145)
    )
    assert not app.window.commands.revert_hunk.isEnabled()
    type_keys(app, "Down")
    await revert_hunk(app)
    assert project.read("a.txt") == numbered(200, l10="ten\nand more")
    await keys(app, "Ctrl+Alt+E")
    assert gaps(app) == [6, 133, 47]


async def test_context_that_was_not_recorded_is_not_offered(launch, project):
    project.write("a.txt", numbered(50))
    project.session().turn().write("a.txt", numbered(50, l20="x"), as_hunks())
    app = await launch()
    assert gaps(app) == []
    assert not app.window.commands.toggle_context.isEnabled()


async def test_a_hunk_with_hidden_whitespace_cannot_be_reverted_and_the_others_keep_their_numbers(
    launch, project
):
    project.write("a.txt", numbered(60))
    spaced = {"l5": "  line 5", "l20": "line  20", "l21": "real"}
    project.session().turn().write("a.txt", numbered(60, l50="fifty", **spaced))
    app = await launch()
    await keys(app, "Ctrl+Shift+W", "Alt+Down")
    assert app.diff_lines() == ["-line 21", "+real", "-line 50", "+fifty"]
    assert not app.window.commands.revert_hunk.isEnabled()
    bar = rect_of(app, RowKind.HUNK, 1)
    assert not app.diff.is_clickable(QPoint(bar.right() - 40, bar.center().y()))
    await keys(app, "Alt+Down")
    await revert_hunk(app)
    assert project.read("a.txt") == numbered(60, **spaced)


async def test_a_hunk_of_a_file_that_took_over_a_renamed_files_name_is_its_own(launch, project):
    project.write("a.txt", numbered())
    project.session().turn().rename("a.txt", "b.txt", numbered(l2="two")).write("a.txt", b"new\n")
    app = await launch()
    assert place(app) == ((1,), "a.txt")
    await revert_hunk(app)
    assert project.tree() == {"b.txt": numbered(l2="two")}


async def test_the_preview_lists_its_files(launch, project):
    project.session().turn().write("a.txt", numbered(90)).write("b.txt", numbered(90))
    app = await launch()
    await app.keys("Ctrl+R")
    preview = await app.dialog(Preview)
    second = preview.files.visualRect(preview.files.model().index(1))
    QTest.mouseClick(preview.files.viewport(), LEFT, pos=second.center())
    assert preview.diff.files[preview.diff.current.file].change.path == "b.txt"
    await press(preview, "Cancel")
    await app.settle()


async def test_the_editor_gets_the_line_as_it_is_now_and_the_path_as_one_word(
    launch, project, recording_editor
):
    name = "--wait $(touch x); {line}.txt"
    project.write("a.txt", numbered())
    project.session().turn().write("a.txt", numbered(l9="nine"), as_hunks(1)).turn().rename("a.txt", name)
    project.write(name, b"mine\nnine\n" + numbered(l9="nine"))
    settings.save(editor_command=[str(recording_editor.with_name("missing")), "{file}"])
    app = await launch()
    await keys(app, "Alt+Down")
    await app.keys("Ctrl+G")
    dialog = await app.dialog(SettingsDialog)
    assert dialog.findChild(EditorPage).presets.currentText() == "Another"
    dialog.findChild(EditorPage).command.setText(f"{recording_editor} +{{line}} {{file}}")
    await press(dialog, "Save")
    assert await app.status("Opened") == f"Opened {name} at line 11."
    await until((log := recording_editor.with_suffix(".log")).exists)
    assert log.read_text().splitlines() == ["+11", str(project.root / name)]


@pytest.mark.parametrize(
    "command",
    ["{file}", "code", "sh {file}", "xdg-open {file}", "xterm -e 'vim {file}'", "vim +{file}", "a '{file}"],
)
def test_a_command_that_could_run_the_path_is_refused(command):
    with pytest.raises(Invalid):
        editor.parse(command)


def test_every_preset_is_accepted():
    assert [" ".join(editor.parse(text)) for text in editor.PRESETS.values()] == [*editor.PRESETS.values()]


def test_a_path_that_leaves_the_project_is_not_opened(project, recording_editor):
    settings.save(editor_command=[str(recording_editor), "{file}"])
    with pytest.raises(Invalid, match="outside the project"):
        editor.open_at(str(project.root), "../my-editor", None)
    assert not recording_editor.with_suffix(".log").exists()
