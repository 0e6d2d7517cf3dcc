"""The names that people gave their threads, which Codex keeps in a file of their own."""

from functools import lru_cache
from pathlib import Path

from session_browser.readers.json_lines import json_lines
from session_browser.readers.values import as_text


def given_title(codex_home: Path, thread: str) -> str | None:
    index = codex_home / "session_index.jsonl"
    try:
        status = index.stat()
        return _titles(index, status.st_size, status.st_mtime_ns).get(thread)
    except OSError:
        return None


@lru_cache(maxsize=4)
def _titles(index: Path, _size: int, _modified: int) -> dict[str | None, str | None]:
    with index.open("rb") as file:
        entries = (line.value for line in json_lines(file) if line.value)
        return {as_text(entry.get("id")): as_text(entry.get("thread_name")) for entry in entries}
