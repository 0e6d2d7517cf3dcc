import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.revert.builders import numbered
from tests.revert.conftest import project

__all__ = ["project"]


@pytest.fixture(scope="package")
def driver(tmp_path_factory):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    env = os.environ | {"HOME": str(tmp_path_factory.mktemp("home"))}
    command, root = [sys.executable, "-m", "tests.crash.driver"], Path(__file__).parents[2]
    with subprocess.Popen(
        command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:

        def ask(**request):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            return SimpleNamespace(**json.loads(process.stdout.readline()))

        yield ask


class Scene:
    """A revert or an undo that edits a file, creates one in a new folder, deletes one and renames one."""

    def __init__(self, project, driver, kind):
        self.project, self.driver, self.data = project, driver, project.archive.path.parent
        project.write("edited.sh", numbered(), 0o755)
        project.write("gone/deep/old.txt", b"old\n")
        project.write("from.txt", b"moved\n", 0o600)
        project.write("bystander.txt", b"mine\n")
        self.session = project.session().turn()
        self.session.write("edited.sh", numbered(l2="two")).delete("gone/deep/old.txt")
        self.session.write("made/new.txt", b"new\n").rename("from.txt", "to.txt")
        shutil.rmtree(project.root / "gone")
        self.arguments = ["revert", self.session.id, "--turn", "1", "--yes"]
        if kind == "undo":
            self.session.revert(1)
            self.arguments = ["undo", "--yes"]
        self.earlier = len(project.states())
        project.archive.close()
        self._saved = {folder: folder.with_suffix(".saved") for folder in (project.root, self.data)}
        for folder, copy in self._saved.items():
            shutil.copytree(folder, copy)
        self.before = project.snapshot()
        self.steps = self.run().steps
        self.after = project.snapshot()
        self.reset()

    def reset(self):
        self.project.archive.close()
        for folder, copy in self._saved.items():
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)

    def run(self, *arguments, db=None, **fault):
        arguments = [*(arguments or self.arguments), "--db", str(db or self.project.archive.path)]
        return self.driver(arguments=arguments, **fault)

    def kill(self, at):
        assert self.run(fault="SIGKILL", at=at).killed

    def start(self, **fault):
        """The next start of the program."""
        return self.run("history", "--json", **fault)

    def markers(self):
        return list(self.data.glob("*-operation-*"))


@pytest.fixture
def scene(project, driver, request):
    return Scene(project, driver, getattr(request, "param", "revert"))
