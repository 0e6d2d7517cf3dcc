"""Times whole hook processes on a project of 10,000 files: python -m tests.benchmarks.recorder"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES, PER_FOLDER, RUNS = 10_000, 10, 20
IGNORED = "__pycache__/\n*.log\n/build/\n**/cache\n" + "".join(f"*.ext{n}\n" for n in range(100))


def make_project(root):
    chance = random.Random(0)
    for number in range(FILES):
        folder = root / f"package{number // 500}" / f"part{number // PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(chance.randbytes(2000).hex("\n", 32))
    (root / ".gitignore").write_text(IGNORED)


def event(folder):
    """Milliseconds from starting the process to its end."""
    payload = {"session_id": "one", "cwd": str(folder / "project"), "hook_event_name": "Stop"}
    command = [sys.executable, "-E", "-P", "-m", "session_browser", "hook", "event", "claude-code"]
    began = time.perf_counter()
    subprocess.run([*command, "--db", folder / "archive.db"], input=json.dumps(payload).encode(), check=True)
    return (time.perf_counter() - began) * 1000


def report(name, times):
    print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder / "project")
        print(f"first event: {event(folder):.0f} ms")
        report("unchanged", [event(folder) for _ in range(RUNS)])
        times = []
        for number in range(RUNS):
            (folder / "project/package0/part0/module0.py").write_text(str(number))
            times.append(event(folder))
        report("one file changed", times)
        # A hook that fails is silent, and fast.
        assert sum(path.is_file() for path in folder.glob("archive.db.recorder/objects/*/*")) > FILES


if __name__ == "__main__":
    main()
