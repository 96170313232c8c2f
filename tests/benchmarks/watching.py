"""Faults found without references, on scripted models. It shows mechanics, not any model's quality.

python -m tests.benchmarks.watching [turn | sound | alone | simulated ...]
"""

import argparse
from statistics import median, quantiles

from tests.benchmarks.faults import isolated_ever, local_pool_of, report, stream
from tests.support.watch_simulation import Simulation, tasks_to_verdict
from tests.support.watch_world import JOBS, SUBJECTS, WatchWorld

STEP = 4  # tasks in flight
STORED = 120
MOST_TASKS = 400
ORIGINS = ("learn", "graded")


def store_cases(pool, world, job, origin, subject=0):
    cases = world.tasks(job, STORED, subject, graded=True)
    if origin == "learn":
        pool.post("/v1/cases", {"cases": cases})
    else:
        stream(pool, cases, STEP)
        pool.settle()
    world.store(cases)


def stream_until(pool, world, job, is_done):
    """The stream never waits for the watch. It gives each task with its result."""
    pairs = []
    while len(pairs) < MOST_TASKS and not is_done():
        tasks = world.tasks(job, STEP)
        pairs += zip(tasks, stream(pool, tasks, STEP), strict=True)
    return pairs


def marked_share(pool, world, pairs):
    """Of the wrong answers that the faulty model gave alone, how many say that they need review."""
    own = [(task, result) for task, result in pairs if result["usage"].keys() == world.wrong]
    wrong = [result["id"] for task, result in own if not world.is_right(task, result)]
    return f"{sum('review_reason' in pool.result(one) for one in wrong)} of {len(wrong)}"


def turn(given):
    """The model that has lately answered most turns wrong."""
    for job in given.jobs:
        for origin in given.origins:
            world = WatchWorld(given.seed)
            with local_pool_of(world, {"leading": 12, "other": 8}, seed=given.seed) as pool:
                store_cases(pool, world, job, origin)
                before = stream(pool, world.tasks(job, given.before), STEP)
                leader = max(
                    ("leading", "other"), key=lambda m: sum(m in r["usage"] for r in before)
                )
                world.wrong = {leader}

                def is_cut(pool=pool, leader=leader):
                    own = (a for a in pool.living().values() if a["model"] == leader)
                    return all(agent["state"] != "active" for agent in own)

                pairs = stream_until(pool, world, job, is_cut)
                pool.settle()
                models = {name: agent["model"] for name, agent in pool.agents().items()}
                report(
                    job=job,
                    origin=origin,
                    cut=is_cut(),
                    tasks=len(pairs),
                    by_memory=sum(result["path"] == "recall" for _, result in pairs),
                    given_to_it=sum(leader in result["usage"] for _, result in pairs),
                    wrong_answers_marked=marked_share(pool, world, pairs),
                    sound_cut=sum(models[agent] != leader for agent in isolated_ever(pool)),
                )


def sound(given):
    """Nothing is faulty. The three jobs take turns, and their subjects shift four times.

    Cases of each new subject are loaded halfway through it. The periodic review is off, so that
    all of learning's tokens are the watch's.
    """
    world, results = WatchWorld(given.seed), []
    with local_pool_of(
        world, {"leading": 12, "other": 8}, seed=given.seed, meta={"every": 0}
    ) as pool:
        for subject in range(len(SUBJECTS)):
            for half in range(2):
                if half or not subject:
                    for job in JOBS:
                        store_cases(pool, world, job, "learn", subject)
                many = given.tasks // (2 * len(SUBJECTS))
                tasks = [world.tasks(JOBS[n % len(JOBS)], 1, subject)[0] for n in range(many)]
                results += stream(pool, tasks)
        pool.settle()
        watching = pool.get("/v1/learning")["tokens"]
        answers = sum(r["tokens"]["prompt"] + r["tokens"]["completion"] for r in results)
        report(
            tasks=len(results),
            by_memory=sum(result["path"] == "recall" for result in results),
            cut=len(isolated_ever(pool)),
            alerts=len(pool.get("/v1/status")["alerts"]),
            asked_again=world.asked_again,
            share_of_tokens=round(watching / (watching + answers), 4),
        )


def alone(given):
    """The only model turns wrong, and then recovers."""
    for job in given.jobs:
        world = WatchWorld(given.seed)
        with local_pool_of(world, {"leading": 20}, seed=given.seed) as pool:

            def confidence(pool=pool, world=world, job=job):
                results = [r for r in stream(pool, world.tasks(job, 20), STEP) if r["team"]]
                return [
                    median(r["confidence"] or 0 for r in results),
                    f"{sum(r['needs_review'] for r in results)} of {len(results)} need review",
                ]

            def is_told(pool=pool):
                return bool(pool.get("/v1/status")["alerts"])

            store_cases(pool, world, job, "graded")
            stream(pool, world.tasks(job, given.before), STEP)
            figures = {"before": confidence()}
            world.wrong = {"leading"}
            pairs = stream_until(pool, world, job, is_told)
            figures |= {"told_after": len(pairs), "meanwhile": confidence()}
            figures["wrong_answers_marked"] = marked_share(pool, world, pairs)
            world.wrong = set()
            figures["ended_after"] = len(stream_until(pool, world, job, lambda: not is_told()))
            report(job=job, **figures, afterwards=confidence(), cut=len(isolated_ever(pool)))


def simulated(given):
    """The same rules without a pool, over many seeds. Examinations take no time here."""
    for choices in (0, 12, 4, 2):
        for stored in ({"leading": 0.9, "other": 0.7}, {"leading": 0.6, "other": 0.9}):
            seeds = range(given.seed, given.seed + given.runs)
            runs = [Simulation(seed, stored, choices).stream(5000, True) for seed in seeds[::10]]
            delays = [tasks_to_verdict(seed, stored, choices) for seed in seeds]
            report(
                choices=choices,
                accuracy=stored,
                sound_cut=f"{sum(bool(run.condemned) for run in runs)} of {len(runs)}",
                largest_share=round(max(run.share for run in runs), 4),
                median_tasks=median(delays),
                ninth_decile=quantiles(delays, n=10)[-1],
                within_100=sum(delay <= 100 for delay in delays) / len(delays),
            )


if __name__ == "__main__":
    parts = {"turn": turn, "sound": sound, "alone": alone, "simulated": simulated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--jobs", nargs="+", default=JOBS, choices=JOBS)
    parser.add_argument("--origins", nargs="+", default=ORIGINS, choices=ORIGINS)
    parser.add_argument("--before", type=int, default=100, help="tasks before the model turns")
    parser.add_argument("--tasks", type=int, default=5000, help="of the sound stream")
    parser.add_argument("--runs", type=int, default=60, help="of the simulation")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
