"""The only files that are ever asked of a host. Agents keep tokens and settings right beside them."""

import re

_ANY, _NAME = r".+", r"[^/]+"
_LOGS = rf"{_ANY}\.jsonl"
_OPENCODE = "session message part session_v2 session_message session_part kilo_board kilo_board_message"

# By folder under the home, where * stands for part of one name: a pattern for what is wanted in it.
_FILES = {
    ".claude/projects": rf"{_NAME}/(?!memory/){_ANY}",
    ".claude/file-history": _ANY,
    ".codex/sessions": rf"{_LOGS}(\.zst)?",
    ".codex/archived_sessions": rf"{_LOGS}(\.zst)?",
    ".gemini/tmp": rf"{_NAME}/(\.project_root|chats/{_ANY}|tool-outputs/{_ANY})",
    ".gemini/antigravity-cli/brain": _LOGS,
    ".copilot/session-state": rf"{_LOGS}|{_NAME}/(workspace\.yaml|rewind-file-snapshots/{_ANY})",
    ".vscode-server*/data/User/workspaceStorage": rf"{_NAME}/GitHub\.copilot-chat/transcripts/{_LOGS}",
    ".cursor/projects": rf"{_NAME}/agent-transcripts/{_ANY}",
    ".cline/data/sessions": rf"{_ANY}\.json",
    ".pi/agent/sessions": _LOGS,
    ".omp/agent/sessions": _LOGS,
    ".openclaw/agents/*/sessions": _LOGS,
    ".qwen/projects": rf"{_NAME}/(chats|subagents)/{_ANY}",
    ".qwen/file-history": _ANY,
    ".kimi-code/sessions": rf"{_NAME}/{_NAME}/(state\.json|agents/{_NAME}/(wire\.jsonl|file-history/{_ANY}))",
    ".vibe/logs/session": rf"unified/{_NAME}/{_ANY}",
    ".openhands/conversations": rf"{_ANY}/(base_state|events/{_NAME})\.json",
}
# By database: the tables that are copied. Others hold accounts and keys.
_DATABASES = {
    ".local/share/opencode/opencode*.db": _OPENCODE,
    ".local/share/kilo/kilo*.db": _OPENCODE,
    ".local/share/goose/sessions/sessions.db": "sessions messages",
    ".local/share/zed/threads/threads.db": "threads",
    ".cursor/chats/*/*/store.db": "blobs meta",
}
SEARCHED = [*_FILES, *_DATABASES, *(f"{name}-wal" for name in _DATABASES)]


def _pattern(glob: str) -> str:
    return re.escape(glob).replace(r"\*", r"[\w.-]*")


_WANTED = re.compile("|".join(f"{_pattern(folder)}/(?:{inside})" for folder, inside in _FILES.items()))
# What could lead out of the folder, here or on Windows.
_UNSAFE = re.compile(r"(^|/)[. ]*(/|$)|[\0-\x1f\\:]|(^|/)(con|prn|aux|nul|com\d|lpt\d)(\.|/|$)", re.I)
_SESSION_ID = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}|\d{13}_[a-z\d]+")


def is_wanted(path: str) -> bool:
    return not _UNSAFE.search(path) and bool(_WANTED.fullmatch(path) or tables_of(path))


def tables_of(path: str) -> list[str]:
    """Empty unless it is a database."""
    known = _DATABASES.items() if path.endswith(".db") else ()
    return next((tables.split() for glob, tables in known if re.fullmatch(_pattern(glob), path)), [])


def group_of(path: str) -> str:
    """The same for all the files of one session: its log, backups, tool output and subagents."""
    return found[0] if (found := _SESSION_ID.search(path)) else path
