"""The ways in which a task may be worked. A way is a model and a method, and has a tag."""

import asyncio
import contextlib

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import UNANSWERED
from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.kinds.registry import kind_of
from evomesh.messages.briefing import Briefing
from evomesh.messages.plan import way_tag
from evomesh.messages.programs import Program
from evomesh.messages.work import TaskSpec
from evomesh.methods.registry import all_methods, methods_for
from evomesh.records import Agent
from evomesh_teams.policy.job_policy import model_tags

Ways = dict[str, dict[str, str]]  # tags by a model's name and a method's, its first choice first


def own_way(agent: Agent, ways: Ways) -> str:
    """Gives the agent's own method where the task allows it."""
    return way_in_seat(agent, ways.get(agent.model, {}).get(agent.method or ""), ways)


def way_in_seat(agent: Agent, seat: str | None, ways: Ways) -> str:
    """Gives the seat's way if the agent's model has it, and else that model's first."""
    own = ways.get(agent.model, {}).values()
    return seat if seat and seat in own else next(iter(own), "gone")


def tuned_first(ways: Ways, briefing: Briefing | None) -> Ways:
    """Starts each model from the method that tuning chose for it, where that is allowed."""
    tuned = briefing.methods if briefing else {}
    return {
        model: {name: own[name] for name in own if name == tuned.get(model)} | own
        for model, own in ways.items()
    }


class WayFinder:
    def __init__(self, settings: Settings, bus: Bus) -> None:
        self._settings, self._bus = settings, bus
        self._tags = model_tags(settings)
        self._listed = {endpoint.name: endpoint.methods for endpoint in settings.models}
        self._outside = {endpoint.name for endpoint in settings.models if endpoint.is_outside}
        self._sandbox: bool | None = None
        self._asking = asyncio.Lock()

    async def of(self, spec: TaskSpec) -> Ways:
        ways = self._ways(spec, sandbox=True)
        methods = (all_methods()[name] for own in ways.values() for name in own)
        if any(method.needs_sandbox for method in methods) and not await self._has_sandbox():
            return self._ways(spec, sandbox=False)
        return ways

    def _ways(self, spec: TaskSpec, *, sandbox: bool) -> Ways:
        settings, kind = self._settings, kind_of(spec.form)
        has_tools = settings.tool_servers(spec.tenant, spec.niche)
        is_plain = not settings.rules.agents_differ or spec.drill or has_tools

        def of_model(name: str) -> list[str]:
            listed = self._listed.get(name)
            # A limit on the reply was set with the usual one in mind.
            if is_plain or name in self._outside or (spec.max_tokens and not listed):
                return [kind.method]
            return methods_for(kind, listed, sandbox=sandbox)

        return {
            name: {one: way_tag(tag, None if one == kind.method else one) for one in of_model(name)}
            for name, tag in self._tags.items()
        }

    async def _has_sandbox(self) -> bool:
        """Asks the grader once. While that is away, there is none."""
        async with self._asking:
            if self._sandbox is None:
                with contextlib.suppress(*UNANSWERED):
                    try:
                        probe = Program(tenant="", code="")
                        await self._bus.ask(subjects.RUN_PROGRAM, probe, seconds=30)
                        self._sandbox = True
                    except UserError:
                        self._sandbox = False
        return bool(self._sandbox)
