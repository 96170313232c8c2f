"""What is recorded at each step of a task's way."""

import contextlib
import time
from contextlib import AbstractContextManager

from evomesh.data import Data
from evomesh.messages.agent import Work
from evomesh.messages.work import TaskSpec
from evomesh.task import Result
from evomesh.telemetry import metrics, spans
from evomesh.telemetry.task_context import current_task, task_of


def taking_up(subject: str, message: Data) -> AbstractContextManager[None]:
    current_task.set(task := task_of(message))
    if task is None:
        return contextlib.nullcontext()
    attributes: spans.Attributes = {
        "messaging.system": "nats",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": subject,
    }
    return spans.span(f"process {subject}", "CONSUMER", attributes, task)


def taking_part(agent: str, work: Work) -> AbstractContextManager[None]:
    current_task.set(task := task_of(work))
    attributes: spans.Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.id": agent,
        "gen_ai.agent.name": agent,
        "evomesh.work": work.kind,
    }
    return spans.span(f"invoke_agent {agent}", "INTERNAL", attributes, task)


def record_result(spec: TaskSpec, result: Result) -> None:
    metrics.TASK_SECONDS.labels(result.status).observe(time.time() - spec.submitted)
    if result.reward is not None:
        metrics.TASK_REWARD.labels(result.path or "team").observe(result.reward)
    attributes: spans.Attributes = {
        "evomesh.task.id": result.id,
        "evomesh.task.status": result.status,
        "evomesh.task.path": result.path,
        "evomesh.task.structure": result.structure,
        "evomesh.task.team": result.team,
        "evomesh.task.reward": result.reward,
        "evomesh.task.tokens": result.tokens.total,
        "error.type": result.failure,
    }
    spans.end_root(spec.key, spec.submitted, attributes)
