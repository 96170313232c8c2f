"""Plans one task: by its job's policy, or as a trial of what that policy passes over."""

from random import Random
from typing import NamedTuple

from evomesh.messages.plan import AIDS, Plan, model_of
from evomesh.messages.work import TEAM_SIZE
from evomesh_teams.policy.job_policy import Policy
from evomesh_teams.policy.stopping import asking_all, one_stands

# For each seat of the panel. After these tasks, the share of trials shrinks as 1/t.
FIRST_TRIALS = 10
FIRST_TRIALS_OF_ONE_MODEL = 5  # there are no models to choose among
LEAST_GRADED_SHARE = 0.25  # fewer grades than this bring no more trials
LARGEST_PANEL = 5  # in one trial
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
    each = FIRST_TRIALS if len(set(map(model_of, policy.panel))) > 1 else FIRST_TRIALS_OF_ONE_MODEL
    first = each * max(TEAM_SIZE, min(len(policy.panel), LARGEST_PANEL))
    return min(1, max(least, first / max(1, tasks)))


def plan_task(
    policy: Policy, share: float, agents: dict[str, int], rng: Random, graded: float = 0
) -> Plan:
    """Plans a trial with the chance `share`. `agents` counts each model's that could work.

    An undecided race among methods goes on as often as a task is `graded`.
    """
    plan = Plan(aids=policy.aids)
    if rng.random() < share:
        return _trial(plan, policy, agents, rng)
    if policy.races and policy.skill and rng.random() < graded:
        leader, rivals = rng.choice(policy.races)
        first = leader if model_of(leader) == model_of(policy.best) else policy.best
        race = asking_all(policy.skill, tuple(dict.fromkeys((first, leader, *rivals))))
        return plan.replace(models=race.models, stops=race.stops, structures=("cascade",))
    if policy.structures:
        return _in_structure(plan, policy, policy.structures)
    cascade = policy.cascade
    return plan.replace(models=cascade.models, stops=cascade.stops, structures=("cascade",))


def with_everyone(plan: Plan, policy: Policy, rng: Random) -> Plan:
    """Asks the best model and the others at once. With no records to weigh them by, three vote."""
    others = list(policy.panel)
    others.remove(policy.best)
    rng.shuffle(others)
    if policy.skill is None:
        return plan.replace(models=(policy.best, *others)[:TEAM_SIZE], structures=("voting",))
    cascade = asking_all(policy.skill, (policy.best, *others)[:LARGEST_PANEL])
    return plan.replace(models=cascade.models, stops=cascade.stops, structures=("cascade",))


def named_cascade(policy: Policy) -> Plan:
    """Plans the job's own cascade, or else the two cheapest, and the best if they differ."""
    if len(policy.cascade.models) > 1:
        return Plan(
            models=policy.cascade.models, stops=policy.cascade.stops, structures=("cascade",)
        )
    others = list(policy.panel)
    others.remove(policy.best)
    models = (*others[: TEAM_SIZE - 1], policy.best)
    stops = one_stands(len(models), len(models) - 1) | {"00": (0, 1)}
    is_mixed = len(set(map(model_of, models))) > 1
    return Plan(models=models, stops=stops if is_mixed else {}, structures=("cascade",))


def _trial(plan: Plan, policy: Policy, agents: dict[str, int], rng: Random) -> Plan:
    usual = KINDS if len(agents) > 1 else KINDS_FOR_ONE_MODEL
    kinds = usual | ({"structure": 1} if policy.has_open_structure else {})
    kind = rng.choices(list(kinds), list(kinds.values()))[0] if policy.skill else "members"
    # Mostly on the cheapest model, since it is asked on every task.
    asked = policy.cascade.models
    model = rng.choices(asked, [3**-place for place in range(len(asked))])[0]
    if kind == "structure":
        return _in_structure(plan, policy, (policy.promising,))
    if kind == "members" or agents[model_of(model)] < 2:
        return with_everyone(plan, policy, rng)
    size = 1 + len(AIDS)
    return plan.replace(
        models=(model,) * size,
        controls=AIDS,
        structures=("cascade",),
        stops=one_stands(size, 0),
    )


def _in_structure(plan: Plan, policy: Policy, structures: tuple[str, ...]) -> Plan:
    return plan.replace(models=(policy.best, ANY_MODEL, ANY_MODEL), structures=structures)
