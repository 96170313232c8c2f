"""The arms. Each is a pool with other settings, so prompts and grading are the same in all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from evomesh.errors import UserError


@dataclass(frozen=True)
class Arm:
    name: str
    summary: str
    settings: Mapping[str, object] = field(default_factory=dict)
    calls: float = 4  # a guess at its tokens, in plain calls a task
    alone: bool = False  # one agent, and no pool
    fixed: bool = False  # several agents, who learn nothing
    samples: int = 1
    model: str | None = None  # for all its agents

    @property
    def simple(self) -> bool:
        """Tells whether it is one of the ways that a pool has to beat."""
        return self.alone or self.fixed

    @property
    def needs_choices(self) -> bool:
        return "paths.recall_only" in self.settings

    @property
    def frozen(self) -> bool:
        return "frozen" in self.settings


UNSTEERED = {"meta.evaluate": False, "meta.every": 0, "meta.generate": "rules"}
# A vote of one is one plain call.
ALONE = UNSTEERED | {
    "structure": "voting",
    "lifecycle.every": 0,
    "codream.enabled": False,
    "memory.checks": False,
    "memory.retrieval": "nearest",
}
FORGETFUL = ALONE | {"learning": False}
RANDOM = ALONE | {"memory.retrieval": "random"}
NEAREST = ALONE | {
    "paths.recall_only": True,
    "memory.classifier": "nearest",
    "memory.capacity": 10**9,
}
LOGISTIC = NEAREST | {"memory.classifier": "logistic"}
CASCADE = FORGETFUL | {"structure": "cascade"}
SHAPES = ("star", "tree", "ring", "full")

_ARMS = (
    Arm("one-agent", "one call a task, and no memory", FORGETFUL, 1, alone=True),
    Arm("self-consistency", "the commonest of five answers", FORGETFUL, 5, alone=True, samples=5),
    Arm("own-memory", "one agent, shown its nearest graded cases", ALONE, 2, alone=True),
    Arm("random-examples", "one agent, shown random graded cases", RANDOM, 2, alone=True),
    Arm("nearest-neighbour", "the nearest graded case's answer; no model", NEAREST, 0, alone=True),
    Arm(
        "logistic-regression", "a classifier on the same vectors; no model", LOGISTIC, 0, alone=True
    ),
    Arm(
        "fixed-cascade",
        "the two cheapest, and the dearest if they differ",
        CASCADE,
        2.4,
        fixed=True,
    ),
    Arm("default", "the pool, with your settings"),
    Arm("paper", "the paper preset", {"preset": "paper"}, 15),
    Arm("frozen", "a learned pool that learns no more", {"frozen": True}),
    Arm("shared-lessons", "every lesson goes to every agent", {"codream.to_everyone": True}),
    Arm("no-recall", "a model always answers", {"recall": False}),
    Arm("no-checks", "members are not held to learned checks", {"memory.checks": False}),
    Arm("no-learning", "teams vote, and only competence is kept", {"learning": False}),
    Arm("unsteered", "Meta-SAG only grants edges", UNSTEERED),
    Arm("random-teams", "members are drawn at random", {"teams.at_random": True}),
    Arm("voting-only", "three agents always vote", {"structure": "voting"}),
    Arm("no-codream", "no dreams, and no lessons for others", {"codream.enabled": False}),
    Arm("no-evaluation", "Meta-SAG does not evaluate", {"meta.evaluate": False}),
    Arm("fixed-rules", "rules propose in place of Meta-SAG's model", {"meta.generate": "rules"}),
    Arm("no-validation", "Meta-SAG deploys proposals unchecked", {"meta.validate": False}),
    *(Arm(shape, f"a static {shape} graph", {"topology": shape}) for shape in SHAPES),
)
ARMS = {arm.name: arm for arm in _ARMS}

USUAL = (
    *("one-agent", "self-consistency", "own-memory", "nearest-neighbour"),
    *("logistic-regression", "fixed-cascade", "shared-lessons", "paper", "default"),
)
GROUPS = {
    "graphs": SHAPES,
    "ablations": (
        *("paper", "paper+random-teams", "paper+voting-only", "paper+no-codream"),
        *("default", "no-evaluation", "fixed-rules", "no-validation"),
    ),
    "published": (
        *("one-agent", "self-consistency"),
        *("paper+unsteered", "paper+unsteered+shared-lessons"),
    ),
}


def arm_named(name: str) -> Arm:
    """Finds an arm. `a+b` has the settings of both, and `a:MODEL` puts its agents on that model."""
    kinds, _, model = name.partition(":")
    parts = kinds.split("+")
    if unknown := [part for part in parts if part not in ARMS]:
        raise UserError(f"{unknown[0][:50]!r} is not one of {', '.join([*ARMS, *GROUPS])}.")
    if len(parts) > 1 and any(ARMS[part].simple for part in parts):
        raise UserError(f"{name}: only the arms that are pools can be joined with +.")
    return replace(reduce(_joined, map(ARMS.__getitem__, parts)), name=name, model=model or None)


def _joined(one: Arm, other: Arm) -> Arm:
    return replace(
        one,
        summary=f"{one.summary}; {other.summary}",
        settings={**one.settings, **other.settings},
        calls=max(one.calls, other.calls),
    )
