"""Four real models' recorded GSM8K answers, five agents each. The pool is not told which is best.

python -m tests.benchmarks.recorded [--seeds 7,8,9,10,11] [options of evomesh compare]

The target, over the last third: within 3 points of the best model, and above the four's majority.
Seeds 0 to 6 were used in tuning. Tokens and time say nothing of the real models.
"""

from collections import Counter
from statistics import fmean

from evomesh_compare.findings.intervals import paired_difference
from evomesh_compare.journal import Journal
from tests.benchmarks.comparing import compare, options, report
from tests.benchmarks.replay import MODELS, Replay, final_answer, read_recordings, task_of
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import models_toml


def majority_reward(recording):
    """A tie is settled by lot, so it earns the mean of the tied answers."""
    right = {final_answer(recording[m]["solution"]): recording[m]["is_correct"] for m in MODELS}
    votes = Counter(filter(None, (final_answer(recording[m]["solution"]) for m in MODELS)))
    return fmean(right[answer] for answer in votes if votes[answer] == max(votes.values()))


def summarise(score, recordings, folder):
    """The rivals need no run: the recordings carry their makers' grades."""
    third = len(score.courses[0].lines) // 3
    late = [dict(list(rewards.items())[-third:]) for rewards in score.rewards]
    best = max(MODELS, key=lambda model: sum(r[model]["is_correct"] for r in recordings))
    rivals = {best: lambda r: r[best]["is_correct"], "majority": majority_reward}
    figures = {}
    for name, reward in rivals.items():
        theirs = [{line: reward(recordings[line - 1]) for line in seed} for seed in late]
        figures[name] = {
            "by_seed": [round(fmean(seed.values()), 3) for seed in theirs],
            "pool_leads_by": str(paired_difference(late, theirs)),
        }
    trials = [Journal(folder / course.folder).trial() for course in score.courses]
    report(
        arm=score.arm,
        last_third=round(score.late_accuracy, 3),
        by_seed=[round(fmean(seed.values()), 3) for seed in late],
        **figures,
        ways=Counter(e.result.structure for trial in trials for e in trial.entries[-third:]),
    )


if __name__ == "__main__":
    given, rest = options(__doc__, "recorded", tasks=300).parse_known_args()
    records = read_recordings(given.data, given.tasks)
    with ScriptedModel(Replay(records), name=None) as endpoint:
        toml = models_toml(endpoint.url, **dict.fromkeys(MODELS, 5))
        usual = ("--arms", "default", "--seeds", "7,8,9,10,11", "--concurrency", "16")
        comparison = compare(given.out, list(map(task_of, records)), *usual, *rest, toml=toml)
    for arm in comparison.scores:
        summarise(arm, records, given.out)
