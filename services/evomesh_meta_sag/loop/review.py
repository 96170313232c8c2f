"""One round of Meta-SAG: evaluate, generate, validate, deploy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from evomesh.api.graph import Change, Decision, Rejection, Trigger
from evomesh.llm.types import Call
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh.storage.token_budget import Budget
from evomesh_meta_sag.loop.deploy import Deployer
from evomesh_meta_sag.loop.evaluate import Activity, Finding, GraphReport, evaluate, still_valid
from evomesh_meta_sag.loop.generate import apply_rules, ask_model
from evomesh_meta_sag.loop.validate import omissions, validate
from evomesh_meta_sag.topology.graph import Graph, apply

if TYPE_CHECKING:
    from evomesh.llm.client import ModelClient


class Reviewer:
    def __init__(self, service: Service, deployer: Deployer, activity: Activity) -> None:
        self._service = service
        self._rules = service.settings.meta
        self._budget = Budget(service.redis, store.GRAPH, service.settings.limits)
        self._deployer = deployer
        self._activity = activity

    async def review(self, trigger: Trigger, findings: Mapping[str, Finding]) -> None:
        """Runs the loop once. A hard fault, and probation's course, wait for no model."""
        graph, report = await self._evaluate(findings)
        if not (apply_rules(graph, report) or trigger == "periodic"):  # nothing could be mended
            if trigger == "backlog":
                self._activity.note_load_shared()
            return
        rejections: list[Rejection] = []
        by_rules_alone = trigger in ("fault", "probation") or self._rules.generate == "rules"
        for _ in range(0 if by_rules_alone else self._rules.tries):
            proposal = await self._propose(report, rejections)
            if isinstance(proposal, str):
                rejections.append(Rejection(changes=(), errors=(proposal,)))
                break
            if await self._try(trigger, "model", proposal, report, rejections):
                return
            _, report = await self._evaluate(findings)  # another review may have mended some
        graph, report = await self._evaluate(findings)
        await self._try(trigger, "rules", apply_rules(graph, report), report, rejections)

    async def _evaluate(self, findings: Mapping[str, Finding]) -> tuple[Graph, GraphReport]:
        graph = await self._deployer.graph()
        if not self._rules.evaluate:
            return graph, GraphReport(redundant_edges=tuple(sorted(graph.edges)))
        profiles = tables.profiles_of(
            graph.statuses, await tables.read_records(self._service.redis)
        )
        return graph, evaluate(graph, self._activity, profiles, findings, self._rules)

    async def _propose(
        self, report: GraphReport, rejections: Sequence[Rejection]
    ) -> tuple[Change, ...] | str:
        if not await self._budget.allows():
            return "Today's tokens are spent, so the model was not asked."
        calls: list[Call] = []
        proposal = await ask_model(
            self._model, report, rejections, self._rules.model_seconds, calls
        )
        tokens = [call.tokens for call in calls]
        await self._budget.charge(self._model.endpoint.billed(tokens))
        return proposal

    async def _try(
        self,
        trigger: Trigger,
        proposer: Literal["model", "rules"],
        changes: tuple[Change, ...],
        report: GraphReport,
        rejections: list[Rejection],
    ) -> bool:
        """Validates the changes against the graph as it is now, and deploys them if they pass."""
        async with self._deployer.lock:
            graph = await self._deployer.graph()
            report = report.replace(findings=still_valid(report.findings, graph))
            errors = []
            if self._rules.validate_changes:
                errors = validate(graph, changes, report)
                errors += omissions(changes, report) if proposer == "model" else []
            if errors:
                rejections.append(Rejection(changes=changes, errors=tuple(errors[:10])))
                if proposer == "model":
                    return False
                changes = ()  # nothing is deployed, but the history says why
            if changes or rejections:
                await self._deploy(
                    graph,
                    report,
                    Decision(
                        trigger=trigger,
                        proposer=proposer,
                        changes=changes,
                        rejections=tuple(rejections),
                    ),
                )
        return True

    async def _deploy(self, graph: Graph, report: GraphReport, decision: Decision) -> None:
        evidence = {agent: finding.evidence for agent, finding in report.findings.items()}
        for agent in report.bottlenecks:
            evidence.setdefault(
                agent, f"{report.agents[agent].waited_for} recent tasks waited for it."
            )
        isolations = {a: found.isolation for a, found in report.findings.items() if found.isolation}
        after = apply(graph, decision.changes, isolations)
        await self._deployer.deploy(graph, after, decision.replace(evidence=evidence))
        if report.bottlenecks:
            self._activity.note_load_shared()
        for change in decision.changes:
            reason = evidence.get(change.agent)
            await self._service.bus.emit(
                change.op, agent=change.agent, to=change.to, evidence=reason
            )

    @cached_property
    def _model(self) -> "ModelClient":
        from evomesh.llm.client import ModelClient  # slow to import, and seldom needed

        settings = self._service.settings
        named = (one for one in settings.models if one.name == self._rules.model)
        client = ModelClient(next(named, settings.first_model(self._service.name)))
        self._service.closing.push_async_callback(client.close)
        return client
