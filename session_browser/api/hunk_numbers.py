"""Numbers hunks as a revert of their path counts them."""

from collections import defaultdict
from collections.abc import Sequence

from session_browser.domain.changes import Change
from session_browser.revert.plan import with_other_names


def first_hunks(files: Sequence[tuple[str, int]], edits: Sequence[Change]) -> list[int]:
    """For each path and count of hunks in a net diff, the number of its first.

    A path also selects its former and later names, and a folder of that name. Where these are other files
    of the same diff, their hunks count too.
    """
    renames = [edit for edit in edits if edit.original_path]
    moved = {name for edit in renames for name in (edit.path, edit.old_path)}
    within: dict[str, set[str]] = defaultdict(set)
    for name in moved | {edit.path for edit in edits}:
        folder = name
        while folder:
            within[folder].add(name)
            folder = folder.rpartition("/")[0]
    seen: dict[str, int] = defaultdict(int)
    firsts = []
    for path, hunks in files:
        names = with_other_names(within[path], renames) if within[path] & moved else within[path]
        firsts.append(1 + sum(seen[name] for name in names))
        seen[path] += hunks
    return firsts
