"""Real Redis servers of a test's own, and the cognee sample to fill them with."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from typing import NamedTuple

import pytest
import redis

from session_browser.store import facts, messages, sessions
from tests.ingest.support import FIXTURES

SAMPLE = FIXTURES / "cognee"
TRUTH = json.loads((SAMPLE / "truth.json").read_bytes())["sessions"]
BILLING = TRUTH[0]["id"]


class Server(NamedTuple):
    port: int
    client: redis.Redis

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def url_with(self, credentials):
        return f"redis://{credentials}@127.0.0.1:{self.port}"

    def load_sample(self):
        for command in json.loads((SAMPLE / "commands.json").read_bytes()):
            self.client.execute_command(*command)
        return self

    def push(self, key, *items):
        self.client.rpush(key, *(item if isinstance(item, bytes) else json.dumps(item) for item in items))

    def items(self, key):
        return [json.loads(item) for item in self.client.lrange(key, 0, -1)]

    def change(self, key, index, **fields):
        self.client.lset(key, index, json.dumps(json.loads(self.client.lindex(key, index)) | fields))

    def everything(self):
        return {key.decode(): self.client.dump(key) for key in self.client.scan_iter()}


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(folder, *options):
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("redis-server is not installed")
    for _ in range(5):  # another process may take the port first
        port = closed_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
            try:
                if any(b"ready to accept connections" in line.lower() for line in child.stdout):
                    with redis.Redis("127.0.0.1", port, protocol=2) as client:
                        yield Server(port, client)
                    return
            finally:
                child.kill()
    pytest.fail("redis-server did not start")


@contextmanager
def answering(reply):
    """The port of a server that says this to its one client."""

    def serve():
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        (thread := threading.Thread(target=serve)).start()
        yield listener.getsockname()[1]
        thread.join()


def entry(name, minute=0, **more):
    time = f"2026-01-01T10:{minute:02}:00+00:00"
    return {"time": time, "question": f"{name}?", "context": "", "answer": f"{name}.", "qa_id": name} | more


def step(name, **more):
    return {"trace_id": name, "origin_function": "search", "status": "success"} | more


class HeldTurn(NamedTuple):
    key: str
    time: int | None
    texts: list[str]
    facts: dict
    vanished: bool


class Held(NamedTuple):
    user: str
    turns: list[HeldTurn]
    steps: list
    facts: dict


def held(archive, name):
    with archive.reading():
        session = sessions.resolve(name)
        turns = [
            HeldTurn(
                turn.key,
                turn.time,
                [message.parts[0].text for message in messages.of_turn(session, turn.id)],
                facts.of(session.id, turn.id),
                turn.vanished,
            )
            for turn in messages.turns(session)
        ]
        return Held(session.user, turns, [*facts.trace_steps(session.id).values()], facts.of(session.id))
