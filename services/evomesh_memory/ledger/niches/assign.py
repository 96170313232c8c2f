"""A task that names no niche gets the nearest one, or opens a new one."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.method import NicheSettings
from evomesh.embeddings.vectors import comparable, cosine, pack, unpack
from evomesh.records import NicheCentre, Vector
from evomesh.text import sha256_hex

SETTLED_TASKS = 50  # after which a centre stops moving, so that its tasks stay together
SHAPES = 8


def shape_of(form: AnswerForm) -> str | None:
    if form.option_texts or not (form.choices or form.json_schema):
        return None  # lettered options say nothing of what a task is about
    shape = form.replace(choices=tuple(sorted(form.choices)), descriptions=()).model_dump_json()
    return sha256_hex(shape)[:12]


def assign_niche(
    vector: Vector, shape: str | None, niches: Mapping[str, NicheCentre], rules: NicheSettings
) -> str:
    """Picks a task's niche. Those with the same choices or schema share one, whatever they ask."""
    closeness = {name: cosine(vector, niche.centre) for name, niche in niches.items()}
    same_job = [name for name, niche in niches.items() if shape in niche.shapes]
    nearest = max(same_job or closeness, key=closeness.__getitem__, default=None)
    full = sum(not niche.named for niche in niches.values()) >= rules.most
    if nearest is not None and (same_job or full or closeness[nearest] >= rules.join_cosine):
        return nearest
    return next(name for number in count(1) if (name := f"niche-{number}") not in niches)


def with_shape(niche: NicheCentre, shape: str | None) -> NicheCentre:
    if shape is None or shape in niche.shapes:
        return niche
    return niche.replace(shapes=(*niche.shapes, shape)[-SHAPES:])


def absorb(
    niche: NicheCentre | None, vector: Vector, shape: str | None, *, named: bool
) -> NicheCentre:
    """Moves the centre toward one more task. One that another embedder made starts again."""
    niche = niche or NicheCentre(centre=vector, weight=0, tasks=0, named=named)
    if not comparable(niche.centre, vector):
        niche = niche.replace(centre=vector, weight=0, tasks=0)
    niche = with_shape(niche, shape)
    if niche.tasks >= SETTLED_TASKS:
        return niche
    total = unpack(niche.centre) * niche.weight + unpack(vector)
    centre, weight = pack(vector.model, total), float(np.linalg.norm(total))
    return niche.replace(centre=centre, weight=weight, tasks=niche.tasks + 1)
