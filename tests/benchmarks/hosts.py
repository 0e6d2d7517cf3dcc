"""Times copying 1,000 sessions over SSH on loopback, and a refresh: python -m tests.benchmarks.hosts"""

import os
import tempfile
import time
from pathlib import Path

from session_browser.hosts import mirror
from session_browser.hosts.host import Host
from tests.hosts.test_hosts import SESSION, say
from tests.ssh_servers import serving


def main():
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        os.environ["PATH"] = f"{server.programs}{os.pathsep}{os.environ['PATH']}"
        for number in range(1000):
            say(server.home, os.urandom(20_000).hex(), session=f"{SESSION[:-4]}{number:04}")
        for name in ("first copy", *["unchanged"] * 3):
            server.connections, begun = 0, time.perf_counter()
            assert mirror.refresh(Host("devbox"), Path(folder, "archive.db")) == (name != "unchanged")
            print(f"{name}: {time.perf_counter() - begun:.2f} s, {server.connections} connection")


if __name__ == "__main__":
    main()
