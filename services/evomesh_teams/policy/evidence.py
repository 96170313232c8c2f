"""Folds graded tasks into each job's record, and adds jobs' records together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from statistics import fmean

from evomesh.job_record import CallSize, JobRecord
from evomesh.messages.learning import MemberOutcome, Outcome
from evomesh.messages.plan import model_of
from evomesh.stats.paired import Gain
from evomesh.task import Tokens
from evomesh_teams.policy.patterns import Vote, patterns_of
from evomesh_teams.policy.races import pair_of

MOST_JOBS = 8  # of a niche. Tasks with an instruction each would otherwise have a record each.
OTHER_JOBS = ""
# Counts are halved when they reach these, so that a change shows in time.
MOST_PATTERNS = 2000
MOST_TRIALS = 200
LATEST = 30  # the tasks that a running mean remembers
ONE_CALL = ("solo", "cascade", "voting")  # in other structures, a member's tokens are of several


def count_in_job(jobs: Mapping[str, JobRecord], outcome: Outcome) -> dict[str, JobRecord]:
    """Keeps the jobs in the order of their latest task, and joins the stalest to the others."""
    kept = dict(jobs)
    if not outcome.team:  # memory answered
        return kept
    kept[outcome.job] = _counted(kept.pop(outcome.job, JobRecord()), outcome)
    if len(kept) > MOST_JOBS:
        stalest = kept.pop(next(job for job in kept if job != OTHER_JOBS))
        kept[OTHER_JOBS] = _faded(joined([kept.get(OTHER_JOBS, JobRecord()), stalest]))
    return kept


def count_leads(leads: Mapping[str, Gain], rewards: Mapping[str, float]) -> dict[str, Gain]:
    """Adds how far each member's reward was above the mean of the others'."""

    def counted(agent: str) -> Gain:
        lead = rewards[agent] - fmean(rewards[other] for other in rewards if other != agent)
        return _halved(leads.get(agent, Gain()).plus(Gain.of(lead)))

    return {agent: counted(agent) for agent in rewards if len(rewards) > 1}


def joined(records: Sequence[JobRecord]) -> JobRecord:
    patterns, gains = defaultdict[str, float](float), defaultdict[str, Gain](Gain)
    sizes = defaultdict[str, CallSize](CallSize)
    for record in records:
        for pattern, count in record.patterns.items():
            patterns[pattern] += count
        for name, gain in record.gains.items():
            gains[name] = gains[name].plus(gain)
        for model, size in record.sizes.items():
            sizes[model] = _mean_size(sizes[model], size)
    graded = sum(record.graded for record in records)
    reward = sum(record.graded * record.reward for record in records) / max(1, graded)
    whole = JobRecord(graded=graded, reward=reward, patterns=patterns, sizes=sizes, gains=gains)
    return whole.replace(by_feedback=sum(record.by_feedback for record in records))


def _counted(record: JobRecord, outcome: Outcome) -> JobRecord:
    plan, own = outcome.plan, {m.agent: m for m in outcome.members if m.answered}
    models = dict(zip(outcome.team, plan.models, strict=False))
    usual = plan.without_controls(outcome.team)
    voters = [own[agent] for agent in usual if agent in own and agent in models]
    patterns, sizes, gains = dict(record.patterns), dict(record.sizes), dict(record.gains)
    votes = [Vote(models[voter.agent], voter.group, voter.reward) for voter in voters]
    for pattern, chance in patterns_of(votes).items() if votes else ():
        patterns[pattern] = patterns.get(pattern, 0) + chance
    for voter in voters if outcome.structure in ONE_CALL else ():
        call = CallSize(calls=1, **voter.tokens.model_dump())
        sizes[models[voter.agent]] = _mean_size(sizes.get(models[voter.agent], CallSize()), call)
    for name, trial in _trials(record, outcome, own, models).items():
        gains[name] = gains.get(name, Gain()).plus(trial)
    graded = record.graded + 1
    reward = record.reward + (outcome.reward - record.reward) / min(graded, LATEST)
    anchor = own.get(outcome.team[0])
    counted = JobRecord(
        graded=graded,
        by_feedback=record.by_feedback + outcome.by_feedback,
        reward=reward,
        latest_alone=anchor.reward if anchor else record.latest_alone,
        patterns=patterns,
        sizes=sizes,
        gains=gains,
    )
    return _faded(counted)


def _trials(
    record: JobRecord, outcome: Outcome, own: Mapping[str, MemberOutcome], models: Mapping[str, str]
) -> dict[str, Gain]:
    """Pairs an aid with its control, a method with another, or a structure with one call."""
    lead, trials = outcome.team[0], dict[str, Gain]()
    anchor, size = own.get(lead), record.sizes.get(models.get(lead, ""))
    for agent, aid in zip(outcome.team[1:], outcome.plan.controls, strict=False):
        if anchor and agent in own and models[agent] == models[lead]:
            pair = (anchor, own[agent])
            aided, bare = pair if aid in outcome.plan.aids else reversed(pair)
            trials[aid] = _trial(aided.reward - bare.reward, aided.tokens.total, bare.tokens)
    for one, other in permutations([agent for agent in models if agent in own], 2):
        way, rival = models[one], models[other]
        if way != rival and model_of(way) == model_of(rival) and outcome.structure in ONE_CALL:
            lead_of_one = own[one].reward - own[other].reward
            trials[pair_of(way, rival)] = _trial(
                lead_of_one, own[one].tokens.total, own[other].tokens
            )
    if size and outcome.structure not in ("solo", "cascade"):
        alone = anchor.reward if anchor else _usual_reward(record)
        call = Tokens(prompt=round(size.prompt), completion=round(size.completion))
        trials[outcome.structure] = _trial(outcome.reward - alone, outcome.tokens, call)
    return trials


def _usual_reward(record: JobRecord) -> float:
    """Stands in for a first answer. A young job's mean trails what it has just learned."""
    return record.reward if record.graded >= 2 * LATEST else max(record.reward, record.latest_alone)


def _trial(gain: float, tokens: int, call: Tokens) -> Gain:
    return Gain.of(gain, tokens / max(1, call.total) - 1)


def _mean_size(one: CallSize, other: CallSize) -> CallSize:
    share = other.calls / (one.calls + other.calls)
    means = {name: mean + share * (getattr(other, name) - mean) for name, mean in one}
    return CallSize(**means | {"calls": min(LATEST, one.calls + other.calls)})


def _faded(record: JobRecord) -> JobRecord:
    patterns = record.patterns
    if sum(patterns.values()) >= MOST_PATTERNS:
        patterns = {pattern: count / 2 for pattern, count in patterns.items() if count >= 0.1}
    gains = {name: _halved(gain) for name, gain in record.gains.items()}
    return record.replace(patterns=patterns, gains=gains)


def _halved(gain: Gain) -> Gain:
    return Gain().plus(gain, 0.5) if gain.trials >= MOST_TRIALS else gain
