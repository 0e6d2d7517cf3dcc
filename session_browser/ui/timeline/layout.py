"""Stacks a row's lines and texts, cutting short what would take too long to lay out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QImage, QTextDocument

from session_browser.domain.annotations import Fact, State
from session_browser.domain.messages import (
    Action,
    Attachment,
    MessageKind,
    Part,
    ToolCall,
    arguments_text,
    json_text,
    part_text,
)
from session_browser.domain.text import count, one_line, printable
from session_browser.history.status import Fate, Status
from session_browser.review.findings import Finding, Glance, Tests
from session_browser.store.edits import EditInfo
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Turn
from session_browser.store.turn_summaries import Reverted
from session_browser.ui import wording
from session_browser.ui.backend.views import SessionView, TurnFigures, fate_label
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.timeline import calls
from session_browser.ui.timeline.documents import markdown_documents, plain_document, prompt_documents
from session_browser.ui.timeline.items import (
    LINE_HEIGHT,
    Arguments,
    Block,
    Disclosure,
    FileEdits,
    Fold,
    FromStart,
    Inspect,
    LinePiece,
    More,
    Open,
    Patches,
    Piece,
    Show,
    Target,
    TextPiece,
    caption,
    fold_state,
    folds,
    lines_changed,
    patch_document,
    phrase,
    usage_summary,
)
from session_browser.ui.timeline.model import LARGEST
from session_browser.ui.timeline.outline import Outline, Run, Steps
from session_browser.ui.widgets import Strip
from session_browser.usage.wording import brief

MARGIN, MAX_WIDTH = 22, 880
INDENT = 22
# Laying out more than this at once would be felt, so the rest waits for a click.
CHARACTERS, _LINES = 8000, 120
_LEAD, _LEAD_LINES = 600, 8  # shown above a match that lies further down
LISTED_EDITS = 50
TURN_HEIGHT = 50
_KEEP_END = Qt.TextElideMode.ElideLeft  # of a path, so that the file's name shows
_PROMPT_LINES, _MOST_FINDINGS = 12, 6
_SUMMARY = 0  # stands for the summary where a message's id goes
_PROSE_KINDS = (MessageKind.PROMPT.value, MessageKind.TEXT.value)
_REVERTED = {Reverted.WHOLLY: "Reverted", Reverted.PARTLY: "Partly reverted"}
_ORIGINAL_REVERTED = {Reverted.WHOLLY: "Original reverted", Reverted.PARTLY: "Original partly reverted"}


class Stack:
    def __init__(self, disclosure: Disclosure, viewport_width: int) -> None:
        self._disclosure = disclosure
        self._width = max(120, min(MAX_WIDTH, viewport_width - MARGIN - 12))
        self._left = max(MARGIN, (viewport_width - self._width) // 2)
        self._pieces: list[Piece] = []
        self._y = 0

    def _edit_line(self, edit: EditInfo, indent: int = INDENT) -> None:
        def draw(strip: Strip) -> None:
            strip.take(12, 8, right=True)
            strip.counts(edit.added or 0, edit.removed or 0)
            strip.icon("edit", theme.colours.accent)
            strip.text(one_line(edit.path, 400), theme.colours.muted, font(12, mono=True), elide=_KEEP_END)

        said = phrase(edit.path, lines_changed(edit.added, edit.removed))
        self._line(edit.path, draw, edit, indent=indent, spoken=said)

    def _fold_line(self, icon: str, text: str, target: Target, is_open: bool, indent: int = 0) -> None:
        def draw(strip: Strip) -> None:
            strip.icon("down" if is_open else "right", theme.colours.faint, size=12, right=True)
            strip.icon(icon, theme.colours.muted)
            strip.text(text, theme.colours.muted, font(12))

        self._line(text, draw, target, indent=indent, spoken=phrase(text, fold_state(is_open)))

    def _plain_line(self, icon: str, text: str, target: Target | None = None, indent: int = 0) -> None:
        colour = theme.colours.accent if target else theme.colours.muted

        def draw(strip: Strip) -> None:
            strip.icon(icon, colour)
            strip.text(one_line(text), colour, font(12))

        self._line(text, draw, target, indent=indent)

    def _has_room(self, message_id: int, text: str, lines_above: int) -> bool:
        """Whether to lay out one more of a row's many texts. One that holds the match always is."""
        matcher = self._disclosure.opened_at.get(message_id)
        fits = lines_above < _LINES * self._disclosure.scale.get(message_id, 1)
        return fits or bool(matcher and matcher.spans(text, 1))

    def _cut(self, message_id: int, text: str, *, early: bool = False) -> tuple[str, int]:
        """`early` is for a text that may hold a pasted log."""
        scale = self._disclosure.scale.get(message_id, 1)
        shown = _start_of(text, scale)
        if early and scale == 1 and (text.count("\n") > 2 * _PROMPT_LINES or len(text) > 200 * _PROMPT_LINES):
            shown = "\n".join(text[: 100 * _PROMPT_LINES].split("\n")[:_PROMPT_LINES])
        matcher = self._disclosure.opened_at.get(message_id)
        start, end = next(iter(matcher.spans(text, 1)), (0, 0)) if matcher and shown != text else (0, 0)
        if end > len(shown):
            lead = "\n".join(text[max(0, start - _LEAD) : start].split("\n")[-_LEAD_LINES:])
            text = text[(skipped := start - len(lead)) :]
            above = f"Show from the start ({count(skipped, 'character')} above)"
            self._plain_line("up", above, FromStart(message_id), INDENT)
            shown = _start_of(text, scale)
        return printable(shown), len(text) - len(shown)

    def _more(self, message_id: int, hidden: int) -> None:
        if hidden:
            self._plain_line(
                "down", f"Show more ({count(hidden, 'character')} left)", More(message_id), INDENT
            )

    def _line(
        self,
        text: str,
        draw: Callable[[Strip], None],
        target: Target | None = None,
        side: Target | None = None,
        indent: int = 0,
        spoken: str = "",
    ) -> None:
        rect = QRect(self._left + indent, self._y, self._width - indent, LINE_HEIGHT)
        self._pieces.append(LinePiece(rect, text, draw, target, side, spoken))
        self._y += LINE_HEIGHT

    def _text(
        self, document: QTextDocument, fill: QColor | None, above: int, below: int, indent: int = 0
    ) -> None:
        at = QPoint(self._left + indent, self._y + above)
        self._pieces.append(piece := TextPiece(document, at, self._width - indent, fill, theme.colours.text))
        self._y = piece.rect.bottom() + 1 + below


def _start_of(text: str, scale: int) -> str:
    return "\n".join(text[: CHARACTERS * scale].split("\n")[: _LINES * scale])


def edits_of(view: SessionView, message: Message, call: ToolCall) -> list[EditInfo]:
    return view.edits_by_call.get(call.id or "") or view.edits_by_call.get(message.key, [])


def patched_edits(view: SessionView, message: Message, call: ToolCall) -> list[EditInfo]:
    """The edits that an unfolded call shows in place of its arguments. A command shows itself."""
    return edits_of(view, message, call)[:LISTED_EDITS] if call.action is Action.EDIT else []


class CallStack(Stack):
    def __init__(
        self, view: SessionView, disclosure: Disclosure, patches: Patches, viewport_width: int
    ) -> None:
        super().__init__(disclosure, viewport_width)
        self._view, self._patches = view, patches

    def _folded(self, message: Message, part: Part, fold: Fold) -> None:
        c, is_open = theme.colours, fold in self._disclosure.unfolded
        icon, name, summary = caption(message, part)
        call = part if isinstance(part, ToolCall) else None
        edits = edits_of(self._view, message, call) if call else []
        inline = edits[0] if call and call.action is Action.EDIT and len(edits) == 1 else None

        view = self._view
        is_last = bool(view.turns) and message.turn_id == view.turns[-1].id
        is_live = is_last and view.session.standing.state in (State.WORKING, State.WAITING)
        ended = calls.outcome(call, is_live=is_live) if call else None
        plan, todos, asked = (
            (calls.plan_of(call), calls.todos_of(call), calls.questions_of(call)) if call else ("", [], "")
        )
        summary = "" if plan or todos or asked else summary
        icon = "question" if asked else icon
        is_path = icon in ("read", "edit") and " " not in summary

        def draw(strip: Strip) -> None:
            strip.icon("down" if is_open else "right", c.faint, size=12, right=True)
            if call is not None:
                _draw_outcome(strip, call, inline, ended)
            strip.icon(icon, c.removed if ended and ended.tone == "alarm" else c.accent if edits else c.muted)
            strip.text(name, c.text if call else c.muted, font(12, bold=True))
            face = font(12, mono=bool(call) and icon not in ("agent", "plan"))
            strip.text(summary, c.muted, face, elide=_KEEP_END if is_path else Qt.TextElideMode.ElideRight)

        outcome = ended.text.lower() if ended else None
        changed = lines_changed(inline.added, inline.removed) if inline else None
        text = f"{name} {summary}".strip()
        self._line(
            text, draw, inline or fold, fold, spoken=phrase(text, outcome, changed, fold_state(is_open))
        )
        patched = patched_edits(self._view, message, call) if call and is_open else []
        if patched:
            self._patched_call(message, part, fold, patched, named=inline is None)
        elif is_open:
            self._details(message, part)
        else:
            self._carried(message.id, plan, todos, asked)
        for edit in () if inline else edits[len(patched) :]:
            self._edit_line(edit)
        if call and (child := self._view.children.get(message.child or "")):
            self._plain_line("right", "Open the subagent’s session", Open(child.uid), INDENT)
            for edit in self._view.edits_by_maker.get((message.turn_id or 0, child.id), ()):
                self._edit_line(edit)

    def _carried(self, message_id: int, plan: str, todos: list[tuple[str, str]], asked: str) -> None:
        for icon, text in todos[:LISTED_EDITS]:
            self._plain_line(icon, text, indent=INDENT)
        if plan or asked:
            text, hidden = self._cut(message_id, plan or asked, early=bool(plan))
            for document, _ in markdown_documents(text) if plan else [(plain_document(text), False)]:
                self._text(document, theme.colours.raised, above=2, below=4, indent=INDENT)
            self._more(message_id, hidden)

    def _patched_call(
        self, message: Message, part: Part, fold: Fold, edits: list[EditInfo], named: bool
    ) -> None:
        if (patches := self._patches.of(edits)) is None:
            return
        laid_out = 0
        for edit, patch in zip(edits, patches, strict=True):
            if named:
                self._edit_line(edit)
            if patch.text and self._has_room(message.id, patch.text, laid_out):
                text, hidden = self._cut(message.id, patch.text)
                end = len(patch.text) - hidden
                document = patch_document(patch, end - len(text), end)
                self._text(document, theme.colours.raised, above=2, below=4, indent=INDENT)
                self._more(message.id, hidden)
                laid_out += document.blockCount()
            else:
                self._more(message.id, len(patch.text))
        raw = Arguments(fold.message_id, fold.part)
        is_open = raw in self._disclosure.unfolded
        if known := any(patch.text for patch in patches):
            self._fold_line("other", "Arguments", raw, is_open, INDENT)
        self._details(message, part, arguments=is_open or not known)

    def _details(self, message: Message, part: Part, arguments: bool = True) -> None:
        c = theme.colours
        if isinstance(part, ToolCall):
            output = json_text(part.result)
            error = "" if part.error is None or part.error in output else part.error
            fill = c.removed_line if part.failed else c.raised
            given = arguments_text(part.arguments) if arguments else ""
            sections = [(given, c.raised), (output, fill), (error, fill)]
        else:
            sections = [(json_text(part.data) if isinstance(part, Attachment) else part_text(part), c.raised)]
        mono = isinstance(part, ToolCall | Attachment) or message.kind == MessageKind.UNRECOGNISED
        for whole, fill in sections:
            if whole.strip():
                text, hidden = self._cut(message.id, whole.strip("\n"))
                self._text(plain_document(text, mono=mono), fill, above=2, below=4, indent=INDENT)
                self._more(message.id, hidden)


def _draw_outcome(strip: Strip, call: ToolCall, edit: EditInfo | None, ended: calls.Outcome | None) -> None:
    c = theme.colours
    if ended:
        tones = {"alarm": (c.removed, c.removed_line), "attention": (c.accent, c.accent_soft)}
        strip.badge(ended.text, *tones.get(ended.tone, (c.muted, c.hover)), right=True)
    elif edit is not None:
        strip.counts(edit.added or 0, edit.removed or 0)
    elif (call.duration_ms or 0) >= 500 and call.action is not Action.AGENT:
        strip.text(wording.duration(call.duration_ms or 0), c.muted, font(12), right=True)


def _draw_finding(finding: Finding, strip: Strip) -> None:
    is_plain = finding.kind == "published"
    strip.icon("open" if is_plain else "warning", theme.colours.accent if is_plain else theme.colours.warning)
    strip.text(
        one_line(finding.text, 200), theme.colours.muted if is_plain else theme.colours.warning, font(12)
    )


def estimates(items: Iterable[Turn | Entry]) -> list[int]:
    return [
        TURN_HEIGHT
        if type(item) is not Entry
        else LINE_HEIGHT
        if item.kind not in _PROSE_KINDS
        else 36 + (item.size if item.size < CHARACTERS else CHARACTERS) // 60 * 21
        for item in items
    ]


class BlockBuilder(CallStack):
    def build(
        self,
        source: Turn | Message,
        images: Mapping[int, QImage],
        row: int,
        outline: Outline,
        figures: TurnFigures | None = None,
    ) -> Block:
        view, run = self._view, outline.runs.get(row)
        if row == outline.new_row:
            self._divider()
        if row == 0 and view.summary_after is None:
            self._summary()
        if isinstance(source, Turn):
            self._turn(source, figures)
            if source.title is None and not outline.brief:  # no call is there to show its edits
                for edit in view.summaries[source.id].edits[:LISTED_EDITS]:
                    self._edit_line(edit, indent=0)
            self._y += 2
        else:
            if run:
                self._run(run)
            if run is None or run.shown:
                self._message(source, images)
            if source.id == view.summary_after:
                self._summary()
        if row in outline.steps:
            self._steps(outline.steps[row])
        if row in outline.files:
            self._files(outline.files[row])
        pieces, self._pieces = self._pieces, []  # they refer to this builder, so they would form a cycle
        return Block(pieces, max(1, self._y), source)

    def _summary(self) -> None:
        if (summary := self._view.summary) is None:
            return
        self._y += 8
        covers = f"Summary of the {count(summary.covered, 'message')} above" if summary.covered else "Summary"
        self._plain_line("summary", covers)
        text, hidden = self._cut(_SUMMARY, summary.text or "")
        self._text(plain_document(text), theme.colours.raised, above=0, below=4)
        self._more(_SUMMARY, hidden)

    def _divider(self) -> None:
        def draw(strip: Strip) -> None:
            strip.text("New", theme.colours.accent, font(12, bold=True))
            strip.rule(theme.colours.accent)

        self._y += 12
        self._line("New", draw, spoken="New from here")

    def _run(self, run: Run) -> None:
        searches = len(run.members) - run.reads
        did = [f"read {count(run.reads, 'file')}"] * bool(run.reads)
        did += [f"searched {({1: 'once', 2: 'twice'}).get(searches, f'{searches} times')}"] * bool(searches)
        self._fold_line("read" if run.reads else "search", ", ".join(did).capitalize(), run, run.shown)

    def _glance(self, glance: Glance, fate: Fate) -> None:
        c = theme.colours
        chips: list[tuple[str, str, QColor, QColor, Show | None]] = []
        if fate.status not in (None, Status.REVERTED):
            label = fate_label(fate)
            looks = {
                "removed": ("warning", c.removed, c.removed_line),
                "added": ("commit", c.added, c.added_line),
            }
            opens = Show("commit", fate.commits[0]) if fate.commits else None
            chips.append((label.text, *looks.get(label.tone, ("circle", c.muted, c.hover)), opens))
        if glance.tests:
            look = (
                ("check", c.added, c.added_line)
                if glance.tests is Tests.PASSED
                else ("close", c.removed, c.removed_line)
            )
            chips.append((f"Tests {glance.tests}", *look, Show("call", glance.tests_message)))
        chips += [
            (name[:7], "commit", c.accent, c.accent_soft, Show("commit", name))
            for name in glance.commits
            if not any(each.startswith(name) for each in fate.commits)
        ]
        chips += [
            (f"Pull request {number}", "open", c.accent, c.accent_soft, Show("link", url))
            for url, number in glance.pull_requests.items()
        ]
        x = 0
        for text, icon, colour, fill, target in chips:
            width = width_of(text, font(11, bold=True)) + 32
            if x and x + width > self._width:
                x, self._y = 0, self._y + LINE_HEIGHT
            rect = QRect(self._left + x, self._y, width, LINE_HEIGHT)
            self._pieces.append(
                LinePiece(
                    rect, text, partial(Strip.chip, text=text, icon=icon, colour=colour, fill=fill), target
                )
            )
            x += width + 8
        self._y += LINE_HEIGHT * bool(chips)
        for finding in glance.findings[:_MOST_FINDINGS]:
            target = Show("file", finding.path) if finding.path else Show("call", finding.message_id)
            self._line(finding.text, partial(_draw_finding, finding), target)
        if rest := glance.findings[_MOST_FINDINGS:]:
            self._plain_line("warning", f"and {count(len(rest), 'more finding')}")

    def _turn(self, turn: Turn, figures: TurnFigures | None) -> None:
        summary, c = self._view.summaries[turn.id], theme.colours
        known = self._view.turn_facts.get(turn.id, {})
        flags = {"Abandoned": turn.abandoned, "Gone from source": turn.vanished, "Copied": turn.copied}
        raised = [name for name, holds in flags.items() if holds]
        reverted = _REVERTED.get(summary.reverted) or _ORIGINAL_REVERTED.get(summary.original_reverted)
        score = known.get(Fact.SCORE)
        scored = None if score is None else f"Scored {score} of 5"
        _, number, added, removed, _ = figures or (None, summary.files, 0, 0, None)
        files = count(number, "file") if number else ""
        reviewed = "Reviewed" * (turn.id in self._view.review.turns)

        def draw(strip: Strip) -> None:
            strip.text(f"Turn {turn.number}", c.accent, font(bold=True))
            strip.counts(added, removed)
            strip.text(files, c.muted, font(12), right=True)
            if reverted:
                strip.badge(reverted, c.warning, c.warning_soft, right=True)
            if reviewed:
                strip.badge(reviewed, c.added, c.added_line, right=True)
            if scored:
                strip.badge(scored, c.accent, c.accent_soft, right=True)
            for name in raised:
                strip.badge(name, c.muted, c.hover, right=True)
            strip.text(wording.clock(turn.time), c.muted, font(12))
            if usage := self._view.usage:
                strip.text(brief(usage.turns.get(turn.id)), c.muted, font(12))

        self._y += TURN_HEIGHT - LINE_HEIGHT - 2
        said = phrase(
            f"Turn {turn.number} of {len(self._view.turns)}",
            *(wording.clock(turn.time), *raised, scored, reviewed, reverted),
            *(files, lines_changed(added, removed)),
        )
        self._line(f"Turn {turn.number}", draw, spoken=said)
        if figures:
            self._glance(figures.glance, figures.fate)
        if comment := known.get(Fact.FEEDBACK_TEXT):
            self._plain_line("comment", str(comment), Inspect())
        if used := usage_summary(known):
            self._plain_line("other", used, Inspect())

    def _steps(self, steps: Steps) -> None:
        self._fold_line("summary", count(steps.number, "step"), steps, steps.shown)

    def _files(self, turn_id: int) -> None:
        """What a turn changed, since the calls that would show it are hidden."""
        by_path: dict[str, list[EditInfo]] = defaultdict(list)
        for edit in self._view.summaries[turn_id].edits:
            by_path[edit.path].append(edit)
        for edits in list(by_path.values())[:LISTED_EDITS]:
            if len(edits) == 1:
                self._edit_line(edits[0], indent=0)
            else:
                self._file_line(FileEdits(turn_id, edits[0].path), edits)
        if len(by_path) > LISTED_EDITS:
            self._plain_line("edit", f"and {count(len(by_path) - LISTED_EDITS, 'more file')}, in the diff")

    def _file_line(self, fold: FileEdits, edits: list[EditInfo]) -> None:
        c, is_open = theme.colours, fold in self._disclosure.unfolded
        added, removed = sum(edit.added or 0 for edit in edits), sum(edit.removed or 0 for edit in edits)

        def draw(strip: Strip) -> None:
            strip.icon("down" if is_open else "right", c.faint, size=12, right=True)
            strip.counts(added, removed)
            strip.text(count(len(edits), "edit"), c.muted, font(12), right=True)
            strip.icon("edit", c.accent)
            strip.text(one_line(fold.path, 400), c.muted, font(12, mono=True), elide=_KEEP_END)

        said = phrase(
            fold.path, count(len(edits), "edit"), lines_changed(added, removed), fold_state(is_open)
        )
        self._line(fold.path, draw, fold, spoken=said)
        for edit in edits[:LISTED_EDITS] if is_open else ():
            self._edit_line(edit)

    def _image(self, image: QImage, part: Part) -> None:
        room = QSize(min(self._width, LARGEST.width() // 2), LARGEST.height() // 2)
        size = image.size().scaled(room.boundedTo(image.size()), Qt.AspectRatioMode.KeepAspectRatio)
        self._pieces.append(
            LinePiece(
                QRect(QPoint(self._left, self._y), size),
                "",
                lambda strip: strip.image(image),
                Show("image", part),
            )
        )
        self._y += size.height() + 8

    def _message(self, message: Message, images: Mapping[int, QImage]) -> None:
        for index, part in enumerate(message.parts):
            if index in images:
                self._image(images[index], part)
            elif folds(message, part):
                self._folded(message, part, Fold(message.id, index))
            else:
                self._prose(message, part_text(part))

    def _prose(self, message: Message, text: str) -> None:
        c = theme.colours
        is_prompt = message.kind == MessageKind.PROMPT
        text, hidden = self._cut(message.id, text.strip("\n"), early=is_prompt)
        if is_prompt:
            for document, is_code in prompt_documents(text):
                self._text(document, c.raised if is_code else c.prompt, above=2, below=2)
            self._y += 6
        else:
            for document, is_code in markdown_documents(text, self._view.find_file):
                self._text(
                    document,
                    c.raised if is_code else None,
                    above=4 if is_code else 7,
                    below=4 if is_code else 1,
                )
        self._more(message.id, hidden)
