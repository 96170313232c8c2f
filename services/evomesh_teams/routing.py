"""Decides how much of a team a task gets: by its job's policy, unless something names a way."""

from collections import Counter
from random import Random

from evomesh.config.settings import Settings
from evomesh.job_record import JobRecord
from evomesh.llm.reply import estimate_tokens
from evomesh.messages.plan import Plan, model_of
from evomesh.messages.work import TEAM_SIZE, Accepted
from evomesh.records import NicheRecord
from evomesh.structures.registry import structure_named
from evomesh_teams.policy.cache import Policies
from evomesh_teams.policy.evidence import OTHER_JOBS
from evomesh_teams.policy.job_policy import Model
from evomesh_teams.policy.planning import named_cascade, plan_task, trial_share, with_everyone
from evomesh_teams.store import FormationState
from evomesh_teams.ways import Ways


class Router:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._policies = Policies(settings)
        self._prices = {endpoint.name: endpoint.price for endpoint in settings.models}

    def plan(
        self, task: Accepted, agents: list[str], ways: Ways, pool_state: FormationState, rng: Random
    ) -> Plan:
        """Plans a task. A plan that names no models leaves the team to the paper's formation."""
        settings, spec = self._settings, task.spec
        named = spec.structure or settings.structure
        counts = Counter(pool_state.roster[agent].model for agent in agents)
        models = tuple(
            Model(first, counts[name], self._prices.get(name), tuple(others))
            for name, (first, *others) in ((name, own.values()) for name, own in ways.items())
            if counts[name]
        )
        if not settings.rules.asks_until_sure or spec.drill or not models:
            return Plan()
        if named and structure_named(named).name != "cascade":
            return Plan()
        if settings.teams.at_random or not (named or settings.learning):
            return Plan(structures=("voting",))
        records = pool_state.records if settings.learning else {}
        here = records.get(spec.niche, NicheRecord()).jobs
        name = spec.job if spec.job in here else OTHER_JOBS
        job = here.get(name, JobRecord())
        jobs = [one for record in records.values() for one in record.jobs.values()]
        policy = self._policies.of(
            (spec.tenant, pool_state.rewrites), (spec.niche, name), job, jobs, models, spec.thrift
        )
        if named:
            return named_cascade(policy)
        share = trial_share(policy, pool_state.seen, settings.paths.team_share)
        graded = 1 if spec.has_key else job.by_feedback / max(1, pool_state.seen.in_niche)
        # A job that has examples and gets no feedback gains nothing by trials that nobody grades.
        if settings.frozen or (not graded and task.briefing and task.briefing.has_cases):
            share = graded = 0
        seats = {model_of(model.tag): model.agents for model in models}
        plan = plan_task(policy, share, seats, rng, graded)
        needed = 2 * len(plan.models) * estimate_tokens(len(spec.prompt))
        if len(plan.models) > TEAM_SIZE and needed > settings.limits.task_tokens:
            plan = plan_task(policy, 0, seats, rng)  # the task was admitted for three members
        return plan if settings.solo or len(plan.models) > 1 else with_everyone(plan, policy, rng)
