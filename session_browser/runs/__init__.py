"""Runs: a prompt handed to a runner, at most one at a time per session. See `docs/runs.md`."""

from session_browser.runs.context import RunContext
from session_browser.runs.records import (
    PermissionRequest,
    Rule,
    Run,
    RunConflict,
    RunError,
    Runner,
    Timing,
)
from session_browser.runs.supervisor import RunHandle, Runs

__all__ = [
    "PermissionRequest",
    "Rule",
    "Run",
    "RunConflict",
    "RunContext",
    "RunError",
    "RunHandle",
    "Runner",
    "Runs",
    "Timing",
]
