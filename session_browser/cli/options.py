"""Options that several commands read alike."""

import os
from argparse import Namespace

from session_browser.domain import paths
from session_browser.domain.records import NATIVE
from session_browser.readers import registry
from session_browser.store.filters import SessionFilter


def session_filter(options: Namespace) -> SessionFilter:
    """The sessions that `--agent` and `--workspace` ask for."""
    workspace: str | None = options.workspace
    # An absolute path may be another machine's, and stays as it is.
    if workspace is not None and not paths.is_absolute(workspace):
        workspace = os.path.abspath(os.path.expanduser(workspace))
    return SessionFilter(
        agent=options.agent,
        agent_alias=_short_name(options.agent),
        workspace=workspace,
        machine=getattr(options, "machine", None),
    )


def _short_name(name: str | None) -> str | None:
    """The agent that has this label or short name, in any case."""
    if name is None:
        return None
    for agent in (NATIVE, *(reader.agent for reader in registry.readers())):
        if name.casefold() in (agent, registry.label(agent).casefold()):
            return agent
    return None
