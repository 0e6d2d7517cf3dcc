"""Runs: a prompt handed to a runner, at most one at a time per session. See `docs/runs.md`."""

from session_browser.runs.context import RunContext, Runner
from session_browser.runs.records import RunConflict, RunError, Timing
from session_browser.runs.supervisor import RunHandle, Runs
from session_browser.store.runs import PermissionRequest, Rule, Run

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
