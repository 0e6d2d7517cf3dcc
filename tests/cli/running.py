"""Runs the command line, in this process where that will do and in its own where the process matters."""

import json
import subprocess
import sys
from typing import NamedTuple

from session_browser.__main__ import main
from tests.ingest.support import ROOT


class Result(NamedTuple):
    code: int
    out: str
    err: str


class CommandLine:
    def __init__(self, archive, capture):
        self.archive, self._capture = archive, capture

    def __call__(self, *arguments):
        try:
            code = main(self._arguments(arguments))
        except SystemExit as stop:
            code = stop.code
        return Result(code, *self._capture.readouterr())

    def json(self, *arguments):
        result = self(*arguments, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    def command(self, *arguments):
        return [sys.executable, "-m", "session_browser", *self._arguments(arguments)]

    def process(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run(self.command(*arguments), cwd=ROOT, encoding="utf-8", timeout=60, **options)
        assert "Traceback" not in (done.stderr or "")
        return Result(done.returncode, done.stdout, done.stderr)

    def _arguments(self, arguments):
        return ["--db", str(self.archive), *map(str, arguments)]
