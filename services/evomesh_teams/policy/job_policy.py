"""Draws a job's policy from its record and the pool's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, cycle, islice

from evomesh.config.endpoint import Price
from evomesh.config.settings import Settings
from evomesh.job_record import CallSize, JobRecord
from evomesh.messages.plan import AIDS, Aid, model_of
from evomesh.messages.work import TEAM_SIZE
from evomesh.structures.registry import fixed_teams
from evomesh.text import sha256_hex
from evomesh_teams.policy.gains import aid_pays, gain_of, stands_apart
from evomesh_teams.policy.races import Race, race_of
from evomesh_teams.policy.skill import Skill, fit
from evomesh_teams.policy.stopping import Cascade, best_cascade

ENOUGH_GRADED = 10  # with fewer, the records choose no model
# The best model's estimates are raised by this many standard errors. Passed over after a run of bad
# luck, it would hardly be asked again, and the mistake would last.
DOUBT = 1
POOL_WEIGHT = 40  # the tasks that the pool's estimates count as in a job's, at each level
# A call must promise this much more than its charge, since the best of many estimates flatters.
MARGIN = 1.25
BY_TOKENS = Price(input=1, output=1)


@dataclass(frozen=True)
class Model:
    """A model whose agents could take a task."""

    tag: str
    agents: int
    price: Price | None = None
    others: tuple[str, ...] = ()  # the tags of its other methods

    @property
    def ways(self) -> tuple[str, ...]:
        """Gives no more than its agents can try together."""
        return (self.tag, *self.others)[: self.agents]


@dataclass(frozen=True)
class Policy:
    best: str  # as `best_model` gives it
    panel: tuple[str, ...]  # those that can be asked together, the cheapest first
    skill: Skill | None  # None: too little has been graded
    cascade: Cascade
    aids: tuple[Aid, ...]
    structures: tuple[str, ...]  # those that beat the cascade, the best first
    promising: str  # the structure to try next
    has_open_structure: bool  # it is untried, or seems to pay but is not proven
    graded: int  # in the whole pool
    races: tuple[Race, ...]  # among the methods of the cascade's models, where still undecided
    apart: bool  # other jobs are no guide to this one


def model_tags(settings: Settings) -> dict[str, str]:
    """Gives each model's name a tag, so that a new model under an old name has a new record."""
    served = settings.served_models()
    return {name: sha256_hex(f"{name}\n{model}")[:6] for name, model in served.items()}


def draw_policy(
    job: JobRecord, pool: JobRecord, pooled: Skill, models: Sequence[Model], settings: Settings
) -> Policy:
    """Draws a job's policy. `pooled` is the skill that was fitted to the whole pool's record."""
    thrift = settings.thrift
    races = [race_of(model.ways, job, pool, thrift) for model in models]
    seats = _seats(models, races)
    models = list(dict.fromkeys(seats))
    costs = _costs(job, pool, models)
    panel = tuple(sorted((model.tag for model in seats), key=costs.__getitem__))
    skill, best, lead = None, presumed_best(models), 0.0
    cascade = Cascade((best,), {}, 0)
    if pool.graded >= ENOUGH_GRADED:
        skill = fit(job.patterns, pooled, POOL_WEIGHT)
        best = best_model(skill, models)
        skill = skill.doubted(best, DOUBT)
        charges = {tag: MARGIN * thrift * cost / costs[best] for tag, cost in costs.items()}
        sizes = range(1, min(TEAM_SIZE, len(panel)) + 1)
        orders = (list(dict.fromkeys(combinations(panel, size))) for size in sizes)
        cascades = (best_cascade(skill, charges, of_one_size) for of_one_size in orders)
        cascade = max(cascades, key=lambda one: round(one.worth, 6))  # a tie goes to the shortest
        lead = cascade.worth - (skill.accuracy(best) - charges[best])
    worth = {name: gain_of(name, job, pool).worth_range(thrift) for name in fixed_teams()}
    ranked = sorted(worth, key=lambda name: -worth[name][0])
    promising = max(worth, key=lambda name: worth[name][1])
    low, high = worth[promising]
    return Policy(
        best=best,
        panel=panel,
        skill=skill,
        cascade=cascade,
        aids=tuple(a for a in AIDS if aid_pays(gain_of(a, job, pool), thrift)),
        structures=tuple(name for name in ranked if worth[name][0] > lead),
        promising=promising,
        has_open_structure=not gain_of(promising, job, pool).trials
        or low <= lead < (low + high) / 2,
        graded=pool.graded,
        races=tuple(
            race
            for race in races
            if race.rivals and model_of(race.leader) in map(model_of, cascade.models)
        ),
        apart=stands_apart(job, pool),
    )


def _seats(models: Sequence[Model], races: Sequence[Race]) -> list[Model]:
    """Seats each model by its best method, or a lone model by each.

    With few models, a second agent on one of them is another opinion.
    """
    copies = -(-TEAM_SIZE // len(models))
    return [
        replace(model, tag=way)
        for model, race in zip(models, races, strict=True)
        for way in islice(
            cycle(model.ways if len(models) == 1 else [race.leader]), min(copies, model.agents)
        )
    ]


def best_model(skill: Skill, models: Sequence[Model]) -> str:
    """Gives the most accurate model, or a dearer one that is within chance of it."""
    top = max(skill.accuracy(model.tag) for model in models)
    close = [m for m in models if skill.doubted(m.tag, 2).accuracy(m.tag) >= top]
    return max(close, key=lambda model: (list_price(model), skill.accuracy(model.tag))).tag


def presumed_best(models: Sequence[Model]) -> str:
    """Gives the dearest model, or without prices the first."""
    return max(models, key=list_price).tag


def list_price(model: Model) -> float:
    return (model.price or BY_TOKENS).of(1, 1)


def _costs(job: JobRecord, pool: JobRecord, models: Sequence[Model]) -> dict[str, float]:
    """Gives the cost of one call. Among free models, tokens decide."""
    sizes = pool.sizes | job.sizes
    usual = next(iter(sizes.values()), CallSize(prompt=1, completion=1))

    def cost(model: Model) -> float:
        size = sizes.get(model.tag, usual)
        price = model.price or BY_TOKENS
        money = price.of(size.prompt, size.completion, size.cached, size.cache_write)
        return money + 1e-6 * BY_TOKENS.of(size.prompt + 1, size.completion)

    return {model.tag: cost(model) for model in models}
