"""Sets one model's methods against each other, on tasks that they both answered."""

from collections.abc import Sequence
from typing import NamedTuple

from evomesh.job_record import JobRecord
from evomesh.stats.races import has_won, is_open
from evomesh_teams.policy.gains import gain_of


class Race(NamedTuple):
    leader: str
    rivals: tuple[str, ...]  # those that may yet prove better


def pair_of(way: str, other: str) -> str:
    return f"{way}>{other}"


def race_of(ways: Sequence[str], job: JobRecord, pool: JobRecord, thrift: float) -> Race:
    """The first way leads until another beats it. Once a race is closed, only trials go on."""
    leader = ways[0]
    for way in ways[1:]:
        if has_won(gain_of(pair_of(way, leader), job, pool), thrift):
            leader = way
    gains = {way: gain_of(pair_of(way, leader), job, pool) for way in ways if way != leader}
    return Race(leader, tuple(way for way, gain in gains.items() if is_open(gain, thrift)))
