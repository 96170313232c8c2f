"""Sums up a trial of a job's new version, or of another model."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from evomesh.api.versions import ChangedAnswer, JobTrial, TrialArm
from evomesh.messages.versions import Replay
from evomesh.stats.intervals import paired_difference
from evomesh.task import Tokens
from evomesh.text import clipped

SHOWN_CHARACTERS = 300


class Tried(NamedTuple):
    answer: str | None
    is_right: bool
    tokens: Tokens


def verdict_on(
    replay: Replay, tried: Sequence[tuple[Tried, Tried, bool]], models: tuple[str, str], shown: bool
) -> JobTrial:
    """`tried` has each case's old and new answer, and whether they differ."""
    gains = [new.is_right - old.is_right for old, new, _ in tried]
    found = paired_difference([dict(enumerate(gains))], [dict.fromkeys(range(len(gains)), 0)])
    changes = (
        ChangedAnswer(
            id=pair.new.id,
            uid=pair.new.case,
            prompt=clipped(pair.new.prompt, SHOWN_CHARACTERS),
            label=clipped(pair.label, SHOWN_CHARACTERS),
            old=old.answer and clipped(old.answer, SHOWN_CHARACTERS),
            new=new.answer and clipped(new.answer, SHOWN_CHARACTERS),
            effect="fixed" if gain > 0 else "broken" if gain else "neither",
        )
        for pair, (old, new, differ), gain in zip(replay.pairs, tried, gains, strict=True)
        if gain or differ
    )
    return JobTrial(
        job=replay.name,
        version=replay.version,
        cases=len(tried),
        with_examples=shown,
        old=_arm(models[0], [old for old, _, _ in tried]),
        new=_arm(models[1], [new for _, new, _ in tried]),
        difference=found.mean,
        interval=(found.low, found.high),
        verdict="better" if found.low > 0 else "worse" if found.high < 0 else "unclear",
        changes=tuple(changes),
    )


def _arm(model: str, tried: Sequence[Tried]) -> TrialArm:
    spent = sum((one.tokens for one in tried), Tokens())
    return TrialArm(
        model=model,
        accuracy=fmean(one.is_right for one in tried),
        tokens=spent.total / len(tried),
        cost=None if spent.cost is None else spent.cost / len(tried),
    )
