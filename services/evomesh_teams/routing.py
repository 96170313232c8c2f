"""Decides how much of a team a task gets: by its job's policy, unless something names a way."""

from collections import Counter
from random import Random

from evomesh.config.settings import Settings
from evomesh.job_record import JobRecord
from evomesh.llm.reply import estimate_tokens
from evomesh.messages.plan import Plan
from evomesh.messages.work import TEAM_SIZE, TaskSpec
from evomesh.records import NicheRecord
from evomesh.structures.registry import structure_named
from evomesh_teams.policy.cache import Policies
from evomesh_teams.policy.evidence import OTHER_JOBS
from evomesh_teams.policy.job_policy import Model, model_tags
from evomesh_teams.policy.planning import named_cascade, plan_task, trial_share, with_everyone
from evomesh_teams.store import FormationState


class Router:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._policies = Policies(settings)
        self._prices = {endpoint.name: endpoint.price for endpoint in settings.models}
        self.tags = model_tags(settings)

    def plan(
        self, spec: TaskSpec, agents: list[str], pool_state: FormationState, rng: Random
    ) -> Plan:
        """Plans a task. A plan that names no models leaves the team to the paper's formation."""
        settings, named = self._settings, spec.structure or self._settings.structure
        counts = Counter(pool_state.roster[agent].model for agent in agents)
        models = tuple(
            Model(tag, counts[name], self._prices.get(name))
            for name, tag in self.tags.items()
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
        seats = {model.tag: model.agents for model in models}
        plan = plan_task(policy, 0 if settings.frozen else share, seats, rng)
        needed = 2 * len(plan.models) * estimate_tokens(len(spec.prompt))
        if len(plan.models) > TEAM_SIZE and needed > settings.limits.task_tokens:
            plan = plan_task(policy, 0, seats, rng)  # the task was admitted for three members
        return plan if settings.solo or len(plan.models) > 1 else with_everyone(plan, policy, rng)
