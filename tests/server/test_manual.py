import re
from pathlib import Path

from session_browser.server.events import MOST_BEHIND
from session_browser.server.requests import BODY_LIMIT, DEPTH_LIMIT
from session_browser.server.routes import ROUTES

MANUAL = (Path(__file__).parents[2] / "docs" / "http.md").read_text(encoding="utf-8")


def test_the_manual_lists_exactly_the_routes_that_exist():
    listed = re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/\S+)`", MANUAL)
    assert sorted(listed) == sorted((route.method, route.path) for route in ROUTES)


def test_the_manual_states_the_limits():
    assert f"{BODY_LIMIT // 2**20} MiB and {DEPTH_LIMIT} levels" in MANUAL
    assert f"{MOST_BEHIND:,} events behind" in MANUAL
