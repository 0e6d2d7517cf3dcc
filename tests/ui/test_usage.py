from datetime import date, timedelta

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem

from tests.logs import ClaudeLog
from tests.ui.driver import press, texts, until
from tests.usage.spending import SONNET, spend


def days_ago(days):
    return f"{date.today() - timedelta(days=days)}T12:00"


def rows(ranking):
    return [ranking.shares.index(at).data() for at in range(ranking.shares.rowCount())]


async def test_the_headings_and_the_inspector_show_tokens_and_cost(project, launch):
    session = spend(project.session().turn(), 100_000, 2000)
    spend(session.subagent(), 50_000, 0)
    session.turn().reply()
    app = await launch(session.id, 1)
    await app.keys("Ctrl+I")

    await until(lambda: "Cost\nAbout $0.48 at list prices" in texts(app.window.side.panels["inspector"]))
    said = texts(app.window.side.panels["inspector"])
    assert "Subagents\nIncluded above: about $0.15, 50,000 tokens, 1 request" in said
    assert "At least $0.48 at list prices\nLeaves out 1 turn with no recorded tokens." in said
    assert texts(app.window.conversation.usage) == "$0.48+\n152K+ tokens"
    assert "152K tokens · $0.48" in app.drawn("Turn 1")
    assert not any("tokens" in str(word) for word in app.drawn("Turn 2"))


async def test_the_figures_follow_the_session_on_show(project, launch):
    project.session().turn("Uncounted").reply()
    session = spend(project.session().turn("Counted"), 1000, 0, model="homemade")
    app = await launch(session.id)
    heading = app.window.conversation.usage
    await until(lambda: texts(heading) == "1K tokens\ncost unknown")
    spend(session, 100_000, 0)
    await until(lambda: texts(heading) == "$0.30+\n101K tokens")
    await app.open_session("Uncounted")
    assert not heading.isVisible()


async def test_the_charts_can_be_read_by_keyboard(project, launch):
    shop, blog = (project.session(workspace=f"/work/{name}").turn() for name in ("shop", "blog"))
    spend(shop, 100_000, 0, time=days_ago(0))
    spend(shop, 10_000, 0, time=days_ago(2))
    spend(blog, 900_000, 0, time=days_ago(2), model="homemade")
    spend(blog, 200_000, 0, time=days_ago(200))
    app = await launch()
    await app.keys("Ctrl+U")
    await app.settle()
    view = app.window.side.panels["usage"]
    board, chart = view.dashboard, view.dashboard.chart

    assert [tile.value.text() for tile in (board.cost, board.tokens, board.sessions)] == [
        "$0.33+",
        "1.01M",
        "2",
    ]
    assert "No price is known for 1 request (900K tokens) to homemade." in texts(view)
    read = []
    for _ in range(3):
        read.append(chart.accessibleDescription().partition(": ")[2])
        QTest.keyClick(chart, Qt.Key.Key_Left)
    assert read == [
        "about $0.30, 100,000 tokens, 1 request",
        "no recorded requests",
        "at least $0.03, 910,000 tokens, 2 requests",
    ]
    assert rows(board.models) == [
        f"{SONNET}: about $0.33, 110,000 tokens, 2 requests",
        "homemade: cost unknown, 900,000 tokens, 1 request",
    ]

    await press(view, "Tokens")
    assert [text[:4] for text in rows(board.projects)] == ["blog", "shop"]
    await press(view, "All")
    await app.settle()
    assert board.cost.value.text() == "$0.93+"
    assert "By week" in texts(view)
    assert sum(span.spend.tokens for span in chart.spans) == 1_210_000


async def test_an_idle_period_says_so_until_an_agent_works(project, launch):
    session = spend(project.session().turn(), 1000, 0, time=days_ago(100))
    app = await launch()
    await app.do("View", "Usage")
    assert "No tokens recorded\nChoose a longer period." in texts(app.window.side.panels["usage"])
    spend(session, 100_000, 0, time=days_ago(0))
    await until(lambda: "$0.30" in texts(app.window.side.panels["usage"]))


async def test_a_model_gets_a_price_in_the_settings_and_a_notice_shows_on_its_session(launch, home):
    log = ClaudeLog(home, version="9.0.0")
    log.prompt("Go"), log.reply(model="in-house", input_tokens=0, output_tokens=2_000_000)
    app = await launch()
    assert "newer than any version tried" in app.window.conversation.notice.text()

    await app.keys("Ctrl+,")
    table = (dialog := await app.dialog()).findChild(QTableWidget)
    for place, text in enumerate(("in-house", "1", "2.5")):
        table.setItem(0, place, QTableWidgetItem(text))
    await press(dialog, "Save")

    await until(lambda: app.window.conversation.usage.cost.text() == "$5.00")
