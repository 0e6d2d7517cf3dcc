"""Tells the two layouts apart, and knows which files belong to a source."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers import documents
from session_browser.readers.cline import common, sdk, task
from session_browser.readers.cline.common import TOOLS
from session_browser.readers.cline.sdk import SUFFIX
from session_browser.readers.cline.task import Task
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.values import Json, as_object

_SDK = re.compile(rb'"agent"\s*:\s*"(?:lead|subagent|teammate)"')
_TASK = re.compile(rb'\s*\[\s*\{(?=.{0,200}?"(?:say|ask)"\s*:\s*")(?=.*?"ts"\s*:\s*\d)', re.S)
_BESIDE_TASK = b"beside its task"
_RESUMABLE = re.compile(r"\d+_[a-z0-9]+")  # a task's id has no such ending, and a subagent's has more


class ClineReader(Reader):
    agent = "cline"
    tools = TOOLS
    label = "Cline"
    version = 3

    def roots(self, home: Home) -> list[Path]:
        return common.session_roots(home)

    def wants(self, path: Path) -> bool:
        return path.name == task.SHOWN or path.name.endswith(SUFFIX)

    def recognises(self, path: Path) -> bool:
        head = documents.head(path)
        header = head.partition(b'"messages"')[0].lstrip()
        is_sdk = header.startswith(b"{") and b'"sessionId"' in header and b'"version"' in header
        return bool((is_sdk and _SDK.search(header)) or _TASK.match(head))

    def recognises_document(self, document: Json) -> bool:
        return document.get("agent") in ("lead", "subagent", "teammate") and "sessionId" in document

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        is_task = documents.head(path, 4096).lstrip().startswith(b"[")
        document = documents.load(path, None if is_task else "messages")
        records: Iterator[Record] | None = None
        has_task = cursor == _BESIDE_TASK  # which stays in the archive, even if its folder goes
        match document and document.value:
            case list(entries):
                folder = task.load_task_folder(path, entries)
                records = Task(folder).records() if folder else None
            case {"sessionId": str(name), "messages": list()} as root if name:
                has_task = has_task or _has_task(path, name)
                records = sdk.SdkSession(path, as_object(root), has_task).records()
            case _ if document:
                raise SourceError("is not a session of Cline's")
        if document is None or records is None:
            yield Checkpoint(cursor)
            return
        if cursor is not None:
            yield Restart()
        yield from document.problems
        yield from records
        yield Checkpoint(_BESIDE_TASK if has_task else documents.READ)

    def companions(self, path: Path) -> list[Path]:
        is_lead = path.name == path.parent.name + SUFFIX
        return sorted(set(path.parent.glob(f"*{SUFFIX}")) - {path}) if is_lead else []

    def affected_by(self, path: Path) -> list[Path]:
        if path.name in task.BESIDE:
            source = path.with_name(task.SHOWN)
        elif path.name == f"{path.parent.name}.json":
            source = path.with_name(path.parent.name + SUFFIX)
        else:
            return super().affected_by(path)
        return [source] if source.is_file() else []

    def fingerprint(self, path: Path) -> str:
        names = task.BESIDE if path.name == task.SHOWN else [f"{path.parent.name}.json"]
        return documents.fingerprint(path, *(path.parent / name for name in names))

    def is_expected_empty(self, path: Path) -> bool:
        history = path.with_name(task.SENT)
        waiting = recently_written(path) or (history.is_file() and recently_written(history))
        return waiting or documents.head(path, 16).strip() == b"[]" or super().is_expected_empty(path)

    def resume_command(self, session: str) -> list[str] | None:
        return ["cline", "--id", session] if _RESUMABLE.fullmatch(session) else None


def _has_task(path: Path, session: str) -> bool:
    """Whether the task that version 4 has made this session of is in the same home."""
    if not session.isalnum():
        return False
    homes = [Home(above.parent) for above in path.parents[:4] if above.name == ".cline"] or [Home.current()]
    return any(os.path.isfile(root / session / task.SHOWN) for root in common.session_roots(homes[0]))
