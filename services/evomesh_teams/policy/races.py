"""Sets one model's methods against each other, on tasks that they both answered."""

from collections.abc import Sequence
from typing import NamedTuple

from evomesh.job_record import JobRecord
from evomesh_teams.policy.gains import gain_of, worth_range

LEAST_TRIALS = 10  # if two methods have not differed by then, they are taken to be alike
MOST_TRIALS = 50  # after these, only the job's ordinary trials compare them


class Race(NamedTuple):
    leader: str
    rivals: tuple[str, ...]  # those that may yet prove better


def pair_of(way: str, other: str) -> str:
    return f"{way}>{other}"


def race_of(ways: Sequence[str], job: JobRecord, pool: JobRecord, thrift: float) -> Race:
    """The first way leads until another beats it by more than a standard error."""
    leader = ways[0]
    for way in ways[1:]:
        if worth_range(gain_of(pair_of(way, leader), job, pool), thrift)[0] > 0:
            leader = way

    def is_open(way: str) -> bool:
        gain = gain_of(pair_of(way, leader), job, pool)
        low, high = worth_range(gain, thrift)
        may_win = gain.squares > 0 and high + (high - low) / 2 > 0
        return round(gain.trials) < (MOST_TRIALS if may_win else LEAST_TRIALS)

    return Race(leader, tuple(way for way in ways if way != leader and is_open(way)))
