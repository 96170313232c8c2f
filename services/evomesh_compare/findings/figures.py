"""A whole comparison, as its JSON has it."""

from collections.abc import Iterator, Sequence

from evomesh.data import Data
from evomesh.stats.intervals import Difference, paired_difference
from evomesh_compare.findings.scores import Score, score
from evomesh_compare.findings.verdict import ComparisonVerdict, judge
from evomesh_compare.journal import FinishedRun
from evomesh_compare.plan import ComparisonPlan

FEW_TASKS = 100


class Comparison(Data):
    title: str
    models: tuple[str, ...]
    tasks: int  # in each run
    seeds: tuple[int, ...]
    concurrency: int
    baseline: str
    gains: dict[str, Difference]  # each other arm's accuracy, less the baseline's
    verdict: ComparisonVerdict
    cautions: tuple[str, ...]
    scores: tuple[Score, ...]


def compare_runs(plan: ComparisonPlan, finished: Sequence[FinishedRun]) -> Comparison:
    runs = list(zip(plan.runs, finished, strict=True))
    arms = dict.fromkeys(run.arm.name for run in plan.runs)
    scores = [score([pair for pair in runs if pair[0].arm.name == arm]) for arm in arms]
    plain = [one for one in scores if one.arm.partition(":")[0] == "one-agent"]
    baseline = max(plain, key=lambda one: one.accuracy, default=scores[0])
    return Comparison(
        title=plan.title,
        models=tuple(plan.models),
        tasks=len(plan.runs[0].rows),
        seeds=tuple(course.seed for course in baseline.courses),
        concurrency=plan.runs[0].concurrency,
        baseline=baseline.arm,
        gains={
            one.arm: paired_difference(one.rewards, baseline.rewards)
            for one in scores
            if one is not baseline
        },
        verdict=judge(scores),
        cautions=tuple(_cautions(plan, finished, scores)),
        scores=tuple(scores),
    )


def _cautions(
    plan: ComparisonPlan, finished: Sequence[FinishedRun], scores: Sequence[Score]
) -> Iterator[str]:
    tasks = {row.line: row.task for run in plan.runs for row in run.rows}
    results = [entry.result for done in finished for entry in done.entries]
    if len(tasks) < FEW_TASKS:
        yield f"With only {len(tasks)} tasks, intervals are wide and a pool has little to learn."
    if len(scores[0].courses) == 1:
        yield "One seed cannot show how much a pool's luck varies; --seeds 0,1,2 does."
    if failures := [f"{one.failed} in {one.arm}" for one in scores if one.failed]:
        cause = next((result.error for result in results if result.error), "")
        yield f"Tasks with no answer or no grade count as wrong: {', '.join(failures)}. {cause}"
    if any(result.tokens.estimated for result in results):
        yield "An endpoint reported no usage, so some tokens are estimated."
    if plan.learned and (seen := sum(map(plan.learned.has_seen, tasks.values()))):
        yield f"The frozen pool remembers {seen} of these tasks, which flatters it."
