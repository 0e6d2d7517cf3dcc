"""Runs commands in forked children, killing, failing or pausing each at a chosen write.

Reads one JSON request per line and answers with one. Forking spares each run the cost of importing.
"""

import builtins
import errno
import gc
import io
import json
import os
import signal
import sqlite3
import sys
import traceback

import pygit2  # noqa: F401 (loaded once, for every child)

from session_browser.__main__ import main
from session_browser.cli import session_output  # noqa: F401 (loaded once, for every child)
from session_browser.cli.main import parse
from session_browser.revert import apply

CALLS = ("mkdir", "rmdir", "link", "rename", "replace", "unlink", "chmod", "chown", "fsync")
SQLITE_CODES = {"ENOSPC": sqlite3.SQLITE_FULL, "EACCES": sqlite3.SQLITE_READONLY}


class Saboteur:
    """`at` is the number of a write, or a word from its description and which such write is meant."""

    def __init__(self, fault=None, at=None, lasting=False):
        self.fault, self.at, self.lasting = fault, at, lasting
        self.steps, self.struck = [], False

    def step(self, description):
        self.steps.append(description)
        word, number = self.at if isinstance(self.at, list) else ("", self.at)
        due = word in description and sum(word in step for step in self.steps) == number
        if not (due or (self.struck and self.lasting)):
            return
        self.struck = True
        if self.fault in ("SIGKILL", "SIGSTOP"):
            os.kill(os.getpid(), getattr(signal, self.fault))
        elif self.fault == "SIGINT":
            signal.raise_signal(signal.SIGINT)
        elif description == "commit":
            error = sqlite3.OperationalError("the commit failed")
            error.sqlite_errorcode = SQLITE_CODES[self.fault]
            raise error
        else:
            raise OSError(code := getattr(errno, self.fault), os.strerror(code))

    def install(self):
        for name in CALLS:
            self._wrap(name)
        self._wrap("open", lambda path, flags, *_: flags & os.O_CREAT)
        step, connect, plain_open = self.step, sqlite3.connect, builtins.open

        class Connection(sqlite3.Connection):
            committed = 0

            def commit(self):
                if self.total_changes != self.committed:
                    self.committed = self.total_changes
                    step("commit")
                super().commit()

        class HalfWriter(io.BufferedWriter):
            def write(self, data):
                super().write(data[: len(data) // 2])
                self.flush()
                step("write")
                return len(data) // 2 + super().write(data[len(data) // 2 :])

        def opened(path, mode="r", *arguments, **options):
            file = plain_open(path, mode, *arguments, **options)
            return HalfWriter(file.detach()) if mode in ("xb", "wb") else file

        sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options, factory=Connection)
        builtins.open = opened

    def _wrap(self, name, counts=lambda *_: True):
        call = getattr(os, name)

        def wrapped(*arguments, **options):
            if counts(*arguments):
                self.step(f"{name} {arguments[0]}")
            return call(*arguments, **options)

        setattr(os, name, wrapped)


def run(request, pipe):
    apply.LOCK_SECONDS = request.pop("lock_seconds", apply.LOCK_SECONDS)
    arguments = request.pop("arguments")
    saboteur = Saboteur(**request)
    saboteur.install()
    sys.stdin, sys.stdout, sys.stderr = io.StringIO(), io.TextIOWrapper(io.BytesIO()), io.StringIO()
    try:
        code = main(arguments)
    except BaseException:
        code = traceback.format_exc()
    sys.stdout.flush()
    result = {"code": code, "out": sys.stdout.buffer.getvalue().decode(), "err": sys.stderr.getvalue()}
    os.write(pipe, json.dumps(result | {"steps": saboteur.steps, "struck": saboteur.struck}).encode())


def start(request):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            run(request, writing)
        finally:
            os._exit(0)
    os.close(writing)
    return child, reading


def serve():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    parse(["history"])  # loads what argparse imports late
    gc.freeze()
    pipes = {}
    try:
        for request in map(json.loads, sys.stdin):
            if child := request.get("resume"):
                os.kill(child, signal.SIGCONT)
            else:
                child, pipe = start(request)
                pipes[child] = pipe
            status = os.waitpid(child, os.WUNTRACED)[1]
            if os.WIFSTOPPED(status):
                answer = {"paused": child}
            else:
                with open(pipes.pop(child), "rb") as pipe:
                    answer = json.loads(pipe.read() or b"{}") | {"killed": os.WIFSIGNALED(status)}
            print(json.dumps(answer), flush=True)
    finally:
        for child in pipes:
            os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    serve()
