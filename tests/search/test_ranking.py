"""Through the command line, on transcripts as an agent writes them."""

import pytest

from session_browser.api import Store
from session_browser.domain.annotations import Fact
from session_browser.ingest.importer import ImportWriter
from session_browser.search import ranking
from session_browser.search.query import Query
from session_browser.search.terms import forms_of
from session_browser.store import facts, sessions
from session_browser.store.archive import Archive
from tests.logs import ClaudeLog


@pytest.fixture
def said(home):
    def write(*texts):
        log = ClaudeLog(home)
        for at, text in enumerate(texts):
            (log.reply if at % 2 else log.prompt)(text)
        return log.id

    return write


def found(cli, *query):
    cli("import")
    return list(dict.fromkeys(hit["source_id"] for hit in cli.json("search", *query)))


def test_sessions_rank_by_how_many_words_they_have_and_where(cli, said):
    spread, asked = said("Draw a flamegraph", "It is the telemetry"), said("Remove the telemetry", "Done")
    replied, _ = said("Why is it slow?", "It is the telemetry"), said("Rename the page", "Done")
    assert found(cli, "the flamegraph of telemetry") == [spread, asked, replied]
    assert found(cli, '"flamegraph" telemetry') == [spread]
    assert found(cli, "flamegraph telemetry", "--sort", "time") == []
    assert "Not found: walrus." in cli("search", "walrus telemetry").err


def test_a_common_word_still_counts_beyond_what_is_read_of_it(cli, said, monkeypatch):
    monkeypatch.setattr(ranking, "_BUDGET", 3)
    both = said("walrus", "kelp")
    for _ in range(4):
        said("kelp")
    alone = said("walrus")
    assert found(cli, "walrus kelp")[:2] == [both, alone]


def test_one_session_does_not_fill_the_results(cli, said):
    said(*["walrus"] * 60), said("Go", "walrus")
    assert (len(found(cli, "walrus")), len(cli.json("search", "walrus"))) == (2, 4)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("call getUserName", "user name "),
        ("a FlameGraph", "flame "),
        ("call getUserName", "UserName "),
        ("call getUserName", "getusername "),
        ("the HTTPServer", "server "),
        ("it retried twice", "retries "),
        ("force an upload", "forcing uploads"),
        ("Tiếng Việt", "viet"),
        ("parseHTTPResponse", "http "),
        ("toJSON", "json "),
        ("đường λάθος", "duong"),
        ("Łódź λάθος", "λαθος"),
        ("\x1b[01m\x1b[Kneedle", '"needle"'),
        ("🥳party🫠 time", "party "),
        ("ແກ້ໄຂລະບົບ", "ລະບົບ"),
        ("the telemetry", "telemtry "),
    ],
)
def test_forms_parts_scripts_and_slips_are_found_and_marked(cli, said, text, query):
    wanted, _ = said("Go", text), said("Something else")
    assert found(cli, query) == [wanted]
    with Archive(cli.archive) as archive, archive.reading():
        assert ranking.best_sessions(Query(query)).hits[0].marks


@pytest.mark.parametrize("query", ['"uploads"', '"user name"', '"telemtry"', "ข้าว"])
def test_a_quoted_phrase_is_strict(cli, said, query):
    said("upload getUserName telemetry ข่าว")
    assert found(cli, query) == []


@pytest.mark.parametrize(
    "family",
    [
        "migrate migrated migration migrations",
        "stop stopped stopping",
        "query queries",
        "fix fixes fixed",
        "cache caching",
        "fail failed failing",
    ],
)
def test_each_form_of_a_word_finds_the_others(family):
    for word in family.split():
        assert set(family.split()) <= set(forms_of(word)), word


def test_an_import_that_ends_before_its_index_says_so_and_is_finished_by_the_next(cli, said, monkeypatch):
    kept, gone = said("Go", "walrus"), said("Stay", "walrus")
    with monkeypatch.context() as patch:
        patch.setattr(ImportWriter, "index", lambda *_: True)
        cli("import")
    assert "may be incomplete" in cli("search", "walrus").err
    cli("delete", gone, "--yes")
    assert (found(cli, "walrus"), cli("search", "walrus").err) == ([kept], "")


async def test_a_fork_s_copies_count_once_and_notes_and_tags_are_found(cli):
    async with Store(cli.archive) as store:
        await store.sessions.create("chat", title="Plans")
        await store.qa.add("chat", "Feed the walrus", "Done")
        await store.sessions.fork("chat")
        await store.engine.write(lambda: facts.put(sessions.id_of("chat"), Fact.NOTE, "Ask the zookeeper"))
    assert [hit["session_id"] for hit in cli.json("search", "walrus")] == ["chat"]
    assert [hit["kind"] for hit in cli.json("search", "zookeepers")] == ["note"]
