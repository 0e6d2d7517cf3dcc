"""Everything known about the open session and its selected turn."""

from datetime import datetime

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from session_browser.api import records
from session_browser.domain.annotations import TraceStep
from session_browser.domain.messages import arguments_text, json_text
from session_browser.domain.text import count, one_line
from session_browser.store.models import Session
from session_browser.ui.actions import Actions
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import SHOWN_STEPS, Inspection
from session_browser.ui.panels.base import Panel, Sheet, facts_grid, prose
from session_browser.ui.scope import Scope
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import ElidedLabel, IconLabel, Label, button, row
from session_browser.ui.wording import agent_name
from session_browser.usage import wording
from session_browser.usage.totals import SessionUsage, Spend

Facts = list[tuple[str, str | None]]
_LISTED = 100
_DONE = ("completed", "done")


def session_facts(usage: SessionUsage | None) -> Facts:
    if usage is None:
        return [("Tokens", "Adding up…")]
    outside = usage.outside_turns if usage.outside_turns.requests and not usage.from_transcript else None
    return [
        *_facts(usage.total, usage.subagents),
        ("Outside turns", None if outside is None else f"Included above: {wording.in_words(outside)}"),
        ("Counted from", "The agent’s own transcript of this run" if usage.from_transcript else None),
    ]


def turn_facts(usage: SessionUsage | None, turn_id: int, copied: bool) -> Facts:
    if usage is None or usage.from_transcript:
        return []
    if copied and turn_id not in usage.turns:
        return [("Tokens", "Counted in the session that this turn was copied from")]
    return _facts(usage.turns.get(turn_id, Spend()), usage.turns_subagents.get(turn_id, Spend()))


def _facts(spend: Spend, subagents: Spend) -> Facts:
    if not spend.requests:
        return [("Tokens", "Not recorded")]
    cost = "Unknown" if spend.cost is None else f"{wording.cost_in_words(spend).capitalize()} at list prices"
    return [
        ("Tokens", f"{spend.tokens:,} over {count(spend.requests, 'request')}\n{wording.kinds(spend)}"),
        ("Cost", "\n".join([cost, *wording.omissions(spend)])),
        ("Subagents", f"Included above: {wording.in_words(subagents)}" if subagents.requests else None),
    ]


def _time(when: datetime | None) -> str | None:
    return None if when is None else f"{when.astimezone():%d %b %Y, %H:%M}".lstrip("0")


def _link(text: str, action: QAction) -> QWidget:
    return button(text, action.trigger, "link")


class Inspector(Panel):
    follows_scope = True

    def __init__(self, browser: Browser, tasks: Tasks, actions: Actions) -> None:
        sheet = Sheet()
        super().__init__("Inspector", sheet)
        self._browser, self._tasks, self._actions, self._sheet = browser, tasks, actions, sheet
        self._shown: object = None

    def show_scope(self, scope: Scope | None) -> None:
        self.subtitle.setText(one_line(scope.view.session.title) if scope else "")
        if scope is None:
            self._tasks.cancel("inspector")
            self.say("No session is open")
        else:
            self._tasks.latest("inspector", self._load(scope))

    async def _load(self, scope: Scope) -> None:
        view, turn = scope.view, next(iter(scope.turns), None)
        found = await self._browser.inspect(view.session, turn.key if turn else None)
        family = [(each.uid, each.title) for each in (*filter(None, [view.parent]), *view.children.values())]
        spent = session_facts(view.usage)
        turn_spent = turn_facts(view.usage, turn.id, turn.copied) if turn else []
        shown = (found, family, spent, turn_spent)
        if self._shown != shown:  # rebuilding would drop a selection for nothing
            self._shown = shown
            self._sheet.reset()
            if turn is not None and found.entry is not None:
                self._turn(turn.number, found.entry, turn_spent)
            self._session(view.session, found, spent)
            self._family(scope)
            self._summary(found.summary)
            self._notes(found)
            self._steps(found.steps)
        self.show_content()

    def _turn(self, number: int, entry: records.QaEntry, spent: Facts) -> None:
        self._sheet.heading(f"Turn {number}", _link("Score and comment…", self._actions.feedback))
        used = entry.graph_elements or records.GraphElements()
        pairs = [
            *spent,
            ("Score", "Not scored" if entry.score is None else f"{entry.score} of 5"),
            ("Comment", entry.feedback_text),
            ("Context used", entry.context),
            ("Graph nodes", ", ".join(used.node_ids) or None),
            ("Graph edges", ", ".join(used.edge_ids) or None),
            ("Flags", arguments_text(entry.flags) if entry.flags else None),
            ("Other fields", arguments_text(entry.extra) if entry.extra else None),
        ]
        self._sheet.add(facts_grid(pairs))

    def _session(self, session: Session, found: Inspection, spent: Facts) -> None:
        record = found.record
        self._sheet.heading("Session", _link("Rename…", self._actions.rename))
        origin = "Made here; can be changed" if session.native else "Imported; its conversation is read-only"
        move = record.attached
        pairs = [
            ("Agent", agent_name(session)),
            ("Kind", origin + (", archived" if record.archived else "")),
            ("User", record.user),
            ("Model", " · ".join(filter(None, (record.model, record.provider))) or None),
            ("Folder", record.workspace),
            ("Attached from", f"{move.source or 'no folder'} ({move.reason})" if move else None),
            ("Started", _time(record.created)),
            ("Updated", _time(record.updated)),
            ("Size", f"{count(session.turns, 'turn')}, {count(record.message_count, 'message')}"),
            *spent,
            ("Id", record.id),
            ("Agent’s own id", None if session.native else session.source_id),
            ("Share id", found.status.share_id),
            ("Restore points", str(found.status.restore_points) if session.native else None),
        ]
        self._sheet.add(facts_grid(pairs))

    def _family(self, scope: Scope) -> None:
        view = scope.view
        members = [((each.relation or "fork").capitalize(), each) for each in view.children.values()]
        if members := [("Parent", parent) for parent in filter(None, [view.parent])] + members:
            self._sheet.heading("Parent and children")
        for relation, member in members[:_LISTED]:
            caption = Label(relation, tone="muted")
            caption.setFixedWidth(102)
            self._sheet.add(row(caption, self._opener(member), None))

    def _opener(self, session: Session) -> QWidget:
        return button(one_line(session.title, 44), lambda: self.session_requested.emit(session.uid), "link")

    def _summary(self, summary: records.Summary | None) -> None:
        self._sheet.heading("Summary", _link("Summarize", self._actions.summarize))
        if summary is None:
            self._sheet.add(prose("None yet.", "muted"))
            return
        covers = (
            f"Covers the first {count(summary.covered, 'message')}."
            if summary.covered
            else "It has no boundary."
        )
        self._sheet.card(prose(summary.text or ""), prose(covers, "muted"))

    def _notes(self, found: Inspection) -> None:
        sheet = self._sheet
        if found.todos:
            done = sum(todo.status in _DONE for todo in found.todos)
            sheet.heading(f"Todos, {done} of {len(found.todos)} done")
        for todo in found.todos[:_LISTED]:
            mark = IconLabel("check", "added") if todo.status in _DONE else IconLabel("circle", "muted")
            status = Label(one_line(todo.status.replace("_", " "), 24), tone="muted", size=12)
            sheet.add(row(mark, prose(todo.content), status))
        if found.graph_context is not None:
            sheet.heading("Graph context")
            sheet.card(prose(found.graph_context))
        if found.metadata:
            sheet.heading("Metadata" + (f", first {_LISTED} keys" if len(found.metadata) > _LISTED else ""))
            sheet.add(facts_grid(sorted(found.metadata.items())[:_LISTED]))

    def _steps(self, steps: list[TraceStep]) -> None:
        if steps:
            self._sheet.heading(
                f"Latest {SHOWN_STEPS} trace steps" if len(steps) > SHOWN_STEPS else "Trace steps"
            )
        for step in steps[-SHOWN_STEPS:]:
            status = Label(
                one_line(step.status, 24), tone="error" if step.error_message else "muted", size=12
            )
            pairs = [
                ("Query", step.memory_query),
                ("Context", step.memory_context),
                ("Parameters", arguments_text(step.method_params)),
                ("Returned", json_text(step.method_return_value)),
                ("Error", step.error_message),
                ("Feedback", step.session_feedback),
                ("Trace id", step.trace_id),
            ]
            name = ElidedLabel(one_line(step.origin_function), bold=True)
            self._sheet.card(row(name, None, status), facts_grid((n, value or None) for n, value in pairs))
