"""Keeps each job's policy until its evidence has grown, since a fit takes milliseconds."""

import math
from collections.abc import Hashable, Sequence

from cachetools import LRUCache

from evomesh.config.settings import Settings
from evomesh.job_record import JobRecord
from evomesh_teams.policy.evidence import joined
from evomesh_teams.policy.job_policy import Model, Policy, draw_policy
from evomesh_teams.policy.patterns import models_in, one_method_each
from evomesh_teams.policy.skill import Skill, fit, untried


class Policies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pools: LRUCache[Hashable, Skill] = LRUCache(64)
        self._jobs: LRUCache[Hashable, Policy] = LRUCache(1024)

    def of(
        self,
        history: Hashable,
        name: Hashable,
        job: JobRecord,
        jobs: Sequence[JobRecord],
        models: tuple[Model, ...],
        thrift: float | None = None,
    ) -> Policy:
        """Gives the policy of the job with this name. `jobs` holds all the tenant's records.

        `history` names the tenant's grades. It must differ once they have changed other than by
        growing, as in a rollback.
        """
        pool_key = (history, _stage(sum(one.graded for one in jobs)), models)
        job_key = (pool_key, name, _stage(job.graded), thrift)
        if job_key not in self._jobs:
            pool = joined(jobs)
            if len(models) > 1:
                job, pool = (r.replace(patterns=one_method_each(r.patterns)) for r in (job, pool))
            tags = tuple(sorted(models_in(pool.patterns) | {w for m in models for w in m.ways}))
            if (pool_key, tags) not in self._pools:
                self._pools[pool_key, tags] = fit(pool.patterns, untried(tags), weight=1)
            pooled = self._pools[pool_key, tags]
            settings = self._settings.model_copy(
                update={} if thrift is None else {"thrift": thrift}
            )
            self._jobs[job_key] = draw_policy(job, pool, pooled, models, settings)
        return self._jobs[job_key]


def _stage(graded: int) -> tuple[int, int]:
    """Gives a key that changes when the count has grown by a tenth, or by a hundred."""
    return int(math.log(1 + graded, 1.1)), graded // 100
