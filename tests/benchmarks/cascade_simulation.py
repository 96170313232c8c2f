"""Simulates the policy on recorded answers, with its own rules but with no pool.

python -m tests.benchmarks.cascade_simulation [--streams claude,o1] [--seeds 100,101] [--graded 0.1]

Seeds under 100 were used in tuning. A structure other than the cascade counts as its members'
answers and two more calls. Dreams and examinations are left out: `cascade` measures a real pool.
"""

from collections import Counter, defaultdict
from random import Random
from statistics import fmean

from evomesh.config.endpoint import Price
from evomesh.config.settings import Settings
from evomesh.job_record import JobRecord
from evomesh.messages.learning import MemberOutcome, Outcome
from evomesh.messages.plan import model_of, way_tag
from evomesh.task import Tokens
from evomesh_teams.policy.cache import Policies
from evomesh_teams.policy.evidence import count_in_job
from evomesh_teams.policy.job_policy import Model
from evomesh_teams.policy.planning import Seen, plan_task, trial_share
from tests.benchmarks.comparing import report
from tests.benchmarks.recordings import STREAMS, best_model, is_right, options, price_of, shuffled

FRAME_TOKENS = 20
EXAMPLES = 3


def call(record, model, examples=0):
    prompt = FRAME_TOKENS + (1 + examples) * len(record["prompt"]) // 4
    return Tokens(prompt=prompt, completion=record["models"][model]["characters"] // 4)


def cost_of(model, tokens):
    return Price(**price_of(model)).of(tokens.prompt, tokens.completion)


def play(record, plan):
    """Gives the outcome of a task under its plan."""
    answers, members, structure = [], [], plan.structures[0]
    for place, way in enumerate(plan.models):
        model = model_of(way)
        answers.append(answer := record["models"][model]["answer"])
        members.append(
            MemberOutcome(
                agent=str(place),
                model=model,
                reward=is_right(record, model),
                answered=True,
                group=None if answer is None else answers.index(answer),
                tokens=call(record, model, EXAMPLES * ("examples" in plan.aids_at(place))),
            )
        )
        groups = [n if member.group is None else member.group for n, member in enumerate(members)]
        ranking = plan.stops.get("".join(map(str, groups)))
        if ranking and answers[ranking[0]] is not None:
            break
    ranking = ranking or sorted(range(len(groups)), key=lambda n: -groups.count(groups[n]))
    chosen = next((place for place in ranking if answers[place] is not None), 0)
    if structure not in ("cascade", "voting"):
        members[0] = members[0].replace(tokens=sum([members[0].tokens] * 3, Tokens()))
    return Outcome(
        submitted=0,
        job="job",
        path="team",
        structure=structure,
        team=tuple(map(str, range(len(plan.models)))),
        members=tuple(members),
        reward=members[chosen].reward,
        tokens=sum(member.tokens.total for member in members),
        plan=plan,
    )


def simulate(records, stream, settings, graded, methods):
    """Gives the late lead in accuracy over the best model, and the cost as a share of its cost."""
    names, dice, policies = stream.models.split(), Random(settings.seed), Policies(settings)
    # Each method gets the same recorded answer, so none can pay.
    models = tuple(
        Model(name, 4, Price(**price_of(name)), tuple(way_tag(name, one) for one in methods))
        for name in names
    )
    niches, seen, course = defaultdict(dict), Counter(), []
    for record in records:
        niche = record["niche"]
        seen[niche] += 1
        job = niches[niche].get("job", JobRecord())
        jobs = [one for jobs in niches.values() for one in jobs.values()]
        policy = policies.of("", niche, job, jobs, models)
        share = trial_share(policy, Seen(seen.total(), seen[niche]), settings.paths.team_share)
        plan = plan_task(policy, share, dict.fromkeys(names, 4), dice, graded)
        plan = plan.replace(models=tuple(model or dice.choice(names) for model in plan.models))
        outcome = play(record, plan)
        course.append((outcome.reward, sum(cost_of(m.model, m.tokens) for m in outcome.members)))
        if dice.random() < graded:
            niches[niche] = count_in_job(niches[niche], outcome)
    late, best = round(stream.late * len(records)), best_model(records, stream)
    rewards, costs = zip(*course[-late:], strict=True)
    lead = fmean(rewards) - fmean(is_right(record, best) for record in records[-late:])
    return lead, sum(costs) / sum(cost_of(best, call(record, best)) for record in records[-late:])


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--graded", type=float, default=1, help="the share of tasks with a grade")
    parser.add_argument("--methods", nargs="*", default=["program", "reason"], help="to try too")
    given = parser.parse_args()
    for name in given.streams:
        stream, runs = STREAMS[name], []
        for seed in given.seeds:
            records, settings = (
                shuffled(given.data, stream, seed),
                Settings(thrift=given.thrift, seed=seed),
            )
            runs.append(simulate(records, stream, settings, given.graded, given.methods))
        leads, costs = ([round(figure, 3) for figure in part] for part in zip(*runs, strict=True))
        report(
            stream=name,
            lead=round(fmean(leads), 4),
            cost=round(fmean(costs), 2),
            leads=leads,
            costs=costs,
        )
