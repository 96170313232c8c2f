"""The gateway's handlers."""

from evomesh.api.status import Event
from evomesh.bus import subjects
from evomesh.bus.results import hear_results
from evomesh.runtime.service import Service
from evomesh.task import Result
from evomesh_gateway.admin.forget import Forgetter
from evomesh_gateway.feed import ResultFeed
from evomesh_gateway.http import app
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.http.routes.admin import forget_routes, freeze_routes, snapshot_routes
from evomesh_gateway.http.routes.backup import backup_routes
from evomesh_gateway.http.routes.cases import case_routes
from evomesh_gateway.http.routes.drills import drill_routes
from evomesh_gateway.http.routes.jobs import job_routes
from evomesh_gateway.http.routes.learning import learning_routes
from evomesh_gateway.http.routes.monitoring import watching_routes
from evomesh_gateway.http.routes.pool import ALL_EVENTS, pool_routes
from evomesh_gateway.http.routes.review import review_routes
from evomesh_gateway.http.routes.tasks import feed_routes, task_routes
from evomesh_gateway.http.routes.telemetry import telemetry_routes
from evomesh_gateway.http.routes.tokens import token_routes
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.nats.feed import serve_feed
from evomesh_gateway.nats.ingress import BusIngress
from evomesh_gateway.nats.streams import declare_streams
from evomesh_gateway.openai.routes import openai_routes
from evomesh_gateway.queries.metrics import pool_metrics_if_readable
from evomesh_gateway.tasks import TaskService
from evomesh_gateway.webhooks import start_webhooks

RESUME_SECONDS = 30


async def start(service: Service) -> None:
    bus, settings = service.bus, service.settings
    listener = app.listen(settings.host, settings.port, shared=service.name in settings.replicas)
    service.closing.enter_context(listener)
    await declare_streams(bus.jetstream, settings)
    service.health_endpoint.more_metrics = lambda: pool_metrics_if_readable(service)
    memory, forgetter = MemoryClient(bus), Forgetter(service)
    tasks, feed = TaskService(service, memory), ResultFeed(memory)
    ingress = BusIngress(bus, tasks)
    events: Broadcast[Event] = Broadcast()

    async def hear_result(result: Result, tenant: str) -> None:
        await tasks.hear_result(result, tenant)
        feed.wake(tenant)

    async def hear_event(event: Event, _: str) -> None:
        for topic in {ALL_EVENTS, event.tenant or ALL_EVENTS}:
            await events.send(event, topic)

    for queue in subjects.INTAKE:
        await bus.client.subscribe(queue.at(), cb=ingress.note_asker)
    for queue in (subjects.SUBMIT, subjects.TENANT_SUBMIT):
        service.consume_raw(queue, ingress.admit, ingress.refuse, at_once=32)
    for queue in (subjects.FEEDBACK, subjects.TENANT_FEEDBACK):
        service.consume_raw(queue, ingress.take_feedback, ingress.refuse_feedback)
    service.every(RESUME_SECONDS, forgetter.finish_pending, forgetter.has_work)
    await hear_results(bus, hear_result)
    await bus.subscribe(subjects.REVISED, feed.hear_revision)
    await serve_feed(service, feed)
    start_webhooks(service, feed)
    await bus.subscribe(subjects.EVENT, hear_event)
    routers = (
        task_routes(tasks),
        feed_routes(feed),
        review_routes(memory, tasks),
        token_routes(service),
        pool_routes(service, events),
        job_routes(service, memory),
        openai_routes(tasks, memory),
        telemetry_routes(service),
        learning_routes(service, memory),
        case_routes(service, memory),
        freeze_routes(service, memory),
        snapshot_routes(service, memory),
        backup_routes(service, memory),
        forget_routes(service, memory, forgetter),
        drill_routes(service, tasks, events),
        watching_routes(service, memory),
    )
    service.keep_running(app.serve(app.build_app(service, *routers), listener))
