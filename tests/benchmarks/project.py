"""Times a working tree of 200 changed files, among 50,000, with 500 sessions: python -m
tests.benchmarks.project
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from session_browser.review.changes import project_changes
from session_browser.store.archive import Archive
from tests.benchmarks.corpus import Writer
from tests.revert.builders import Project


def build(folder):
    """Each session edits four of 400 files. The last 45 are uncommitted, and 20 files are changed by hand."""
    project, chance = Project(folder / "project", Archive(folder / "archive.db")), random.Random(1)
    writer = Writer(1)
    names = [f"package{number % 500}/module{number}.py" for number in range(50_000)]
    for number, name in enumerate(names):
        project.write(name, "\n".join([*writer.code(300 if number < 400 else 1), ""]).encode())
    project.commit()

    def edited(name):
        lines = project.read(name).split(b"\n")
        for at in chance.sample(range(len(lines) - 1), 3):
            lines[at] = f"changed({chance.random()})".encode()
        return b"\n".join(lines)

    for number in range(500):
        if number == 455:
            project.commit()
        session = project.session()
        for name in chance.sample(names[:400], 4) if number < 455 else names[(number - 455) * 4 :][:4]:
            session.turn().write(name, edited(name)).run("make test").reply()
    for name in names[180:200]:
        project.write(name, edited(name))
    return project


def main():
    with tempfile.TemporaryDirectory() as scratch:
        project, runs = build(Path(scratch)), []
        for _ in range(5):
            begun = time.perf_counter()
            changes = project_changes(str(project.root))
            listed = time.perf_counter()
            with project.archive.reading():
                changes.find_authors()
            runs.append((listed - begun, time.perf_counter() - begun))
        assert (len(changes.files), sum(bool(file.authors()) for file in changes.files)) == (200, 180)
        print("diff {:.2f} s, with authors {:.2f} s".format(*map(statistics.median, zip(*runs, strict=True))))
        project.archive.close()


if __name__ == "__main__":
    main()
