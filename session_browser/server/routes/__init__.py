"""Every route, one module per resource."""

from session_browser.server.routes import (
    archive,
    edits,
    events,
    forks,
    messages,
    notes,
    permissions,
    qa,
    runs,
    sessions,
    turns,
)

_MODULES = (archive, sessions, forks, messages, notes, turns, qa, edits, permissions, runs, events)
ROUTES = [route for module in _MODULES for route in module.routes]
