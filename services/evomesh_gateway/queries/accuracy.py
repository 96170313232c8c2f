"""Accuracy and tokens over time, from a bounded log of results that outlives their records."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from time import time as now
from typing import NamedTuple

from pydantic import TypeAdapter
from redis.asyncio import Redis

from evomesh.api.status import Period, Progress, Tally
from evomesh.messages.work import Finished
from evomesh.storage import store

LOG_KEY = store.TASKS.key("progress")
LOG_LENGTH = 10_000
MOST_PERIODS = 30
LEAST_IN_PERIOD = 10  # fewer would show noise
# A script, since on a busy pool a transaction that watched the log would never get through.
_COPY_WITHOUT = """
local gone, entries = {}, redis.call('XRANGE', KEYS[1], '-', '+')
for _, task in ipairs(ARGV) do gone[task] = true end
redis.call('DEL', KEYS[1])
for _, entry in ipairs(entries) do
    if not gone[cjson.decode(entry[2][2])[1]] then
        redis.call('XADD', KEYS[1], entry[1], unpack(entry[2]))
    end
end
"""


class Outcome(NamedTuple):
    task: str
    run: int
    revision: int
    time: float
    niche: str
    failed: bool
    reward: float | None
    tokens: int


_OUTCOME = TypeAdapter(Outcome)


async def log_outcome(redis: Redis, finished: Finished) -> None:
    """One command, which may be repeated: `settle` sorts out repeats and late grades."""
    result = finished.result
    if result.niche == "drill" and result.id.startswith("drill-"):
        return
    outcome = Outcome(
        task=result.id,
        run=finished.run,
        revision=finished.revision,
        time=round(now(), 1),
        niche=result.niche or "",
        failed=result.status == "failed",
        reward=result.reward,
        tokens=result.tokens.total,
    )
    await redis.xadd(LOG_KEY, {"outcome": _OUTCOME.dump_json(outcome)}, maxlen=LOG_LENGTH)


async def read_outcomes(redis: Redis) -> list[Outcome]:
    entries = await redis.xrange(LOG_KEY) or []
    return [_OUTCOME.validate_json(entry["outcome"]) for _, entry in entries if entry]


async def erase_outcomes(redis: Redis, task_ids: Collection[str]) -> None:
    """An outcome names its niche. XDEL would leave its bytes in place, so the log is copied."""
    await redis.eval(_COPY_WITHOUT, 1, LOG_KEY, *task_ids)


def settle(log: Iterable[Outcome]) -> list[Outcome]:
    """Each run of a task once, at the time of its first result and with its latest grade."""
    firsts: dict[tuple[str, int], Outcome] = {}
    regrades = []
    for outcome in log:
        if outcome.revision == 0:
            firsts.setdefault((outcome.task, outcome.run), outcome)
        elif outcome.reward is not None:
            regrades.append(outcome)
    for late in regrades:
        known = firsts.get((late.task, late.run))  # None: it has left the log
        if known and late.revision > known.revision:
            firsts[late.task, late.run] = late._replace(time=known.time)
    return list(firsts.values())


def summarise(outcomes: Sequence[Outcome]) -> Progress:
    count = min(MOST_PERIODS, math.ceil(len(outcomes) / LEAST_IN_PERIOD))
    periods = (
        _period(outcomes[len(outcomes) * place // count : len(outcomes) * (place + 1) // count])
        for place in range(count)
    )
    return Progress(**dict(_period(outcomes)), periods=tuple(periods))


def _period(outcomes: Sequence[Outcome]) -> Period:
    niches = defaultdict(list)
    for outcome in outcomes:
        niches[outcome.niche].append(outcome)
    return Period(
        end=outcomes[-1].time if outcomes else now(),
        all=_tally(outcomes),
        niches={name: _tally(group) for name, group in niches.items()},
    )


def _tally(outcomes: Sequence[Outcome]) -> Tally:
    rewards = [outcome.reward for outcome in outcomes if outcome.reward is not None]
    return Tally(
        tasks=len(outcomes),
        failed=sum(outcome.failed for outcome in outcomes),
        graded=len(rewards),
        reward=fmean(rewards) if rewards else None,
        tokens=sum(outcome.tokens for outcome in outcomes),
    )
