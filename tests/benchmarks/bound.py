"""Whether `max_error = 0.02` holds, and how much is trusted under it.

python -m tests.benchmarks.bound [simulated drift banking pool] [--streams 200] [--seeds 101 102]

`simulated` and `drift` draw confidences and errors. `banking` takes them from memory's own rules on
Banking77, and `pool` from a real pool. Seeds up to 100 were used in tuning.
"""

import argparse
import asyncio
import random
from statistics import fmean, median

from evomesh.distrust import was_trusted
from evomesh.job import JobDefinition
from evomesh.messages.assessment import WHOLE
from evomesh.task import Task
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.decision import is_sure, judge
from evomesh_memory.advisor.jobs.model import GradedCase
from tests.benchmarks import bank_messages as bank
from tests.benchmarks.comparing import report
from tests.benchmarks.confidence import workplace
from tests.benchmarks.confidence_simulation import SETTINGS, embedded, loaded, new_record
from tests.benchmarks.doors import client_of, each
from tests.support.bound_streams import Stream, world
from tests.support.job_models import guess_for, refitted, says

WORLDS = {
    "calibrated": world(),
    "three times too sure": world(times=3),
    "never under 2.2%": world(least=0.022),
}


def simulated(given):
    for name, draw in WORLDS.items():
        for grading, count in (("references", 3000), ("audits", 10_000)):
            seeds = range(101, 101 + given.streams)
            streams = [Stream(grading, seed, every=count // 20).run(draw, count) for seed in seeds]
            late = round(fmean(one.trusted_late for one in streams), 3)
            exceed = sum(one.exceeds for one in streams)
            report(world=name, grading=grading, streams=len(seeds), exceed=exceed, trusted=late)


def drift(_):
    """At a stroke, three answers in ten are wrong whatever their confidence."""
    for grading, count in (("all", 3000), ("audits and complaints", 8000), ("audits", 8000)):
        streams = [Stream(grading, seed, every=500).run(world(), count) for seed in range(101, 121)]
        proven = [one for one in streams if one.bound.threshold]
        wrong = [one.run(world(least=0.3), 2000).wrong(after=count) for one in proven]
        report(grading=grading, streams=len(proven), median=median(wrong), most=max(wrong))


def banking(given):
    vectors = embedded()
    for seed in given.seeds:
        recorded = [one[:3] for one in bank.stream(seed, "all")]
        _through_memory(vectors, new_record(vectors), recorded, Stream("references", seed), seed)
        # GPT-4's answers to the training set were not recorded, so a model is right four in five.
        dice, everything = random.Random(seed), bank.training_set()
        drawn = [
            (text, intent, intent if dice.random() < 0.8 else dice.choice(bank.choices()))
            for text, intent in dice.sample(everything, len(everything))
        ]
        record = loaded(vectors, [(text, y, vectors[text]) for text, y, _ in drawn[:3000]])
        tasks = dice.sample(drawn[3000:] + bank.recordings(), 10_000)
        _through_memory(vectors, record, tasks, Stream("audits", seed), seed)


def _through_memory(vectors, record, tasks, stream, seed):
    for n, (text, intent, said) in enumerate(tasks):
        guess, team = guess_for(record, text, vectors.get), says({WHOLE: said}, "gpt-4")
        if is_sure(guess, record.calibration, SETTINGS.thrift):
            team = None
        verdict, truth = judge(guess, team, record.calibration), {WHOLE: intent}
        answer, chance = verdict.values or {WHOLE: said}, verdict.confidence
        if stream.answer(chance and round(chance, 3), right := answer == truth):
            case = Case(f"task {n}", Wording(text), truth, {} if right else answer, n + 1)
            evidence = GradedAnswer(guess, team, right, case.rejected, (truth,), time=n)
            record.put([GradedCase(case.id, evidence, case, vectors[text])])
            if record.is_stale:
                refitted(record)
        elif team:
            record.book.hear(f"task {n}", text, vectors[text], team.values)
    _report(stream, seed=seed, grading=stream.grading)


def _report(stream, **labels):
    counts = {"trusted": len(stream.trusted), "wrong": stream.wrong()}
    report(**labels, **counts, last_third=round(stream.trusted_late, 3))


async def _through_pool(pool, seed):
    items, stream = bank.stream(seed, "all"), Stream("references")
    definition = JobDefinition(instruction=bank.INSTRUCTION, choices=bank.choices(), max_error=0.02)
    async with client_of(pool) as client:
        await client.apply_job("bank", definition)
        tasks = [Task(prompt=text, reference=intent, job="bank") for text, intent, *_ in items]
        stream.answers = results = await each(client.solve, tasks)
        stream.trusted = [(n, r.reward == 1) for n, r in enumerate(results, 1) if was_trusted(r)]
        _report(
            stream, seed=seed, **(await client.job_report("bank")).model_dump(include={"bound"})
        )


def pool(given):
    with workplace() as (place, _), place.up() as running:
        asyncio.run(_through_pool(running, given.seeds[0]))


if __name__ == "__main__":
    parts = {one.__name__: one for one in (simulated, drift, banking, pool)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
