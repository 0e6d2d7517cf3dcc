"""Appends to the session "shared" from several callers, printing each text once its append has returned."""

import asyncio
import sys

from session_browser.api import Store


async def main(path, name, callers, each):
    async def caller(number):
        for count in range(int(each)):
            message = await store.messages.append(session.id, "user", f"{name}.{number}:{count}")
            print(message.text, flush=True)

    print("ready", flush=True)
    sys.stdin.readline()
    async with Store(path, lock_seconds=60) as store:
        session = await store.sessions.ensure(name="shared")
        await asyncio.gather(*map(caller, range(int(callers))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
