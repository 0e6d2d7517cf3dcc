import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from session_browser.domain.text import moment
from session_browser.store.usage import Requests
from session_browser.usage import prices
from tests.ingest.support import ROOT
from tests.usage.spending import SONNET, at, spend


def cost(cli, session):
    return cli.json("show", session.id)["cost"]["cost_usd"]


def test_each_kind_of_token_has_its_own_price(project, cli):
    session = spend(project.session().turn(), 1000, 2000, 50_000, 4000)
    assert cost(cli, session) == pytest.approx(0.003 + 0.03 + 0.015 + 0.015)


def test_a_tier_applies_to_one_request_and_counts_its_cached_tokens(project, cli):
    small, large = project.session().turn(), project.session().turn()
    for _ in range(3):
        spend(small, 200_000, 0)
    spend(spend(large, 1000, 1000, 200_000), 1000, 0)
    assert cost(cli, small) == pytest.approx(3 * 0.6)
    assert cost(cli, large) == pytest.approx((0.006 + 0.0225 + 0.12) + 0.003)


def test_a_request_has_the_price_of_its_day(project, cli):
    session = project.session().turn()
    spend(session, 100_000, 10_000, model="o3", time="2025-06-09T23:59:59Z")
    spend(session, 100_000, 10_000, model="o3", time="2025-06-10T00:00Z")
    assert cost(cli, session) == pytest.approx((1 + 0.4) + (0.2 + 0.08))


def test_an_undated_request_has_a_cost_only_if_the_price_never_changed(project, cli):
    assert cost(cli, spend(project.session(), 100_000, 0, model="o3", time=None)) is None
    assert cost(cli, spend(project.session(), 100_000, 0, time=None)) == pytest.approx(0.3)


@pytest.mark.parametrize("model", [None, "", "/", "my-own-model", "ollama/gpt-5", "<b>\x1b[31m"])
def test_an_unknown_model_has_no_cost(project, cli, model):
    assert cost(cli, spend(project.session().turn(), 1000, 10, model=model)) is None


def test_a_name_may_start_with_its_provider(project, cli):
    session = spend(project.session().turn(), 100_000, 0, model=f"anthropic/{SONNET}")
    assert cost(cli, session) == pytest.approx(0.3)


@pytest.mark.parametrize("time", ["2025-01-05T00:15Z", "2026-12-20T08:00Z"])
@pytest.mark.parametrize("read", [5000, 198_700, 198_701, 600_000])
def test_costs_agree_with_the_librarys_own_calculator(time, read):
    used = Usage(input_tokens=1300 + read, output_tokens=700, cache_read_tokens=read, cache_write_tokens=300)
    compared = 0
    for provider in get_snapshot().providers:
        for name in (model.id for model in provider.models[:12]):
            request = Requests(1, f"{provider.id}/{name}", at(time), 1300 + read, 1, 1000, 700, read, 300)
            if (ours := prices.cost(request, {})) is not None:
                its = calc_price(
                    used, name, provider_id=provider.id, genai_request_timestamp=moment(at(time))
                )
                assert ours == pytest.approx(float(its.total_price)), name
                compared += 1
    assert compared > 150


def test_the_window_starts_without_the_price_library():
    code = "import sys, session_browser.ui.window; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
