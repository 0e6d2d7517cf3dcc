"""What real transcripts hold that trips an importer, followed from the file to the archive."""

import json
import tracemalloc

import pytest

from session_browser.export.formats import export_to_file
from session_browser.ingest import read_ahead
from session_browser.search.hits import search_words
from session_browser.search.query import Mode, Query
from session_browser.search.scan import scan
from tests.ingest.support import session_of, take_in, turn, turns, turns_of, write

ODD = "alpha\udcb2 bravo\ud83d charlie\0delta\u2028echo \x1b[31mfoxtrot\x1b[0m"
WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot"]


@pytest.fixture
def odd_session(archive, tmp_path):
    data = turns(1, reply=ODD).replace(b"\\u2028", "\u2028".encode())
    assert take_in(archive, write(tmp_path / "one.jsonl", data)).problems == []
    return session_of(archive)


@pytest.mark.usefixtures("odd_session")
@pytest.mark.parametrize("word", WORDS)
def test_words_beside_invalid_text_and_control_codes_are_found(archive, word):
    with archive.reading():
        (hit,) = search_words(Query(word))
    assert hit.snippet[slice(*hit.marks[0])] == word
    assert hit.snippet.isprintable()
    assert [each.turn for each in scan(archive, Query(word, Mode.EXACT))] == [1]


@pytest.mark.parametrize("kind", ["json", "md", "html"])
def test_invalid_text_and_control_codes_export_as_valid_utf_8(archive, odd_session, tmp_path, kind):
    export_to_file(archive, odd_session.uid, kind, tmp_path / "out")
    text = (tmp_path / "out").read_bytes().decode()
    assert [word for word in WORDS if word not in text] == []


def test_a_progress_record_and_a_missing_parent_make_no_branch(archive, tmp_path):
    first, second, third = (turn(number, reply=f"Reply {number}") for number in (1, 2, 3))
    progress = json.loads(first[3]) | {"type": "progress", "uuid": "aside", "message": None}
    first.insert(3, json.dumps(progress).encode() + b"\n")
    second[0] = second[0].replace(b'"parentUuid": "one-7"', b'"parentUuid": "aside"')
    third[0] = third[0].replace(b'"parentUuid": "one-11"', b'"parentUuid": "lost"')

    take_in(archive, write(tmp_path / "one.jsonl", b"".join(first + second + third)))

    assert [each.abandoned for each in turns_of(archive)] == [False] * 3
    with archive.reading():
        assert [hit.turn for hit in search_words(Query("reply"))] == [3, 2, 1]


def test_the_project_is_the_first_recorded_folder_and_never_guessed_from_a_name(archive, home):
    projects = {"one": "/src/my-app", "two": "/src/my/app"}
    for name, cwd in projects.items():
        data = b'{"type": "summary", "summary": "Prices"}\n' + turns(1, session=name, cwd=cwd)
        data += turns(2, session=name, cwd=f"{cwd}/docs")
        write(home / f".claude/projects/-src-my-app/{name}.jsonl", data)

    take_in(archive, home=home)

    assert {name: session_of(archive, name).workspace for name in projects} == projects


def test_memory_follows_the_longest_line_and_not_the_file(new_archive, tmp_path, monkeypatch):
    monkeypatch.setattr(read_ahead, "WORTHWHILE_BYTES", 2**40)  # so that the reading is traced too
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 2**22}}

    def peak(count):
        path, archive = tmp_path / f"{count}.jsonl", new_archive()
        with path.open("wb") as file:
            for number in range(1, count + 1):
                file.write(turns(number, prompt=[{"type": "text", "text": "Look"}, image]))
        tracemalloc.start()
        try:
            take_in(archive, path)
            assert session_of(archive).turns == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            path.unlink()

    assert peak(32) < 1.25 * peak(12)
