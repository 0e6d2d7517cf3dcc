import json

from session_browser.store import labels, sessions
from session_browser.store.archive import Archive
from tests.cli.running import CommandLine
from tests.revert.builders import FIXTURES

RECORDINGS = (FIXTURES / "claude-code-basic" / "home", FIXTURES / "codex-basic" / "home")


def labelled(tmp_path, capsys):
    cli = CommandLine(tmp_path / "archive.db", capsys)
    cli("import", *RECORDINGS)
    uid = cli.json("list")[-1]["id"]
    archive = Archive(cli.archive)
    with archive.writing():
        labels.toggle_star(session := sessions.resolve(uid))
        labels.annotate(session, ["Bug, to review"], "Ask Sam\x1b[2J")
    archive.close()
    return cli, uid


def test_list_filters_by_star_and_by_every_tag_given(tmp_path, capsys):
    cli, uid = labelled(tmp_path, capsys)
    (found,) = cli.json("list", "--starred", "--tag", "bug", "--tag", "To Review")
    assert (found["id"], found["starred"], found["tags"]) == (uid, True, ["Bug", "to review"])
    assert cli.json("list", "--tag", "bug", "--tag", "other") == cli.json("list", "--tag", "") == []
    assert [cli.json("list")[0][name] for name in ("starred", "tags", "note")] == [False, [], None]
    assert cli("list", "--starred").out.rstrip().endswith("[Bug] [to review]")
    assert "Note: Ask Sam\n" in cli("show", uid).out


def test_labels_survive_an_import_and_travel_in_the_json_export(tmp_path, capsys):
    cli, uid = labelled(tmp_path, capsys)
    cli("import", *RECORDINGS)
    cli("export", uid, "--format", "json", "--no-redact", "-o", file := tmp_path / "out.json")
    other = CommandLine(tmp_path / "other.db", capsys)
    other("import", file)
    (found,) = other.json("list", "--starred")
    assert (found["tags"], found["note"]) == (["Bug", "to review"], "Ask Sam\x1b[2J")

    document = json.loads(file.read_bytes())
    next(fact for fact in document["sessions"][0]["facts"] if fact["name"] == "tags")["value"] = 7
    file.write_text(json.dumps(document))
    third = CommandLine(tmp_path / "third.db", capsys)
    assert "the fact tags" in third("import", file).err
