"""Ten Banking77 intents on a real model: the embedded one, unless the environment names another.

python -m tests.benchmarks.banking [--sets 2 3 4] [--curve FILE.svg] [options of evomesh compare]

Each set is a seed that draws its own intents and tasks. The method was tuned on sets 1 and 11
to 25, so report on others.
"""

import csv
import random
from pathlib import Path
from statistics import fmean

from evomesh.stats.intervals import paired_difference
from tests.benchmarks.comparing import by_arm, compare, options, report
from tests.benchmarks.curve import draw_curves
from tests.support.datasets import FOLDER


def draw_tasks(seed, count, folder=FOLDER):
    with (folder / "banking77_test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    dice = random.Random(seed)
    intents = sorted(dice.sample(sorted({row["category"] for row in rows}), 10))
    drawn = dice.sample([row for row in rows if row["category"] in intents], count)
    shared = {"instruction": "What is this bank customer's message about?", "choices": intents}
    return [{"prompt": row["text"], "reference": row["category"], **shared} for row in drawn]


def rewards_over(sets, arm):
    """The sets have different tasks, so together they are one larger sample."""
    return [
        {(n, line): reward for n, seed in enumerate(seeds) for line, reward in seed.items()}
        for seeds in zip(*(scores[arm].rewards for scores in sets), strict=True)
    ]


def summarise(sets):
    arms = list(sets[0])
    for arm in arms:
        measures = ("accuracy", "late_accuracy", "tokens", "late_tokens", "seconds")
        means = {m: round(fmean(getattr(s[arm], m) for s in sets), 3) for m in measures}
        report(arm=arm, **means, by_set=[round(s[arm].accuracy, 3) for s in sets])
    for pool in (arm for arm in ("default", "no-recall", "own-memory") if arm in arms):
        own = rewards_over(sets, pool)
        leads = {a: str(paired_difference(own, rewards_over(sets, a))) for a in arms if a != pool}
        report(arm=pool, points_over=leads)


if __name__ == "__main__":
    parser = options(__doc__, "banking", tasks=100)
    parser.add_argument("--sets", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--curve", type=Path, help="where to draw the learning curves")
    given, rest = parser.parse_known_args()
    if not any(option.startswith("--arms") for option in rest):
        rest = ["--also", "no-recall,random-examples", *rest]
    comparisons = [
        compare(given.out / f"set-{seed}", draw_tasks(seed, given.tasks, given.data), *rest)
        for seed in given.sets
    ]
    by_set = list(map(by_arm, comparisons))
    summarise(by_set)
    if given.curve:
        given.curve.write_text(draw_curves(by_set))
