"""Which method a new agent makes its own."""

from random import Random

from evomesh.config.endpoint import OUTSIDE
from evomesh.config.settings import Settings
from evomesh.methods.registry import all_methods
from evomesh.records import Agent

VARIED_SHARE = 1 / 3  # of forks. The rest keep their parent's method, which has just paid.


def with_method(agent: Agent, settings: Settings) -> Agent:
    """Deals the methods out in turn to founders and newcomers, and varies a fork's."""
    entry = next((one for one in settings.models if one.name == agent.model), None)
    if entry and entry.is_outside:
        return agent.replace(method=OUTSIDE)
    if not settings.rules.agents_differ:
        return agent
    names = (entry and entry.methods) or tuple(all_methods())
    if agent.method not in names:
        return agent.replace(method=names[int(agent.id[1:]) % len(names)])
    dice, others = Random(f"{settings.seed} {agent.id}"), [n for n in names if n != agent.method]
    is_varied = others and dice.random() < VARIED_SHARE
    return agent.replace(method=dice.choice(others)) if is_varied else agent
