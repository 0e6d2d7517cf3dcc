"""Trajectory files, and the references between them."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.readers import documents
from session_browser.readers.values import Json, as_list, as_object, as_text

_VERSION = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')
_SIGN = re.compile(rb'"(?:schema_version|step_id)"\s*:')
_CONTINUATION = re.compile(r"\.cont-\d+(?=\.json$)")
_MOST_NEIGHBOURS = 100


@dataclass
class Trajectory:
    path: Path
    root: Json
    problems: list[Problem] = field(default_factory=list)

    @property
    def steps(self) -> list[Any]:
        return as_list(self.root.get("steps"))

    @property
    def opening(self) -> list[Json]:
        """The steps up to the first that is this run's own."""
        steps = []
        for step in map(as_object, self.steps):
            steps.append(step)
            if _is_own(step):
                break
        return steps

    @property
    def has_begun(self) -> bool:
        return any(map(_is_own, self.opening))

    def session(self) -> str:
        """Ids are optional and may be shared between runs, so how the run began is part of its name."""
        ids = [as_text(self.root.get(name)) for name in ("trajectory_id", "session_id")]
        opening = [[as_text(step.get("timestamp")), step.get("message")] for step in self.opening]
        anonymous = not any(ids) and not any(time for time, _ in opening)
        place = os.fsencode(self.path.resolve()) if anonymous else b""
        digest = hashlib.sha256(msgspec.json.encode([ids, opening], order="sorted") + place).hexdigest()
        return f"{ids[0] or ids[1] or 'trajectory'}-{digest[:8]}"


def _is_own(step: Json) -> bool:
    return step.get("source") in ("user", "agent") and step.get("is_copied_context") is not True


def _is_trajectory(root: Json) -> bool:
    version = as_text(root.get("schema_version")) or ""
    bare = re.fullmatch(r"v?1\.\d+", version) and isinstance(root.get("agent"), dict)
    return bool(version.startswith("ATIF-v") or bare) and isinstance(root.get("steps"), list)


def is_trajectory_file(path: Path) -> bool:
    head = documents.head(path).lstrip()
    if not head.startswith(b"{") or not _SIGN.search(head):
        return False
    version = _VERSION.search(head)
    if version and head.count(b"{", 0, version.start()) == 1:
        return True
    try:
        return _is_trajectory(as_object(documents.read_json(path)[0]))
    except SourceError:
        return False


def load_trajectory(path: Path) -> Trajectory | None:
    """None while the file is half written."""
    if (document := documents.load(path, "steps")) is None:
        return None
    if not _is_trajectory(root := as_object(document.value)):
        raise SourceError("is not an ATIF trajectory")
    return Trajectory(path, root, document.problems)


def follow_reference(origin: Path, reference: object, folder: Path) -> Trajectory | None:
    """A file must not be able to pull in others from outside the folder that was opened."""
    try:
        path = origin.parent / (as_text(reference) or "")
        return (
            load_trajectory(path)
            if path.resolve().is_relative_to(folder.resolve()) and path.is_file()
            else None
        )
    except (OSError, ValueError, RuntimeError, SourceError):
        return None


def first_part(trajectory: Trajectory) -> Trajectory:
    """A continuation does not name the file that it continues, so its neighbours are asked."""
    seen = {trajectory.path}
    while (earlier := _previous_part(trajectory)) and earlier.path not in seen:
        seen.add(earlier.path)
        trajectory = earlier
    return trajectory


def _previous_part(trajectory: Trajectory) -> Trajectory | None:
    path = trajectory.path
    stem, numbered = _CONTINUATION.subn("", path.name)
    extra = as_object(as_object(trajectory.root.get("agent")).get("extra"))
    copies = any(step.get("is_copied_context") for step in trajectory.opening)
    if not (numbered or copies or extra.get("continuation_index")):
        return None
    prefix = stem.removesuffix(".json") if numbered else ""
    neighbours = (each for each in path.parent.glob("*.json") if each.name.startswith(prefix))
    for neighbour in islice(sorted(neighbours), _MOST_NEIGHBOURS):
        if neighbour != path and _is_continued(neighbour):
            earlier = follow_reference(path, neighbour.name, path.parent)
            named = earlier and as_text(earlier.root.get("continued_trajectory_ref"))
            if named and path.parent / named == path:
                return earlier
    return None


def _is_continued(path: Path) -> bool:
    try:
        return (
            path.is_file()
            and is_trajectory_file(path)
            and b"continued_trajectory_ref" in documents.read_bytes(path)
        )
    except (OSError, SourceError):
        return False
