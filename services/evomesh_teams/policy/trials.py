"""Plans one task: by its job's policy, or as a trial of what that policy passes over."""

from random import Random
from typing import NamedTuple

from evomesh.messages.plan import AIDS, Plan
from evomesh_teams.formation import TEAM_SIZE
from evomesh_teams.policy.job_policy import Policy
from evomesh_teams.policy.stopping import asking_all, one_stands

FIRST_TRIALS = 10  # for each witness. After these tasks, the share of trials shrinks as 1/t.
LEAST_GRADED_SHARE = 0.25  # fewer grades than this bring no more trials
MOST_WITNESSES = 5  # in one trial
KINDS = {"members": 0.6, "aids": 0.3, "structure": 0.1}
# With no models to choose among, the prompt is where most tokens can be saved.
KINDS_FOR_ONE_MODEL = {"members": 0.3, "aids": 0.6, "structure": 0.1}
ANY_MODEL = ""


class Seen(NamedTuple):
    """The tasks that teams were formed for, graded or not."""

    in_pool: int
    in_niche: int


def trial_share(policy: Policy, seen: Seen, least: float) -> float:
    """Falls with the tasks of the whole pool, but a new niche still gets a few of its own."""
    tasks: float = seen.in_niche if policy.apart else min(seen.in_pool, 150 + 10 * seen.in_niche)
    if policy.skill:  # a trial teaches only if it is graded
        tasks *= max(LEAST_GRADED_SHARE, min(1, policy.graded / max(1, seen.in_pool)))
    first = FIRST_TRIALS * max(TEAM_SIZE, min(len(policy.witnesses), MOST_WITNESSES))
    return min(1, max(least, first / max(1, tasks)))


def plan_task(policy: Policy, share: float, agents: dict[str, int], dice: Random) -> Plan:
    """Plans a trial with the chance `share`. `agents` counts each model's that could work."""
    # Dreams cost several calls each, so they get a part of the trials' share.
    dreams = "lessons" in policy.aids or dice.random() < share / 2
    plan = Plan(aids=policy.aids, dreams=dreams)
    if dice.random() < share:
        return _trial(plan, policy, agents, dice)
    if policy.structures:
        return _in_structure(plan, policy, policy.structures)
    course = policy.course
    return plan.replace(models=course.models, stops=course.stops, structures=("cascade",))


def with_everyone(plan: Plan, policy: Policy, dice: Random) -> Plan:
    """Asks the best model and the others at once. With no records to weigh them by, three vote."""
    others = list(policy.witnesses)
    others.remove(policy.best)
    dice.shuffle(others)
    if policy.skill is None:
        return plan.replace(models=(policy.best, *others)[:TEAM_SIZE], structures=("voting",))
    course = asking_all(policy.skill, (policy.best, *others)[:MOST_WITNESSES])
    return plan.replace(models=course.models, stops=course.stops, structures=("cascade",))


def named_cascade(policy: Policy) -> Plan:
    """Plans the job's own cascade, or else the two cheapest, and the best if they differ."""
    if len(policy.course.models) > 1:
        return Plan(models=policy.course.models, stops=policy.course.stops, structures=("cascade",))
    others = list(policy.witnesses)
    others.remove(policy.best)
    models = (*others[: TEAM_SIZE - 1], policy.best)
    stops = one_stands(len(models), len(models) - 1) | {"00": (0, 1)}
    return Plan(models=models, stops=stops if len(set(models)) > 1 else {}, structures=("cascade",))


def _trial(plan: Plan, policy: Policy, agents: dict[str, int], dice: Random) -> Plan:
    usual = KINDS if len(agents) > 1 else KINDS_FOR_ONE_MODEL
    kinds = usual | ({"structure": 1} if policy.has_open_structure else {})
    kind = dice.choices(list(kinds), list(kinds.values()))[0] if policy.skill else "members"
    # Mostly on the cheapest model, since it is asked on every task.
    asked = policy.course.models
    model = dice.choices(asked, [3**-place for place in range(len(asked))])[0]
    if kind == "structure":
        return _in_structure(plan, policy, (policy.promising,))
    if kind == "members" or agents[model] < 2:
        return with_everyone(plan, policy, dice)
    controls = tuple(dice.sample(AIDS, min(len(AIDS), agents[model] - 1)))
    size = 1 + len(controls)
    return plan.replace(
        models=(model,) * size,
        controls=controls,
        structures=("cascade",),
        stops=one_stands(size, 0),
    )


def _in_structure(plan: Plan, policy: Policy, structures: tuple[str, ...]) -> Plan:
    return plan.replace(models=(policy.best, ANY_MODEL, ANY_MODEL), structures=structures)
