"""Gives each gap in a file's history its author. A part that nothing proves to be the turn's is not."""

from collections.abc import Callable

from msgspec import structs

from session_browser.diff import layout
from session_browser.diff.lines import is_binary, spans, split
from session_browser.diff.merge import Splice, spliced
from session_browser.diff.net import comparable, same
from session_browser.domain.changes import Content, Doubt, Side, change_between
from session_browser.history.commands import SLACK, Command, Commands
from session_browser.history.entries import Entry, Gap, Source, Version
from session_browser.shell.effects import Write
from session_browser.shell.programs import Does

FORMATTERS = (Does.FORMAT, Does.FIX)


class GapAuthors:
    def __init__(
        self, commands: Commands, has_hook: Callable[[], bool], is_own_commit: Callable[[Version], bool]
    ) -> None:
        """`is_own_commit` says whether a commit holds the session's work, whoever made it."""
        self._commands, self._has_hook, self._is_own_commit = commands, has_hook, is_own_commit

    def explain(self, gap: Gap) -> list[tuple[Entry, Entry | Version]]:
        """The gap's parts, each with the event that it goes before."""
        if isinstance(gap.end, Version) and gap.end.source is Source.CHECKOUT:
            return []
        until = (
            min(gap.until, gap.end.modified + SLACK)
            if isinstance(gap.end, Version) and gap.end.modified
            else gap.until
        )
        # A copied project has other file times, so they only rule out what no edit points to.
        edited = bool(gap.replayed) or isinstance(gap.start, Entry)
        commands = self._commands.between(gap.since, gap.until if edited else until)
        writers = [command for command in commands if command.writes_to(gap.path)]
        before, after = _in_one_form(gap.before, gap.after)
        found, moved = self._format_between_edits(gap, before, after, writers)
        current = moved or before
        for command in writers:
            for write in command.writes_to(gap.path):
                if (result := _predicted(write, current, after)) and not same(result[0], result[1]):
                    found.append((self._entry(gap, command, *result), gap.place))
                    # An appended text is taken off the end of the gap, and anything else off its start.
                    current, after = (result[1], after) if result[0] is current else (current, result[0])
        if formatter := self._formatter(gap, writers, current, after):
            formatted = _formatted(gap.path, current, after)
            if not same(formatted, current):
                entry = Entry(
                    change_between(gap.path, current, formatted), formatter[2], formatter[0], formatter[1]
                )
                found.append((entry, gap.place))
                current = formatted
        if (
            not same(current, after)
            and not gap.incomplete
            and (rest := self._rest(gap, writers, current, after))
        ):
            found.append((rest, gap.place))
        return found

    def _entry(self, gap: Gap, command: Command, before: Side, after: Side) -> Entry:
        change = change_between(
            gap.path, before if after.absent else before.without_mode(), after.without_mode()
        )
        entry = Entry(change, command.start, command.turn_id, command.key)
        from_git = isinstance(gap.start, Version)
        if before.absent and from_git:  # git does not know an untracked file
            entry.change = structs.replace(change, doubts=(Doubt.OVERWRITE,))
        elif from_git and not self._starts_clean(gap, command) and _replaces(command, gap.path):
            entry.warning = (
                f"{gap.path} goes back to its committed version, "
                f"which lacks any uncommitted changes that it had before {command.name}."
            )
        return entry

    def _formatter(
        self, gap: Gap, writers: list[Command], before: Side, after: Side
    ) -> tuple[int, str, int] | None:
        """The turn, call and time of what changed the file's layout."""
        edits = [
            e for e in (gap.start, *gap.replayed) if isinstance(e, Entry) and e.turn_id and not e.not_its_own
        ]
        formatters = [each for each in writers if any(w.does in FORMATTERS for w in each.writes_to(gap.path))]
        if not edits:
            formatters = [each for each in formatters if self._reached(gap, each)]
        last = edits[-1] if edits else None
        if formatter := next((each for each in formatters if not last or each.start >= last.time), None):
            return formatter.turn_id, formatter.key, formatter.start
        if last is None or last.turn_id is None:
            return None
        # Nobody else tidies a file, and does no more, between two edits of one turn.
        is_mid_turn = isinstance(gap.end, Entry) and gap.end.turn_id == last.turn_id
        if (
            formatters
            or self._has_hook()
            or (is_mid_turn and same(_formatted(gap.path, before, after), after))
        ):
            return last.turn_id, last.call, last.time
        return None

    def _reached(self, gap: Gap, formatter: Command) -> bool:
        """Whether it is what changed a file that the session did not edit."""
        if isinstance(gap.end, Entry) or any(
            w.named and not w.is_pattern for w in formatter.writes_to(gap.path)
        ):
            return True
        return self._is_own_commit(gap.end) if gap.end.commit else self._ends_in_turn(gap, formatter)

    def _format_between_edits(
        self, gap: Gap, before: Side, after: Side, writers: list[Command]
    ) -> tuple[list[tuple[Entry, Entry | Version]], Side | None]:
        """Give each turn its own formatting, where the edits of several were replayed on unformatted text.

        Returns the formatters' entries, and the file after the last edit if that has changed.
        """
        edits = gap.replayed
        formatters = [each for each in writers if any(w.does in FORMATTERS for w in each.writes_to(gap.path))]
        times = [gap.since, *(edit.time for edit in edits)]
        ran: dict[int, Command] = {}  # before which edit
        for index, edit in enumerate(edits):
            earlier = (each for each in formatters if times[index] <= each.start <= edit.time)
            if formatter := next((each for each in earlier if each.turn_id != edit.turn_id), None):
                ran[index] = formatter
        sides = [side for edit in edits for side in (edit.change.before, edit.change.after)]
        if not ran or any(side.content is not after.content for side in sides):
            return [], None
        first = min(ran)
        formatted = {len(edits): _formatted(gap.path, before, after).data}
        for index in reversed(range(first, len(edits))):
            change = edits[index].change
            formatted[index] = layout.rebase(
                gap.path, change.after.data, formatted[index + 1], change.before.data
            )[1]
        found: list[tuple[Entry, Entry | Version]] = []
        current = edits[first].change.before
        for index in range(first, len(edits)):
            change = edits[index].change
            if index in ran and formatted[index] != current.data:
                result, formatter = Side(after.content, formatted[index]), ran[index]
                entry = Entry(
                    change_between(change.old_path, current, result),
                    formatter.start,
                    formatter.turn_id,
                    formatter.key,
                )
                found.append((entry, edits[index]))
                current = result
            result = Side(
                after.content, layout.rebase(gap.path, change.before.data, current.data, change.after.data)[1]
            )
            edits[index].change = structs.replace(change, before=current, after=result)
            current = result
        return found, current

    def _rest(self, gap: Gap, writers: list[Command], before: Side, after: Side) -> Entry | None:
        """What is left is a command's if the file was seen on both sides of it, within its turn."""
        suspects = [each for each in writers if any(_may_explain(w, after) for w in each.writes_to(gap.path))]
        for command in sorted(suspects, key=lambda each: not each.names(gap.path)):
            is_new = before.absent and command.names(gap.path)
            if (is_new or self._starts_clean(gap, command)) and self._ends_in_turn(gap, command):
                return self._entry(gap, command, before, after)
        # Tidying may leave more than layout behind, which is worth a word only in a file that it reached.
        edited = bool(gap.replayed) or isinstance(gap.start, Entry)
        tidied = [
            each
            for each in suspects
            if edited or not _only_tidies(each, gap.path) or self._reached(gap, each)
        ]
        if not tidied:
            return None
        command = max(reversed(tidied), key=lambda each: each.names(gap.path))
        entry = self._entry(gap, command, before, after)
        entry.change = structs.replace(entry.change, doubts=())
        entry.not_its_own = (
            f"changed around the time of {command.name}, but nothing shows that the command did it"
        )
        entry.warning, entry.is_suspect = None, True
        return entry

    def _starts_clean(self, gap: Gap, command: Command) -> bool:
        """Whether the file was seen as the gap has it, earlier in the command's turn."""
        start = self._commands.start_of(command.turn_id)
        if gap.since >= start and (isinstance(gap.start, Entry) or gap.start.source is Source.COMMIT):
            return True
        if isinstance(gap.start, Entry):
            return False
        until = min([command.start, *(edit.time for edit in gap.replayed)])
        status = self._commands.last_status(gap.path, max(start, gap.since), until)
        return status is not None and not status[1]

    def _ends_in_turn(self, gap: Gap, command: Command) -> bool:
        end = self._commands.end_of(command.turn_id) + SLACK
        if isinstance(gap.end, Entry):
            return gap.end.turn_id == command.turn_id
        if gap.end.source is Source.DISK:
            return (
                gap.end.modified is not None
                and command.start - SLACK <= gap.end.modified <= command.end + SLACK
            )
        turn = self._commands.of_turn(command.turn_id)
        return gap.end.time <= end and any(each.made(gap.end.commit, gap.end.time) for each in turn)


def _in_one_form(before: Side, after: Side) -> tuple[Side, Side]:
    if not (before.whole and after.whole) or before.content is after.content is Content.BYTES:
        return before, after
    first, second = comparable(before, after)
    return Side(Content.TEXT, first), Side(Content.TEXT, second)


def _formatted(path: str, before: Side, after: Side) -> Side:
    """`before` with the layout of `after`."""
    if not (before.whole and after.whole):
        return before
    return Side(before.content, spliced(split(before.data), layout.changes(path, before.data, after.data)))


def _replaces(command: Command, path: str) -> bool:
    return any(not (w.substitutions or w.appends or w.does in FORMATTERS) for w in command.writes_to(path))


def _only_tidies(command: Command, path: str) -> bool:
    return all(write.does in FORMATTERS for write in command.writes_to(path))


def _may_explain(write: Write, after: Side) -> bool:
    """Whether a command can have done more than its line predicts."""
    if write.substitutions or write.content is not None or write.does in (Does.REMOVE, Does.MOVE):
        return False
    return not after.absent if write.does in FORMATTERS else write.does is not Does.FORMAT


def _predicted(write: Write, before: Side, after: Side) -> tuple[Side, Side] | None:
    """The part of a gap that a command's line spells out, if the gap bears that out."""
    if write.does is Does.REMOVE:
        return (before, after) if after.absent and write.named else None
    if not after.whole or is_binary(after.data):
        return None
    if write.content is not None and write.appends:
        head, added, tail = after.data.rpartition(write.content or b"\0")
        is_new = added and after.data.count(added) > before.data.count(added)
        return (
            (before if before.absent and not head + tail else Side(after.content, head + tail), after)
            if is_new
            else None
        )
    if write.content is not None:
        written = set(split(write.content)) - set(split(before.data))
        remains = write.content == after.data or any(
            line.strip() for line in written.intersection(split(after.data))
        )
        return (before, Side(after.content, write.content)) if remains else None
    if write.substitutions and before.whole:
        return before, Side(before.content, _substituted(write, before.data, after.data))
    return None


def _substituted(write: Write, before: bytes, after: bytes) -> bytes:
    """`before` with each substitution that shows in `after`."""
    old, new = split(before), split(after)
    splices = []
    for span in spans(before, after):
        results = set(new[span.new_start : span.new_end])
        for index in range(span.old_start, span.old_end):
            line = old[index]
            for substitution in write.substitutions:
                line = substitution.apply(line)
            if line != old[index] and results.issuperset(split(line)):
                splices.append(Splice(index, index + 1, split(line)))
    return spliced(old, splices)
