"""Diffs with changes of whitespace left out. Hunks keep their places and numbers, and counts stay true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from session_browser.api.views import FileDiff
from session_browser.diff.lines import ignoring_whitespace


@dataclass
class _Filtered(FileDiff):
    altered: frozenset[int] = frozenset()


def without_whitespace(files: Sequence[FileDiff]) -> list[FileDiff]:
    shown: list[FileDiff] = []
    for file in files:
        filtered = [ignoring_whitespace(hunk) for hunk in file.hunks]
        hunks = [new or hunk for new, hunk in zip(filtered, file.hunks, strict=True)]
        altered = frozenset(at for at, new in enumerate(filtered) if new)
        shown.append(_Filtered(**vars(replace(file, hunks=hunks)), altered=altered))
    return shown


def hides_changes(file: FileDiff, hunk: int) -> bool:
    return isinstance(file, _Filtered) and hunk in file.altered
