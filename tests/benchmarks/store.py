"""Times durable appends and the history window: python -m tests.benchmarks.store"""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from session_browser.api import Store

CALLERS, APPENDS, READS = 16, 500, 500
SIZES = (1_000, 100_000)
_chance = random.Random(0)
WORDS = [_chance.randbytes(_chance.randint(1, 4)).hex() for _ in range(5000)]
TEXTS = [" ".join(_chance.choices(WORDS, k=30)) for _ in range(997)]


def append(store, session_id, number):
    role = "assistant" if number % 4 else "user"
    return store.messages.append(session_id, role, TEXTS[number % len(TEXTS)])


async def appends(store):
    """Each caller has a session, and awaits every append before the next."""

    async def caller(session_id, first):
        for number in range(first, first + APPENDS):
            await append(store, session_id, number)

    ids = [(await store.sessions.create()).id for _ in range(CALLERS)]
    began, cpu = time.perf_counter(), time.process_time()
    await asyncio.gather(*(caller(each, index * APPENDS) for index, each in enumerate(ids)))
    seconds, cpu, total = time.perf_counter() - began, time.process_time() - cpu, CALLERS * APPENDS
    assert sum([await store.messages.count(each) for each in ids]) == total
    print(
        f"{CALLERS} callers: {total / seconds:,.0f} appends a second, {cpu / total * 1e6:.0f} µs of CPU each"
    )


async def history(store):
    """The sizes take turns, so that a busy machine slows both alike. Each window needs its anchor."""
    for size in SIZES:
        await store.sessions.create(str(size))
        for first in range(0, size, 1000):
            await asyncio.gather(*(append(store, str(size), n) for n in range(first, first + 1000)))
    times = {size: [] for size in SIZES}
    for _ in range(READS):
        for size in SIZES:
            began = time.perf_counter()
            window = await store.messages.history(str(size), 50)
            times[size].append((time.perf_counter() - began) * 1000)
            assert (len(window), window[0].text) == (50, TEXTS[0])
    for size, taken in times.items():
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
        print(
            f"history(limit=50) of {size:,} messages: median {median:.2f} ms, 95th percentile {slow:.2f} ms"
        )


async def main():
    for measure in (appends, history):
        with tempfile.TemporaryDirectory() as folder:
            async with Store(Path(folder) / "archive.db") as store:
                await measure(store)


if __name__ == "__main__":
    asyncio.run(main())
