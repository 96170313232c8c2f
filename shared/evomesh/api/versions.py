"""What the HTTP API shows and takes of a job's versions."""

from typing import Literal

from pydantic import ConfigDict, Field

from evomesh.data import Data
from evomesh.job import JobDefinition

TRIAL_CASES = 200
TRIAL_SECONDS = 7200


class TrialRequest(Data):
    """A version or a model to try on a job's graded cases."""

    model_config = ConfigDict(extra="forbid")

    definition: JobDefinition | None = None  # None: the job's present one
    model: str | None = None  # a name from [[models]]; None: the one that the job uses
    cases: int = Field(default=TRIAL_CASES, ge=1, le=2000)


class TrialArm(Data):
    model: str
    accuracy: float
    tokens: float  # for one answer
    cost: float | None  # of one answer, if the model has a price


class ChangedAnswer(Data):
    id: str
    uid: str
    prompt: str
    label: str
    old: str | None
    new: str | None
    effect: Literal["fixed", "broken", "neither"]


class JobTrial(Data):
    """How one model call did on the same cases, as the job is and as it would be."""

    job: str
    version: int  # the present one
    cases: int
    with_examples: bool  # not under a new question, since they would teach the old one
    old: TrialArm
    new: TrialArm
    difference: float  # in accuracy: the new less the old
    interval: tuple[float, float]  # of that, paired, at 95%
    verdict: Literal["better", "worse", "unclear"]
    changes: tuple[ChangedAnswer, ...]


class JobRollback(Data):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(default=None, ge=1, lt=2**31)  # None: the one before the latest


class SimilarJob(Data):
    """A job whose definition nearly matches another."""

    name: str | None
    digest: str
    cases: int
