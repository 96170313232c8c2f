"""The gateway's handlers."""

from evomesh.api.status import Event
from evomesh.bus import subjects
from evomesh.messages.work import Finished
from evomesh.runtime.service import Service
from evomesh_gateway.admin.forget import Forgetter
from evomesh_gateway.admin.restore import Mover
from evomesh_gateway.admin.snapshots import Snapshots
from evomesh_gateway.http import app
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.http.routes.admin import forget_routes, freeze_routes, snapshot_routes
from evomesh_gateway.http.routes.drills import drill_routes
from evomesh_gateway.http.routes.learning import learning_routes
from evomesh_gateway.http.routes.monitoring import watching_routes
from evomesh_gateway.http.routes.pool import pool_routes
from evomesh_gateway.http.routes.tasks import task_routes
from evomesh_gateway.http.routes.telemetry import telemetry_routes
from evomesh_gateway.nats.ingress import BusIngress
from evomesh_gateway.nats.streams import declare_streams
from evomesh_gateway.niches.assigner import Sorter
from evomesh_gateway.openai.routes import openai_routes
from evomesh_gateway.queries.accuracy import log_outcome
from evomesh_gateway.queries.metrics import pool_metrics_if_readable
from evomesh_gateway.tasks.service import TaskService


async def start(service: Service) -> None:
    bus, settings = service.bus, service.settings
    listener = app.listen(settings.host, settings.port, shared=service.name in settings.replicas)
    await declare_streams(bus.jetstream, settings)
    sorter = Sorter(service)
    if settings.learning and not settings.dormant:
        await sorter.embedder.embed(["Ready?"])  # loads it, or fails before any task can
    service.importing = lambda: sorter.turn
    service.endpoint.more_metrics = lambda: pool_metrics_if_readable(service)
    task_service = TaskService(service, sorter)
    ingress = BusIngress(bus, task_service)
    snapshots = Snapshots(service)
    mover = Mover(service, snapshots)
    forgetter = Forgetter(service, task_service, sorter, snapshots, mover)
    service.erasing = forgetter.erasing
    events: Broadcast[Event] = Broadcast()

    async def finish(finished: Finished) -> None:
        await task_service.finish(finished)
        await log_outcome(service.redis, finished)

    for queue in (subjects.SUBMIT, subjects.FEEDBACK):
        await bus.client.subscribe(queue.at(), cb=ingress.note_asker)
    service.consume_raw(subjects.SUBMIT, ingress.admit, ingress.refuse, at_once=16)
    service.consume_raw(subjects.FEEDBACK, ingress.take_feedback, ingress.refuse_feedback)
    service.consume(subjects.FINISHED, finish, at_once=32)
    service.every(2, task_service.forward_unsent)
    service.every(60, task_service.tasks.trim_indexes)
    service.every(1, forgetter.carry_on)
    if not settings.dormant:
        service.every(2, task_service.feedback.send_held)
        service.every(1, task_service.feedback.accept_silent)
        service.every(2, mover.resume)
        if hours := settings.snapshots.every_hours:
            service.every(min(60, 3600 * hours), snapshots.take_when_due)
    await service.answer(subjects.EMBED, sorter.embed)
    await bus.subscribe(subjects.DONE, task_service.hear_result)
    await bus.subscribe(subjects.EVENT, lambda event, _: events.send(event))

    routers = (
        task_routes(service, task_service),
        pool_routes(service, events),
        openai_routes(task_service),
        telemetry_routes(service),
        learning_routes(service, snapshots, mover),
        freeze_routes(service, task_service.feedback),
        snapshot_routes(snapshots, mover),
        forget_routes(forgetter),
        drill_routes(service, task_service, events),
        watching_routes(service, task_service),
    )
    service.keep_running(app.serve(app.build_app(service, *routers), listener))
