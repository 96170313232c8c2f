"""One arm's figures, over all its seeds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

from evomesh.data import Data
from evomesh.stats.intervals import Rewards
from evomesh.task import total_cost
from evomesh_compare.findings.calibration import Trust, judge_confidence
from evomesh_compare.journal import FinishedRun
from evomesh_compare.plan import Run


class Course(Data):
    """One seed's run, task by task."""

    seed: int
    folder: str
    lines: tuple[int, ...]
    rewards: tuple[float, ...]  # of the answer that was returned; 0 for none
    tokens: tuple[int, ...]  # with those that learning took meanwhile


class Score(Data):
    arm: str
    summary: str
    alone: bool  # it is a simple way, with no pool that learns
    accuracy: float
    late_accuracy: float  # late: over the last third
    tokens: float  # a task, learning included
    late_tokens: float
    learning_tokens: float
    cost: float | None  # a task, learning included; None without prices
    trust: Trust | None  # None: no answer had a confidence
    seconds: float  # a run, without the pool's start
    edges: float
    failed: int  # tasks with no answer or no grade
    by_niche: dict[str, float]
    courses: tuple[Course, ...]

    @property
    def rewards(self) -> Rewards:
        return [dict[Hashable, float](zip(c.lines, c.rewards, strict=True)) for c in self.courses]


def score(runs: Sequence[tuple[Run, FinishedRun]]) -> Score:
    arm, finished = runs[0][0].arm, [done for _, done in runs]
    courses = [_course(run, done) for run, done in runs]
    entries = [entry for done in finished for entry in done.entries]
    third = max(1, len(courses[0].rewards) // 3)
    cost = total_cost([*(e.result.cost for e in entries), *(t.end.learning_cost for t in finished)])
    by_niche = defaultdict(list)
    for (run, _), course in zip(runs, courses, strict=True):
        for row, reward in zip(run.rows, course.rewards, strict=True):
            if row.task.niche:
                by_niche[row.task.niche].append(reward)
    return Score(
        arm=arm.name,
        summary=arm.summary,
        alone=arm.simple,
        accuracy=fmean(fmean(course.rewards) for course in courses),
        late_accuracy=fmean(fmean(course.rewards[-third:]) for course in courses),
        tokens=fmean(fmean(course.tokens) for course in courses),
        late_tokens=fmean(fmean(course.tokens[-third:]) for course in courses),
        learning_tokens=sum(done.end.learning_tokens for done in finished) / len(entries),
        cost=None if cost is None else cost / len(entries),
        trust=judge_confidence([entry.result for entry in entries]),
        seconds=fmean(done.end.seconds for done in finished),
        edges=fmean(entry.reading.edges for entry in entries),
        failed=sum(entry.result.reward is None for entry in entries),
        by_niche={niche: fmean(rewards) for niche, rewards in by_niche.items()},
        courses=tuple(courses),
    )


def _course(run: Run, done: FinishedRun) -> Course:
    # Results come out of order, but the meter only rises. The last task pays for what follows it.
    meter = sorted(entry.reading.learning_tokens for entry in done.entries)
    readings = [0, *meter[1:], done.end.learning_tokens]
    return Course(
        seed=run.seed,
        folder=str(run.folder),
        lines=tuple(row.line for row in run.rows),
        rewards=tuple(entry.result.score for entry in done.entries),
        tokens=tuple(
            entry.result.tokens.total + readings[index + 1] - readings[index]
            for index, entry in enumerate(done.entries)
        ),
    )
