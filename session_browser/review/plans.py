"""Plans, describes and carries out any request that changes a project or its repository."""

from typing import NamedTuple

from session_browser.domain.text import one_line
from session_browser.domain.titles import is_assent
from session_browser.export.job import Choices, Progress, mask_for
from session_browser.revert.apply import apply_plan
from session_browser.revert.breakage import breakages
from session_browser.revert.forward import plan_forward, plan_steps
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import Plan, ProjectRequest, Request, Step, UndoRequest, Verb
from session_browser.revert.planner import Planner
from session_browser.revert.request import plan_revert
from session_browser.revert.staging import apply_to_git
from session_browser.revert.undo import plan_undo
from session_browser.store import messages
from session_browser.store.archive import Archive
from session_browser.store.models import Operation
from session_browser.workspace.files import Workspace

_SUBJECT_LENGTH, _MOST_PROMPTS = 72, 20


class Done(NamedTuple):
    applied: bool = False
    operation: Operation | None = None
    commit: str | None = None


def plan(archive: Archive, request: Request) -> Plan:
    if isinstance(request, UndoRequest):
        return plan_undo(archive, request)
    if not isinstance(request, ProjectRequest) and request.verb is Verb.REVERT:
        return plan_revert(archive, request)
    with archive.reading():
        return _plan_in_project(request) if isinstance(request, ProjectRequest) else plan_forward(request)


def _plan_in_project(request: ProjectRequest) -> Plan:
    workspace, steps = Workspace(request.workspace), [Step(change) for change in request.changes]
    if request.verb is Verb.REVERT:
        planner = Planner(workspace, request.decisions, LaterWork(workspace, None, request.edit_ids))
        made = Plan(
            "",
            str(workspace.root),
            None,
            planner.plan(steps),
            planner.warnings,
            dict.fromkeys(request.edit_ids, True),
        )
        made.breakages = breakages(made, workspace, None)
        made.warnings += [each.text for each in made.breakages]
    else:
        made = plan_steps(workspace, steps, request.verb, request.decisions, None)
    made.subject, made.turn_ids = request.name, list(request.turn_ids)
    return made


def carry_out(archive: Archive, made: Plan, message: str = "") -> Done:
    if not made.verb.is_for_git:
        operation = apply_plan(archive, made)
        return Done(operation is not None, operation)
    if not made.writes and not made.blocked:
        return Done()
    return Done(True, commit=apply_to_git(made, message or draft_message(archive, made)))


def draft_message(archive: Archive, made: Plan) -> str:
    """A commit message from the prompts, masked."""
    prompts: list[str] = []
    with archive.reading():
        for session, turn_ids in messages.by_session(made.turn_ids):
            mask, asked = mask_for([session], Choices(), Progress()), None
            for turn in messages.turns(session):
                # A bare "yes" stands for the request before it.
                asked = asked if asked and is_assent(turn.title or "") else turn.id
                if turn.id in turn_ids and (text := messages.prompt_of(messages.of_turn(session, asked))):
                    prompts.append(mask.text(text))
    prompts = list(dict.fromkeys(prompts))
    files = [file.path for file in made.writes]
    first = prompts[0].strip().partition("\n")[0] if prompts else f"Change {', '.join(files)}"
    subject = one_line(first[:1].upper() + first[1:], _SUBJECT_LENGTH).removesuffix(".")
    rest = prompts if len(prompts) > 1 or subject.endswith("…") else []
    return "\n".join([subject, "", *(f"- {one_line(each, 400)}" for each in rest[:_MOST_PROMPTS])]).strip()
