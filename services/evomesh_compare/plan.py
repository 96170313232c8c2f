"""What is to be run: each arm, on each seed's order of the tasks. It is all checked first."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from random import Random

from evomesh.config.settings import Settings, load_settings
from evomesh.errors import UserError
from evomesh.grading.expectation import answer_key
from evomesh.identities import AGENTS
from evomesh.inputs.reading import Row
from evomesh_compare.arms import Arm
from evomesh_compare.frozen import LearnedPool, read_learned_pool
from evomesh_compare.lineup import line_up, usual_arms
from evomesh_compare.variables import in_force, models_in_use, variables_for


@dataclass(frozen=True)
class Design:
    """The comparison's options, as the user typed them."""

    arms: str | None = None
    also: str = ""
    seeds: str = "0"
    limit: int | None = None
    concurrency: int | None = None
    frozen: Path | None = None
    candidate: str | None = None


@dataclass(frozen=True)
class Run:
    arm: Arm
    seed: int
    rows: Sequence[Row]
    concurrency: int
    variables: Mapping[str, str]
    folder: Path


@dataclass(frozen=True)
class ComparisonPlan:
    title: str
    folder: Path
    models: Sequence[str]
    runs: Sequence[Run]
    learned: LearnedPool | None


def make_plan(
    title: str, rows: Sequence[Row], design: Design, settings: Settings, folder: Path
) -> ComparisonPlan:
    _check(title, rows, settings)
    tasks, models = [row.task for row in rows], models_in_use(settings)
    usual = usual_arms(tasks, frozen=bool(design.frozen), candidate=design.candidate)
    names = usual if design.arms is None else listed(design.arms)
    arms = line_up([*names, *listed(design.also)], tasks, models)
    learned = read_learned_pool(design.frozen) if design.frozen else None
    if learned is None and any(arm.frozen for arm in arms):
        raise UserError("Write the learned pool with `evomesh export F`, and pass --frozen F.")
    # Tasks in flight cannot learn from each other, so they are kept to a small share of all.
    share = len(rows[: design.limit]) // 20
    concurrency = design.concurrency or max(2, min(settings.capacity, share))
    runs = []
    for seed in _seeds(design.seeds):
        order = (Random(seed).sample(rows, len(rows)) if seed else rows)[: design.limit]
        for arm in arms:
            variables = variables_for(arm, seed, settings)
            start = learned.export if learned and arm.frozen else b""
            digest = _fingerprint(variables, order, concurrency, start)
            name = re.sub(r"[^\w+-]", "-", f"{arm.name[:100]}-{seed}-{digest}")
            runs.append(Run(arm, seed, order, concurrency, variables, folder / "runs" / name))
    return ComparisonPlan(title, folder, models, runs, learned)


def listed(names: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, names.split(",")))))


def _check(title: str, rows: Sequence[Row], settings: Settings) -> None:
    if settings.gateway_url or settings.nats_url or settings.redis_url:
        raise UserError(
            "compare starts pools of its own, so run it where gateway_url, nats_url and "
            "redis_url are not set."
        )
    for row in rows:
        if answer_key(row.task) is None:
            raise UserError(f"{title}, line {row.line}: it has no reference or tests to score by.")


def _seeds(text: str) -> list[int]:
    if not re.fullmatch(r" *\d{1,9} *(, *\d{1,9} *)*", text):
        raise UserError("--seeds takes whole numbers with commas, such as 0,1,2.")
    return list(dict.fromkeys(map(int, listed(text))))


def _fingerprint(
    variables: Mapping[str, str], rows: Sequence[Row], concurrency: int, start: bytes
) -> str:
    """Digests all that a run rests on. Earlier work is used again only if that is the same."""
    with in_force(variables):
        settings = load_settings()
    parts = [
        version("evomesh"),
        str(concurrency),
        settings.model_dump_json(exclude={"home", "port"}),
        *(e.base_url for e in (() if settings.embedded else settings.endpoints(AGENTS))),
        *(row.task.model_dump_json(exclude_defaults=True) for row in rows),
    ]
    return hashlib.sha256("\n".join(parts).encode() + start).hexdigest()[:10]
