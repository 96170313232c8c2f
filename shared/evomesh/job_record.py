"""What a job's graded tasks say about where tokens pay. It holds numbers only."""

from pydantic import Field

from evomesh.data import Data
from evomesh.stats.paired import Gain


class CallSize(Data):
    """The mean tokens of a model's latest calls."""

    calls: int = 0
    prompt: float = 0
    cached: float = 0
    cache_write: float = 0
    completion: float = 0


class JobRecord(Data):
    graded: int = 0
    by_feedback: int = 0  # of those, the ones that were not graded by a reference of their own
    reward: float = 0  # the mean over the latest tasks
    latest_alone: float = 0  # the reward of the latest anchor that answered by itself
    patterns: dict[str, float] = Field(default_factory=dict)  # how often the answers fell each way
    sizes: dict[str, CallSize] = Field(default_factory=dict)  # by a model's tag
    gains: dict[str, Gain] = Field(default_factory=dict)  # by aid or structure
