"""Stored cases that are to be asked under two versions of a job, and what came of that."""

from typing import Literal

from evomesh.api.versions import TrialRequest
from evomesh.data import Data
from evomesh.messages.requests import Named
from evomesh.messages.work import TaskSpec

Finding = Literal["holds", "unclear", "changed", "unfit"]


class CasePair(Data):
    grade: int
    label: str  # as the new version would have it
    old: TaskSpec
    new: TaskSpec


class Replay(Named):
    version: int  # the job's latest
    question: int  # and the number of its question
    agent: str | None  # who has lately answered for it
    pairs: tuple[CasePair, ...]
    unfit: tuple[int, ...] = ()  # grades that are wanted, and cannot be asked


class Findings(Named):
    question: int
    by_grade: dict[int, Finding]


class TrialQuery(Named):
    wanted: TrialRequest


class RollbackRequest(Named):
    version: int | None
