"""A bundle installed in a scratch home that has a project and its sessions, for the smoke check."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

SESSION = "1a358ca0-0d75-485d-99c9-4309570dc195"
OWN_LIBRARIES = "/nonexistent/the-users-own"
_SAMPLE = "_internal/session_browser/resources/sample"
_PATIENCE_SECONDS = 120


class Trial:
    def __init__(self, bundle: Path, home: Path, pictures: Path | None) -> None:
        self.home, self.project, self.pictures = home, home / "shop-api", pictures or home
        self.installed = home / ".local/lib/session-browser"
        self.program = home / ".local/bin/session-browser"
        self.archive = home / ".local/share/session-browser/archive.db"
        self.environment = {
            name: os.environ[name] for name in ("DISPLAY", "XAUTHORITY") if name in os.environ
        }
        self.environment |= {"HOME": str(home), "PATH": "/nonexistent", "LANG": "C.UTF-8"}
        self.environment |= {"LD_LIBRARY_PATH": OWN_LIBRARIES}
        self.pictures.mkdir(parents=True, exist_ok=True)
        self.script(bundle / "install.sh")
        self._unpack(bundle / _SAMPLE)

    def script(self, *command: str | Path) -> None:
        environment = self.environment | {"PATH": os.defpath}
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)

    def run(self, *arguments: str | Path, given: str = "", program: str | None = None) -> str:
        done = subprocess.run(
            [program or self.program, *arguments],
            input=given,
            env=self.environment,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=_PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def ask(self, *arguments: str | Path) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    @contextmanager
    def started(self, *arguments: str | Path, ends_itself: bool = False) -> Iterator["subprocess.Popen[str]"]:
        """It has to end in good order when told to, or with `ends_itself` when its input ends."""
        with subprocess.Popen(
            [self.program, *arguments],
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
                if ends_itself and process.stdin:
                    process.stdin.close()
                else:
                    process.terminate()
                assert process.wait(_PATIENCE_SECONDS) == 0
            finally:
                process.kill()

    def write_session(self, file: Path, *prompts: str) -> None:
        common = {"type": "user", "sessionId": file.stem, "cwd": str(self.project)}
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as out:
            for index, prompt in enumerate(prompts):
                ids = {"uuid": f"u{index}", "parentUuid": f"u{index - 1}" if index else None}
                said = {"timestamp": "2026-01-01T10:00:00Z", "message": {"role": "user", "content": prompt}}
                print(json.dumps(common | ids | said), file=out)

    def photograph(self, name: str) -> None:
        if program := shutil.which("import"):  # ImageMagick's
            subprocess.run([program, "-window", "root", self.pictures / name], check=True)

    def _unpack(self, sample: Path) -> None:
        for file in filter(Path.is_file, sample.rglob("*")):
            name = file.relative_to(sample).as_posix().removeprefix("home/").removesuffix(".txt")
            target = self.home / name.replace("dot-", ".")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes().replace(b"/home/dev/shop-api", bytes(self.project)))


def wait_until(holds: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS / 4
    while not holds():
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.02)


def children_of(process: "subprocess.Popen[str]") -> str:
    """Their command lines, run together."""
    found = ""
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process.pid}\n" in status.read_text(errors="replace"):
                found += status.with_name("cmdline").read_text(errors="replace")
    return found
