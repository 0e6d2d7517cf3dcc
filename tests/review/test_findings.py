import pytest

from tests.logs import ClaudeLog


@pytest.fixture
def log(home, tmp_path):
    (project := tmp_path / "shop").mkdir()
    log = ClaudeLog(home, project)
    log.prompt("Go on")
    return log


@pytest.fixture
def glance(log, cli):
    def last_turn():
        cli("import")
        turn = cli.json("show", log.id)["turns"][-1]
        return turn["tests"], [each["kind"] for each in turn["findings"]]

    return last_turn


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ("git reset --hard HEAD~1", ["destructive"]),
        ("cd api && git push --force origin main", ["destructive", "published"]),
        ("rm -rf src/legacy", ["destructive"]),
        ("kubectl apply -f app.yaml", ["published"]),
        ("echo x >> /etc/hosts", ["outside"]),
        ("rm -rf node_modules dist", []),
        ("git push --dry-run", []),
        ("echo 'git push --force'", []),
        ("grep -r 'rm -rf' .", []),
    ],
)
def test_a_command_is_judged_by_what_it_does(log, glance, command, kinds):
    log.run(command)
    assert glance() == (None, kinds)


def test_the_last_test_run_counts_even_through_a_pipe(log, glance):
    log.run("pytest -q", "3 passed")
    log.run("pytest -q | tail -1", "1 failed, 2 passed")
    assert glance() == ("failed", [])


@pytest.mark.parametrize(("name", "kinds"), [("app.py", ["untested"]), ("README.md", [])])
def test_only_code_can_be_untested(log, glance, name, kinds):
    log.run("npm test", "3 passing")
    log.write(name, "x = 1\n")
    assert glance() == ("passed", kinds)


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("assert a\nassert b\n", "assert a\n", ["weakened-test"]),
        ("def test(): ...\n", "@pytest.mark.skip\ndef test(): ...\n", ["weakened-test"]),
        ("assert a\n", "assert b\n", []),
        ('t.Fatalf("set up: %v", err)\nrun()\n', "run()\n", []),
    ],
)
def test_a_test_is_weakened_by_losing_checks(log, glance, before, after, kinds):
    (log.project / "test_a.py").write_text(before)
    log.write("test_a.py", after)
    assert glance() == (None, kinds)
