"""Whether 100 open streams get every event in order, and how smooth the window that serves them stays.

python -m tests.benchmarks.streams [--streams N] [--events N] [--rate PER_SECOND]

The clients run in another process. With no display the window runs offscreen.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time

from tests.benchmarks.processes import milliseconds
from tests.benchmarks.window import in_scratch_home, opened, until

TICK = 0.005


class Counting:
    """Says each number once, with the time at which it did."""

    def __init__(self, events, rate):
        self.events, self.rate = events, rate

    async def run(self, context):
        start = time.perf_counter()
        for number in range(self.events):
            context.text(f"{number}@{time.time():.3f}" + ("\n\n" if number % 10 == 9 else " "))
            if number % 10 == 9:
                await asyncio.sleep(max(start + number / self.rate - time.perf_counter(), 0))


async def clients(url, options):
    import aiohttp

    async def follow(response):
        said = []
        async for line in response.content:
            if b'"delta"' in line:
                number, sent = json.loads(line.removeprefix(b"data: "))["properties"]["delta"].split("@")
                said.append(int(number))
                delays.append(1000 * (time.time() - float(sent)))
            elif b"session.run.finished" in line:
                break
        response.close()
        return said == list(range(options.events))

    delays, headers = [], {"X-Agent-Token": os.environ["SESSION_BROWSER_TOKEN"]}
    async with aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http:
        streams = await asyncio.gather(*(http.get("/event?sessionID=chat") for _ in range(options.streams)))
        await http.post("/session/chat/prompt_async", json={"parts": [{"type": "text", "text": "Count."}]})
        complete = sum(await asyncio.gather(*map(follow, streams)))
    figures = {
        "streams with every event in order": complete,
        "events delivered": len(delays),
        "delivery, median, ms": statistics.median(delays),
        "delivery p99, ms": statistics.quantiles(delays, n=100)[98],
    }
    print(json.dumps(figures))


async def measure(scratch, options):
    from session_browser.runs import Runs
    from session_browser.server.hosting import Server

    async with opened(scratch / "archive.db") as window:
        window.resize(1440, 900)
        store = window.browser.store
        await store.sessions.create("chat")
        await until(lambda: window.sessions.model.sessions)
        window.navigation.open("chat")
        await until(lambda: window.navigation.scope and window.is_idle)
        runs = Runs(store, Counting(options.events, options.rate), on_write=window.browser.feed.wake)
        server = Server(store, runs, port=0)
        await server.start()
        command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--clients-of", server.url]
        environment = os.environ | {"SESSION_BROWSER_TOKEN": server.token}
        reading = asyncio.ensure_future(asyncio.to_thread(subprocess.check_output, command, env=environment))
        gaps = []
        while not reading.done():
            tick = time.perf_counter()
            await asyncio.sleep(TICK)
            gaps.append(milliseconds(tick + TICK))
        await runs.close()
        await server.stop()
    figures = {"streams": options.streams} | json.loads(reading.result())
    figures["longest event-loop stall, ms"] = max(gaps)
    figures["stall p99, ms"] = statistics.quantiles(gaps, n=100)[98]
    for name, value in figures.items():
        print(f"{name:<48}{value:>10,.{0 if isinstance(value, int) else 1}f}")
    return figures["streams with every event in order"] == options.streams


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--events", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--clients-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.clients_of:
        asyncio.run(clients(options.clients_of, options))
        return
    complete = in_scratch_home(lambda scratch: measure(scratch, options))
    sys.exit(0 if complete else 1)


if __name__ == "__main__":
    main()
