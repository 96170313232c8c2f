"""Prints what `jobs try` has found."""

from evomesh.api.versions import JobTrial, TrialArm
from evomesh_cli.output.terminal import one_line, print_table, say

SHOWN = 20
VERDICTS = {"better": "It is better", "worse": "It is worse", "unclear": "That may be chance"}


def print_trial(trial: JobTrial) -> None:
    shown = "with" if trial.with_examples else "without"
    say(f"{trial.job}: {trial.cases:,} graded cases, asked both ways, {shown} examples.")
    arms = [_arm(f"version {trial.version}", trial.old), _arm("tried", trial.new)]
    print_table(("", "model", "accuracy", "tokens", "cost of 1,000"), arms)
    points, low, high = (f"{100 * one:+.1f}" for one in (trial.difference, *trial.interval))
    say(f"Difference: {points} points (95%: {low} to {high}). {VERDICTS[trial.verdict]}.")
    more = "; --json lists them all" if len(trial.changes) > SHOWN else ""
    say(f"Answers that change: {len(trial.changes):,}{more}.")
    if changes := trial.changes[:SHOWN]:
        rows = [(one.id, one.prompt, one.label, one.old, one.new, one.effect) for one in changes]
        lines = [[one_line(cell, 50) for cell in row] for row in rows]
        print_table(("id", "prompt", "label", "now", "tried", "effect"), lines)


def _arm(name: str, arm: TrialArm) -> tuple[str, ...]:
    cost = "" if arm.cost is None else f"{1000 * arm.cost:,.3f}"
    return name, arm.model, f"{arm.accuracy:.1%}", f"{arm.tokens:,.0f}", cost
