"""Finds the learners, so that adding a file is all it takes to add one."""

import pkgutil
from functools import cache
from importlib import import_module

from evomesh_memory.advisor import learners
from evomesh_memory.advisor.cases.casebook import JobSpec
from evomesh_memory.advisor.learners.learner import Learner


@cache
def all_learners() -> tuple[Learner, ...]:
    found = pkgutil.iter_modules(learners.__path__, f"{learners.__name__}.")
    modules = [import_module(module.name) for module in found]
    return tuple(module.LEARNER for module in modules if hasattr(module, "LEARNER"))


def learners_for(job: JobSpec) -> tuple[Learner, ...]:
    """Gives the learners that apply to a job, not yet fitted."""
    return tuple(one for one in all_learners() if job.learners and one.applies(job))
