from tests.logs import ClaudeLog
from tests.revert.builders import numbered
from tests.ui.driver import until
from tests.ui.test_review import keys


def where(app):
    scope = app.window.navigation.scope
    return scope.view.session.title, scope.numbers


def in_sight(app):
    rows = dict(app.timeline.visible_rows())
    return "\n".join(text for row, _, text in app.pieces() if row in rows)


def long_session(project, title):
    session = project.session(title=title)
    for number in range(1, 21):
        session.turn(f"{title} step {number}").write(f"file{number}.txt", numbered(90)).reply()
    return session


async def test_back_and_forward_return_to_the_same_place(launch, project):
    long_session(project, "First"), long_session(project, "Second")
    app = await launch()
    await app.keys("Ctrl+Shift+J")
    await app.answer("step 12")
    await until(lambda: where(app) == ("Second", (12,)))
    await app.settle()
    app.diff.scroll_by(400)
    place = app.timeline.top_row, app.diff.top_row

    await app.open_session("First")
    await keys(app, "Ctrl+[")
    assert (where(app), (app.timeline.top_row, app.diff.top_row)) == (("Second", (12,)), place)
    await keys(app, "Ctrl+]")
    assert where(app) == ("First", (1,))
    await app.palette("file7.txt")
    await until(lambda: app.diff.current and app.diff.files[app.diff.current.file].change.path == "file7.txt")


async def test_one_key_goes_from_a_line_to_the_edit_that_wrote_it(launch, project):
    long_session(project, "Long").turn().reply("Here is why.").write("a.txt", b"a\n")
    app = await launch()
    await keys(app, "Ctrl+2", "Alt+Down", "Ctrl+J")
    await until(lambda: "Here is why." in in_sight(app))


async def test_a_session_opens_on_the_question_that_yes_answers(launch, project):
    session = project.session().turn("Look around").reply("line\n\n" * 60)
    session.turn("What is wrong?").reply("Shall I fix it?").turn("yes").write("a", b"a\n").reply(
        "line\n\n" * 60
    )
    app = await launch()
    assert where(app)[1] == (3,)
    assert "Shall I fix it?" in in_sight(app)


async def test_an_unread_session_opens_at_what_is_new(launch, project):
    project.clock = 4_000_000_000_000
    first, _ = long_session(project, "First"), long_session(project, "Second")
    app = await launch()
    await app.open_session("First")
    await app.open_session("Second")
    first.turn("Later").reply()
    await app.settle()
    await app.open_session("First")
    assert "New\nTurn 21" in in_sight(app)


async def test_a_turn_is_shown_at_a_glance(launch, project, home):
    log = ClaudeLog(home, project.root)
    log.prompt("Ship it:\n```sh\nmake\n```")
    for name in "abc":
        log.result(log.call("Read", file_path=f"/x/{name}"), "text")
    log.result(log.call("ExitPlanMode", plan="# The plan"), "The user doesn't want to proceed", failed=True)
    log.result(log.call("TodoWrite", todos=[{"content": "Tag the release", "status": "pending"}]))
    log.run("pytest", "3 passed")
    log.run("git commit -am x && git push", "[main 4f2a91c] x")
    log.run("gh pr create", "https://github.com/acme/shop/pull/85")
    app = await launch()
    await until(lambda: "Tests passed" in app.timeline_text())
    lines = app.timeline_text().splitlines()
    assert {
        "4f2a91c",
        "Pull request 85",
        "Pushed: git push",
        "Read 3 files",
        "make",
        "The plan",
        "Tag the release",
    } <= set(lines)
    assert "Not approved" in app.drawn("Plan")


async def test_a_row_of_usage_opens_its_sessions(launch, project, home):
    for model in ("claude-sonnet-4-5", "claude-opus-4-5"):
        (log := ClaudeLog(home)).prompt(f"With {model}")
        log.reply(model=model)
    app = await launch()
    await keys(app, "Ctrl+U")
    usage = await app.window.browser.usage(None, None)
    app.window.side.currentWidget().share_chosen.emit(next(s for s in usage.models if "sonnet" in s.name))
    await until(lambda: where(app)[0] == "With claude-sonnet-4-5")
