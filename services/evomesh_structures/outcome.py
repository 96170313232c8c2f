"""What a team's reports come to: an answer, or a new team."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from evomesh.config.endpoint import OUTSIDE
from evomesh.kinds.registry import kind_of
from evomesh.messages.agent import Fault, Note, Report
from evomesh.messages.memory import Retrieved
from evomesh.messages.monitoring import CallOutcome, Observation
from evomesh.messages.work import Accepted, Answered, Attempt, TaskSpec, Team, Teamed
from evomesh.structures.tally import vote_groups
from evomesh.text import CASE_CHARACTERS, clipped


async def conclude(
    task: Teamed,
    structure: str,
    found: Retrieved,
    reports: Mapping[str, Report],
    lost: Collection[str],
) -> Answered | Accepted:
    tokens = sum((report.tokens for report in reports.values()), task.tokens)
    had_context = task.spec.has_context  # which even the first calls could quote
    if any(report.used_tools for report in reports.values()):
        task = task.replace(spec=task.spec.having_read_results())
    used = {m: reports[m] for m in task.team if m in reports and m not in lost}
    faults = {member: report.fault for member, report in used.items() if report.fault}
    answer = await _answer_of(task, used)
    if len(task.team) > 1 and Note(answer=answer).proposes:
        return _for_actor(task, used, answer).replace(tokens=tokens)
    has_acted = any(r.has_changed and r.own and r.own.method == OUTSIDE for r in used.values())
    if answer is None and not has_acted and (again := _second_try(task, used, lost)):
        return again.replace(tokens=tokens)

    def says_nothing_about(member: str) -> bool:
        if member not in used:
            return True
        own = used[member].own
        if own is None and structure == "cascade":  # it was never asked
            return True
        answered = own is not None and own.answer is not None
        return member in faults and faults[member].kind != "malformed" and not answered

    unheard = tuple(filter(says_nothing_about, task.team))
    causes = dict.fromkeys(fault.error for fault in faults.values())
    return Answered(
        spec=task.spec,
        attempt=task.attempt,
        trace=task.trace,
        shown=task.shown,
        team_profile=task.team_profile,
        tokens=tokens,
        team=task.team,
        path=task.path,
        plan=task.plan.replace(stops={}),  # they have served, and would be stored for good
        structure=structure if task.path == "team" else task.path,
        answer=answer,
        error=" ".join(["No member gave an answer.", *causes]) if answer is None else None,
        session=next((report.session for report in used.values()), ""),
        tool_failed=answer is None and any(fault.kind == "tool" for fault in faults.values()),
        partial=_partial(task.spec, faults.values()) if answer is None else None,
        attempts={
            member: Attempt(
                answer=None if report.own.proposes else report.own.answer,
                reply=clipped(report.own.text, CASE_CHARACTERS),
                model=report.model,
                method=report.own.method,
                tokens=report.tokens,
                witness=report.own.witness,
                check=report.own.check and report.own.check.kept,
                calls=() if had_context else report.first_calls,
            )
            for member, report in used.items()
            if report.own and member not in unheard
        },
        unheard=unheard,
        lessons_used={
            m: found.members[m].lessons for m in used if m in found.members and m not in unheard
        },
        team_tokens=tokens.total - task.tokens.total,
    )


def for_new_team(task: Teamed) -> Accepted:
    kept = {name: value for name, value in task if name in Accepted.model_fields}
    return Accepted(**kept).replace(attempt=task.attempt + 1, briefing=None)


def observe(
    task: Teamed, reports: Mapping[str, Report], lost: Collection[str], crowded: Team
) -> Observation:
    """Sums up a session for meta_sag. A limit, a tool's failure or a cut is no model's fault.

    Nor does an outage of the only model left: it is the pool's, and no agent should be suspected.
    """
    members = {
        member: CallOutcome(
            model=report.model,
            fault=report.fault.kind if report.fault else None,
            seconds=report.model_seconds,
            tokens=report.tokens.total,
        )
        for member, report in reports.items()
        if member not in lost
        and report.model_seconds
        and not (report.fault and report.fault.kind in ("limit", "tool"))
        and not (report.fault and report.fault.may_pass and not task.may_move)
    }
    return Observation(spec=task.spec.without_text(), members=members, crowded=crowded)


def _for_actor(task: Teamed, used: Mapping[str, Report], answer: str | None) -> Accepted:
    """Hands the task to those whose proposal won, the one with the commonest arguments first."""
    calls = {
        m: r.proposal.text for m, r in used.items() if r.proposal and r.proposal.answer == answer
    }
    votes = Counter(calls.values())
    actors = tuple(sorted(calls, key=lambda member: -votes[calls[member]]))
    return for_new_team(task).replace(actors=actors, collapses=task.collapses + (not actors))


def _second_try(task: Teamed, used: Mapping[str, Report], lost: Collection[str]) -> Accepted | None:
    """Sends a task with no answer back for a new team, if other agents might give one."""
    faults = [
        (member, report.model, report.fault) for member, report in used.items() if report.fault
    ]
    outages = {
        model: fault.error for _, model, fault in faults if fault.kind == "errors" or fault.may_pass
    }
    may_recover = {model for _, model, fault in faults if fault.may_pass}
    hung = {model for _, model, fault in faults if fault.kind == "hangs"}
    malformed = [member for member, _, fault in faults if fault.kind == "malformed"]
    others_untried = len(malformed) < max(2, len(task.team)) and not task.passed_over
    if not (outages or hung or lost or (malformed and others_untried)):
        return None
    return for_new_team(task).replace(
        outages=task.outages | outages,
        may_recover=(*task.may_recover, *may_recover),
        hung=(*task.hung, *hung),
        passed_over=(*task.passed_over, *malformed),
        collapses=task.collapses + bool(lost),
    )


def _partial(spec: TaskSpec, faults: Iterable[Fault]) -> str | None:
    """Gives the start of an answer that the task's own `max_tokens` cut off.

    Only prose has one. Any other reply holds reasoning, which may quote another user's case.
    """
    text = next((fault.partial for fault in faults if fault.partial is not None), None)
    if text is None or not spec.max_tokens:
        return None
    return "" if kind_of(spec.form).request else text


async def _answer_of(task: Teamed, used: Mapping[str, Report]) -> str | None:
    """Gives the anchor's answer or, if the anchor is lost, what most of the others answered."""
    if task.team[0] in used:
        return used[task.team[0]].answer
    groups = await vote_groups([r.own for r in used.values() if r.own], task.spec.form)
    return groups[0][0].answer if groups else None
