"""Makes one agent faulty for a while, and tells what the pool does about it."""

import asyncio
import time
from typing import Annotated, Literal, get_args

from typer import Argument, Option

from evomesh.api.agents import FaultKind
from evomesh.api.graph import Change, Decision
from evomesh.batch.runner import wait_for_learning
from evomesh.client import Client
from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh_cli.options import AsJson
from evomesh_cli.output.terminal import aside, out, print_json, say
from evomesh_launcher.attach import reach_pool
from evomesh_launcher.interrupts import run_until_stopped

MOST_TASKS = 12
RETRY_SECONDS = 600


def drill(
    agent: Annotated[str | None, Argument(help="By default, the least used one.")] = None,
    fault: Annotated[str, Option(help="errors, hangs, malformed or wrong.")] = "errors",
    as_json: AsJson = False,
) -> None:
    kinds: dict[str, FaultKind] = {kind: kind for kind in get_args(FaultKind)}
    if fault not in kinds:
        raise UserError(f"--fault must be one of {', '.join(kinds)}.")

    async def hold() -> dict[str, object]:
        async with reach_pool(load_settings()) as client:
            return await Drill(client, await _choose(client, agent), as_json).run(kinds[fault])

    story = run_until_stopped(hold())
    if as_json:
        print_json(story)


async def _choose(client: Client, named: str | None) -> str:
    """Chooses the agent: by default the least used, whom the pool will miss least."""
    active = [agent for agent in await client.agents() if agent.state == "active"]
    if len(active) < 2:
        raise UserError("A drill needs two active agents: one to fail, and one to compare it with.")
    if named is not None and named not in {agent.id for agent in active}:
        raise UserError(f"{named!r} is not an active agent.")
    return named or min(active, key=lambda agent: sum(agent.tasks.values())).id


class Drill:
    def __init__(self, client: Client, agent: str, as_json: bool) -> None:
        self._client = client
        self._agent = agent
        self._console = aside if as_json else out
        self._began = time.monotonic()
        self._earlier = 0.0  # the time of the last decision about this agent before the drill

    async def run(self, fault: FaultKind) -> dict[str, object]:
        client, agent = self._client, self._agent
        self._earlier = max((decision.time for decision in await client.history(agent)), default=0)
        await client.set_drill_fault(agent, fault)
        try:
            self._tell(f"{agent} now has the fault '{fault}', in the drill's tasks only.")
            teammate = await self._work_until_cut()
            cut = await self._decision("isolate")
            self._tell(f"Evidence: {cut.evidence[agent]}")
            self._tell(
                f"meta_sag isolates {agent}; the broker enforces it after {cut.enforced_ms:.0f} ms."
            )
            refused = await client.probe(agent, teammate)
            verdict = "refuses it" if refused else "DOES NOT refuse it"
            self._tell(f"{agent} publishes on mesh.{agent}.{teammate}, and the broker {verdict}.")
        finally:
            await client.set_drill_fault(agent, None)
        self._tell(
            f"The fault is lifted. {agent} goes on probation, where no result of it is used."
        )
        while await self._state() != "active":
            await self._pause()
        restored = await self._decision("restore")
        self._tell(
            f"{restored.evidence[agent]} {agent} is restored, and nothing learned has changed."
        )
        if not refused:
            raise UserError("The drill failed: the broker did not refuse the isolated agent.")
        return {
            "agent": agent,
            "fault": fault,
            "cut": cut,
            "refused": refused,
            "restored": restored,
        }

    async def _work_until_cut(self) -> str:
        """Sends tasks until the agent is isolated. Gives the teammate that it last had."""
        teammate = ""
        for number in range(1, MOST_TASKS + 1):
            result = await self._client.drill_task(self._agent)
            if self._agent in result.team:
                teammate = result.team[0]
                self._tell(
                    f"Task {number}: {self._agent} fails; the team answers {result.answer!r}."
                )
            await wait_for_learning(self._client)  # an examination is part of it
            if await self._state() != "active":
                return teammate
        raise UserError(
            f"{self._agent} was not isolated in {MOST_TASKS} tasks: detection needs a teammate "
            "whose model works."
        )

    async def _state(self) -> str:
        return next(
            (a.state for a in await self._client.agents() if a.id == self._agent), "retired"
        )

    async def _decision(self, op: Literal["isolate", "restore"]) -> Decision:
        """Waits for the decision, which is stored a moment after the state."""
        while True:
            for decision in await self._client.history(self._agent):
                if (
                    decision.time > self._earlier
                    and Change(op=op, agent=self._agent) in decision.changes
                ):
                    return decision
            await self._pause()

    async def _pause(self) -> None:
        if time.monotonic() - self._began > RETRY_SECONDS:
            raise UserError(f"The drill is stuck; see `evomesh why {self._agent}`.")
        await asyncio.sleep(0.1)

    def _tell(self, news: str) -> None:
        say(f"{time.monotonic() - self._began:5.1f} s  {news}", console=self._console)
