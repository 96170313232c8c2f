"""Memory's own answer to a task with choices, and whether it will do without a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from statistics import fmean

from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import cosine
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh_memory.retrieval.index import CaseIndex, NicheIndex

LOOKED_BACK = 400


@dataclass(frozen=True)
class Recalled:
    answer: str | None = None
    sure: bool = False


def can_recall(spec: TaskSpec, settings: Settings) -> bool:
    is_plain = not (spec.earlier_turns or spec.has_context or spec.form.tools or spec.drill)
    is_plain &= not settings.tool_servers(spec.tenant, spec.niche)  # their data may have changed
    return settings.recall and not settings.paper and is_plain and spec.form.kind == "choice"


def consult(
    index: CaseIndex, spec: TaskSpec, names: Mapping[str, Vector], settings: Settings
) -> Recalled:
    if spec.vector is None or not can_recall(spec, settings):
        return Recalled()
    niche, rules = index.of_niche(spec.tenant, spec.niche, spec.vector), settings.paths
    answer = None
    for case, closeness in niche.nearest(spec.vector, 12, spec.job):
        if case.label in spec.form.choices and closeness >= rules.recall_cosine:
            by_name = {name: cosine(spec.vector, vector) for name, vector in names.items()}
            name = max(by_name, key=by_name.__getitem__, default=None)
            answer = (
                name if name and closeness < min(by_name[name], rules.close_cosine) else case.label
            )
            break
    if rules.recall_only:
        return Recalled(answer or spec.form.choices[0], sure=True)
    is_free = not (spec.structure or settings.structure)
    return Recalled(answer, sure=answer is not None and is_free and _will_do(niche, spec, settings))


def _will_do(niche: NicheIndex, spec: TaskSpec, settings: Settings) -> bool:
    """Both ways keep being sampled. Given references, recall is scored without being used."""
    rules, throw = settings.paths, Random(f"{settings.seed} {spec.prompt}").random()
    counted = [case for case in niche.latest(LOOKED_BACK) if case.counts and case.job == spec.job]
    asked = [case.reward for case in counted if case.structure != "recall"][: rules.recall_window]
    scored = (c.reward if c.structure == "recall" else c.recall_reward for c in counted)
    recalled = [reward for reward in scored if reward is not None][: rules.recall_window]
    if min(len(asked), len(recalled)) < rules.recall_samples:
        return (
            not spec.has_key and len(asked) >= rules.recall_samples and throw < rules.sample_share
        )
    if (lead := fmean(recalled) - fmean(asked)) < 0 or not any(recalled):
        return not spec.has_key and throw < rules.sample_share
    return throw >= (
        min(rules.sample_share, rules.sample_loss / lead) if lead else rules.sample_share
    )
