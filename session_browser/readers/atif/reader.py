"""Makes one session of a trajectory and its continuations, and a child session of each subagent."""

import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from session_browser.domain.annotations import METADATA
from session_browser.domain.records import Checkpoint, FactRecord, Record, Relation, Restart, SessionRecord
from session_browser.readers import documents
from session_browser.readers.atif import files
from session_browser.readers.atif.files import Trajectory
from session_browser.readers.atif.messages import TOOLS, Steps
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.values import Json, as_list, as_object, as_text

_NAME = re.compile(r"(?:.*[._-])?(?:trajectory|atif)(?:[._-].*)?\.json", re.I)


class SessionTree:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._met: set[str] = set()
        self._waiting: deque[tuple[Trajectory, str | None]] = deque()

    def records(self, first: Trajectory) -> Iterator[Record]:
        self._meet(first, None)
        while self._waiting:
            yield from self._session(*self._waiting.popleft())

    def _meet(self, trajectory: Trajectory, parent: str | None) -> str:
        if (session := trajectory.session()) not in self._met:
            self._met.add(session)
            self._waiting.append((trajectory, parent))
        return session

    def _session(self, first: Trajectory, parent: str | None) -> Iterator[Record]:
        session = first.session()
        yield from _header(session, first, parent)
        steps = Steps(session)
        for number, part in enumerate(self._parts(first)):
            yield from part.problems
            embedded = [Trajectory(part.path, as_object(each)) for each in _embedded(part.root)]
            yield from steps.records(part, number, partial(self._child, session, part, embedded))
            for each in embedded:  # also those that no step refers to
                self._meet(each, session)

    def _parts(self, first: Trajectory) -> Iterator[Trajectory]:
        part: Trajectory | None = first
        seen = set()
        while part and part.path.resolve() not in seen:
            seen.add(part.path.resolve())
            yield part
            part = files.follow_reference(part.path, part.root.get("continued_trajectory_ref"), self._folder)

    def _child(
        self, parent: str, part: Trajectory, embedded: list[Trajectory], reference: Json
    ) -> str | None:
        """A subagent that cannot be found keeps a name, so that a revert can warn of it."""
        name = as_text(reference.get("trajectory_id"))
        inside = next((each for each in embedded if name and each.root.get("trajectory_id") == name), None)
        if found := inside or files.follow_reference(
            part.path, reference.get("trajectory_path"), self._folder
        ):
            return self._meet(found, parent)
        return name or as_text(reference.get("session_id")) or as_text(reference.get("trajectory_path"))


def _embedded(root: Json) -> list[Json]:
    return [each for each in as_list(root.get("subagent_trajectories")) if as_object(each).get("steps")]


def _header(session: str, trajectory: Trajectory, parent: str | None) -> Iterator[Record]:
    root = trajectory.root
    agent = as_object(root.get("agent"))
    extra = as_object(agent.get("extra")) | as_object(root.get("extra"))
    models = (as_text(as_object(each).get("model_name")) for each in (agent, *trajectory.steps))
    yield SessionRecord(
        session,
        title=as_text(extra.get("title")),
        workspace=_first_text(extra, "workspace", "cwd", "cwds"),
        model=next(filter(None, models), None),
        branch=_first_text(extra, "branch", "git_branch", "git_branches"),
        parent=parent,
        relation=Relation.SUBAGENT if parent else None,
        agent_type=as_text(agent.get("name")),
    )
    for name, value in (("agent_version", agent.get("version")), ("notes", root.get("notes"))):
        if as_text(value):
            yield FactRecord(session, METADATA + name, value)


def _first_text(extra: Json, *names: str) -> str | None:
    """The format has no field for these. Harbor's converters put one, or a list of them, under `extra`."""
    values = (value for name in names for value in as_list(extra.get(name)) or [extra.get(name)])
    return next(filter(None, map(as_text, values)), None)


class AtifReader(Reader):
    agent = "atif"
    label = "ATIF"
    version = 1
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return []

    def wants(self, path: Path) -> bool:
        return _NAME.fullmatch(path.name) is not None

    def recognises(self, path: Path) -> bool:
        return files.is_trajectory_file(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        trajectory = files.load_trajectory(path)
        if trajectory is None or (not trajectory.has_begun and recently_written(path)):
            yield Checkpoint(cursor)
            return
        if cursor is not None:
            yield Restart()
        yield from SessionTree(path.parent).records(files.first_part(trajectory))
        yield Checkpoint(documents.READ)

    def is_expected_empty(self, path: Path) -> bool:
        return recently_written(path) or super().is_expected_empty(path)

    def fingerprint(self, path: Path) -> str:
        return documents.fingerprint(path)
