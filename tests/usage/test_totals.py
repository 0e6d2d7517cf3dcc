import time

import pytest

from session_browser.domain.records import Relation, TurnRecord
from session_browser.store import links, sessions, sql
from tests.revert.builders import FIXTURES
from tests.usage.spending import SONNET, spend


def costs(cli, by, *options):
    return {row[by]: row["cost_usd"] for row in cli.json("usage", "--by", by, *options)["rows"]}


def test_a_subagent_counts_in_the_turn_that_started_it_and_once_in_the_archive(project, cli):
    session = spend(project.session().turn(), 100_000, 0)
    child = spend(spend(session.turn(), 10_000, 0).subagent(), 20_000, 0)
    spend(child.subagent(), 30_000, 0)

    shown = cli.json("show", session.id)
    assert [turn["cost"]["cost_usd"] for turn in shown["turns"]] == [0.3, 0.18]
    assert (shown["cost"]["cost_usd"], shown["cost"]["subagents"]["cost_usd"]) == (0.48, 0.15)
    assert shown["usage"]["input_tokens"] == 110_000
    report = cli.json("usage")
    assert (report["total"]["cost_usd"], report["sessions"]) == (0.48, 1)


def test_a_total_says_what_it_leaves_out(project, cli):
    session = spend(spend(project.session().turn(), 100_000, 0), 500, 0, model="homemade")
    session.turn().reply()
    project.session().turn().reply()

    shown = cli.json("show", session.id)
    assert (shown["cost"]["cost_complete"], shown["cost"]["unpriced_models"]) == (False, ["homemade"])
    assert shown["turns"][1]["cost"]["input_tokens"] is shown["turns"][1]["cost"]["cost_usd"] is None
    assert costs(cli, "model") == {SONNET: 0.3, "homemade": None}
    result = cli("usage", "--by", "model")
    assert [line.split()[-1] for line in result.out.splitlines()] == ["COST", "$0.30", "unknown", "$0.30+"]
    assert "No price is known for 1 request (500 tokens) to homemade." in result.err
    assert "Leaves out 1 session with no recorded tokens." in result.err


def test_a_fork_pays_only_for_its_own_requests(project, cli):
    parent = spend(project.session().turn(), 100_000, 0, key="shared")
    fork = project.session(parent=parent.id, relation=Relation.FORK).turn()
    spend(fork._store(TurnRecord(fork.id, "turn-1", copied=True)), 100_000, 0, key="shared")
    spend(fork, 10_000, 0)
    assert cli.json("show", fork.id)["cost"]["cost_usd"] == 0.03
    assert cli.json("usage")["total"]["cost_usd"] == 0.33


def test_a_run_and_its_transcript_count_once(project, cli):
    run, transcript = project.session().turn().reply(), spend(project.session().turn().reply(), 100_000, 0)
    with project.archive.writing():
        sql.execute("INSERT INTO transcript_link VALUES (?, ?)", transcript.id, sessions.resolve(run.id).id)
        links.link_transcript(transcript.id)

    def figures():
        report, own = cli.json("usage"), cli.json("show", run.id)["cost"]["cost_usd"]
        return own, report["total"]["cost_usd"], report["sessions"], report["uncounted_sessions"]

    assert figures() == (0.3, 0.3, 1, 0)
    spend(run, 100_000, 0)
    assert figures() == (0.3, 0.3, 1, 0)


@pytest.fixture
def kathmandu(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("the zone cannot be set here")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        yield
    time.tzset()


def test_days_are_local_and_undated_requests_are_in_no_period(project, cli, kathmandu):
    session = spend(project.session(), 1000, 0, time=None).turn()
    spend(session, 10_000, 0, time="2026-03-02T18:14:59Z")
    spend(session, 100_000, 0, time="2026-03-02T18:15Z")
    assert costs(cli, "day") == {"2026-03-02": 0.03, "2026-03-03": 0.3, None: 0.003}
    assert costs(cli, "model", "--since", "2026-03-03") == {SONNET: 0.3}
    assert costs(cli, "day", "--until", "2026-03-02") == {"2026-03-02": 0.03}
    assert "Leaves out 1 undated request" in cli("usage", "--since", "2026-03-03").err


def test_projects_of_the_same_name_stay_apart(project, cli):
    for folder, tokens in (("/a/shop", 10_000), ("/b/shop", 20_000), ("/b/shop/", 20_000), (None, 1000)):
        spend(project.session(workspace=folder).turn(), tokens, 0)
    assert list(costs(cli, "project").items()) == [("/b/shop", 0.12), ("/a/shop", 0.03), (None, 0.003)]


def test_recorded_sessions_add_up_to_the_archives_total(project, cli):
    for name in ("claude-code-subagent", "codex-subagent", "copilot-cli-subagent", "gemini-cli-subagent"):
        assert cli("import", "--home", FIXTURES / name / "home").code == 0
    each = [cli.json("show", session["id"])["cost"] for session in cli.json("list")]
    total = cli.json("usage")["total"]
    assert total["cost_usd"] == pytest.approx(sum(cost["cost_usd"] or 0 for cost in each))
    with project.archive.reading():
        recorded = dict(sql.execute("SELECT model, sum(output) FROM usage GROUP BY model"))
    rows = cli.json("usage", "--by", "model")["rows"]
    assert {row["model"]: row["output_tokens"] for row in rows} == recorded


def test_an_empty_archive_has_no_cost_rather_than_zero(cli):
    assert cli("usage") == (0, "", "No tokens are recorded.\n")
    assert cli.json("usage")["total"]["cost_usd"] is None
