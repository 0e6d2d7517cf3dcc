"""Times the planning of a revert in a big repository and over a long history.

python -m tests.benchmarks.revert
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from session_browser.store.archive import Archive
from tests.repositories import git
from tests.revert.builders import START, Project, as_hunks, numbered

FILES, COMMITS, RUNS = 50_000, 20_000, 5


def source(number, version=0):
    return b"".join(b"def f%d_%d():\n    return %d\n\n\n" % (number, n, version) for n in range(20))


def name(number):
    return f"p{number % 50}/q{number // 50 % 20}/m{number}.py"


def fill(project):
    """The last commit is a minute older than the project's clock."""
    stream = []
    for commit in range(COMMITS):
        seconds = START // 1000 - 60 * (COMMITS - commit)
        stream.append(b"commit refs/heads/main\ncommitter d <d@example.com> %d +0000\ndata 0\n" % seconds)
        for number in [commit] if commit else range(FILES):
            data = source(number, commit)
            stream.append(b"M 644 inline %b\ndata %d\n%b\n" % (name(number).encode(), len(data), data))
    git(project.root, "init", "-qb", "main")
    git(project.root, "fast-import", "--quiet", stdin=b"".join(stream))
    git(project.root, "-c", "core.logAllRefUpdates=false", "reset", "-q", "--hard")
    time.sleep(1)  # git reads a file again while its time is that of the index
    git(project.root, "status", "--short")


def timed(session, *turns):
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        assert session.plan(*turns).writes
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds):.2f} s (slowest {max(seconds):.2f})"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        project = Project(Path(scratch, "big"), Archive(Path(scratch, "archive.db")))
        fill(project)
        session = project.session().turn()
        for number in range(30_000, 30_005):
            session.write(name(number), source(number).replace(b"return 0", b"return 1", 2), as_hunks(1))
        print("Five edits and a test run:", timed(session.run("pytest"), 1))
        session.turn().write(name(7), project.read(name(7)) + b"def added(): ...\n", as_hunks(1)).run(
            "ruff format"
        )
        print("A new function and a formatter, so both searches:", timed(session, 2))
        for size in (500, 1000, 2000):
            project = Project(Path(scratch, str(size)), project.archive)
            project.write("a", numbered(2000))
            session = project.session()
            for number in range(1, size + 1):
                data = project.read("a").replace(b"line %d\n" % number, b"edit %d\n" % number)
                session.turn().write("a", data, as_hunks(1))
            print(f"{size} edits known by their hunks, without git:", timed(session, *range(1, size + 1)))


if __name__ == "__main__":
    main()
