"""The numbers of the method. Each class is a section of the settings."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from evomesh.data import Data

Share = Annotated[float, Field(ge=0, le=1)]
StepSize = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]


class Section(Data):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TeamSettings(Section):
    lambda_competence: float = 0.5
    lambda_synergy: float = 0.2
    lambda_overlap: float = 0.3
    lambda_unexplored: float = 0.7
    lambda_diversity: float = 0.3
    prior: Share = 0.5
    alpha: StepSize = 0.3
    alpha_floor: StepSize = 0.02
    drift_slack: float = Field(default=0.25, ge=0)
    drift_limit: float = Field(default=3, gt=0)
    beta: StepSize = 0.3
    kin_tasks: Count = 100
    synergy_after: Count = 5
    role_margin: float = Field(default=0.05, ge=0)
    at_random: bool = False


class PathSettings(Section):
    team_share: Share = 0.01
    recall_only: bool = False


class ReviewSettings(Section):
    below: Share = 0.9  # an answer with less confidence is flagged for review
    audit_share: Share = 0.05


class NicheSettings(Section):
    join_cosine: Share = 0.2
    most: Positive = 16


class MemorySettings(Section):
    k: Count = 3
    capacity: Positive = 300
    prompt_characters: Count = 4000
    related_cosine: Share = 0.35
    duplicate_cosine: Share = 0.85
    harm_shortfall: float = Field(default=3, gt=0)
    checks: bool = True
    classifier: Literal["default", "nearest", "logistic"] = "default"  # for paths.recall_only
    retrieval: Literal["covering", "nearest", "random"] = "covering"


class LeadLearnSettings(Section):
    k: Count = 2
    bank_size: Positive = 1000
    token_share: Share = 0.05


class CoDreamSettings(Section):
    enabled: bool = True
    to_everyone: bool = False
    reward_below: Share = 0.6
    model: str | None = None  # the name of a [[models]] entry; else the failing agent's
    cluster: int = Field(default=3, ge=1, le=10)
    principles: Positive = 2
    queue: Positive | None = None  # None: as `Settings.dream_queue` says
    token_share: Share = 0.2


class LifecycleSettings(Section):
    every: Count = 10  # 0 keeps the roster as it is
    floor: Positive = 15
    ceiling: Positive = 40
    per_round: Positive = 1
    window: Positive = 10
    least_tasks: Positive = 5
    strong_reward: Share = 0.6
    fork_top: Share = 0.1
    merge_cosine: float = 0.95
    merge_tasks: Count = 10
    merge_overlap: Share = 0.5
    prune_ratio: Share = 0.8
    prune_rounds: Positive = 10
    genesis_affinity: Share = 0.4


class MetaSettings(Section):
    evaluate: bool = True
    generate: Literal["model", "rules"] = "model"
    validate_changes: bool = Field(default=True, alias="validate")
    model: str | None = None  # the name of a [[models]] entry; else the first
    model_seconds: float = Field(default=30, gt=0)
    tries: Positive = 3
    every: Count = 200
    suspect_at: float = Field(default=3.5, gt=0)
    condemn_at: float = Field(default=8, gt=0)
    watch_share: Share = 0.04
    hang_seconds: float = Field(default=10, gt=0)
    hang_factor: float = Field(default=10, ge=1)
    probation_seconds: float = Field(default=60, gt=0)
    strikes: int = Field(default=12, gt=0, le=100)
    bottleneck_waits: Positive = 5
    most_delegates: Count = 4
