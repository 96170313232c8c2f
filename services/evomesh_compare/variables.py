"""An arm's settings as EVOMESH_* variables, which win over the user's file in every service."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping

from evomesh.config.settings import EMBEDDED, Settings
from evomesh.identities import AGENTS
from evomesh_compare.arms import Arm

SCRATCH = {
    "preset": "default",
    "learning": True,
    "frozen": False,
    "host": "127.0.0.1",
    "read_only": True,
}


def variables_for(arm: Arm, seed: int, settings: Settings) -> dict[str, str]:
    own = settings.model_dump(include={"thrift"}, exclude_defaults=True)  # it may be a job's
    changes = {**SCRATCH, **own, **arm.settings, **_roster(arm, settings), "seed": seed}
    return {
        f"EVOMESH_{name.replace('.', '__').upper()}": (
            value if isinstance(value, str) else json.dumps(value)
        )
        for name, value in changes.items()
    }


def models_in_use(settings: Settings) -> list[str]:
    settings.require_replays()
    return [name for name, n in settings.founders().items() if n and name not in settings.acting]


@contextlib.contextmanager
def in_force(variables: Mapping[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(earlier)


def _roster(arm: Arm, settings: Settings) -> dict[str, object]:
    if not (arm.alone or arm.model):
        return {}
    size = 1 if arm.alone else sum(settings.founders().values())
    chosen = arm.model or models_in_use(settings)[0]
    if settings.embedded:
        return {"agents": size} | ({} if chosen == EMBEDDED else {"model": chosen})
    # The other entries stay, with no agents, so that the judge is the same in every arm.
    entries = list(settings.endpoints(AGENTS))
    if chosen not in settings.founders():
        entries.append(settings.first_model(AGENTS).replace(name=chosen, model=chosen))
        entries = [entry.replace(price=None) for entry in entries]  # this one's is not known
    entries = [entry.replace(agents=size if entry.name == chosen else 0) for entry in entries]
    if arm.samples > 1:  # with a seed, all its samples would be one
        entries = [entry.replace(seed=None) for entry in entries]
    return {"models": [entry.model_dump(mode="json") for entry in entries]}
