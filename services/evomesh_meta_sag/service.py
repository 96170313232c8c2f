"""meta_sag's handlers."""

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.config.paths import SYSTEM_SEED
from evomesh.identities import MEMORY, SYSTEM
from evomesh.messages.admin import Erasure, Receipt
from evomesh.runtime.follower import BACKSTOP_SECONDS, follow, on_grades
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh_meta_sag.broker.cluster import BrokerCluster
from evomesh_meta_sag.broker.single import SingleBroker
from evomesh_meta_sag.detection.examiner import Examiner
from evomesh_meta_sag.detection.investigations import Investigator
from evomesh_meta_sag.detection.triggers import Triggers
from evomesh_meta_sag.detection.watcher import Watcher
from evomesh_meta_sag.loop.deploy import Deployer
from evomesh_meta_sag.loop.evaluate import Activity
from evomesh_meta_sag.loop.review import Reviewer
from evomesh_meta_sag.store import erase_quotes
from evomesh_meta_sag.topology.requests import GraphRequests


async def start(service: Service) -> None:
    settings, system = service.settings, Bus(SYSTEM)
    await system.connect(settings.address("nats"), service.secret(SYSTEM_SEED), settings.tls)
    service.closing.push_async_callback(system.close)
    dispatcher, activity = SessionDispatcher(service), Activity()
    await dispatcher.listen()
    is_cluster = settings.nats_nodes > 1
    broker = (
        await BrokerCluster(system, service).resume()
        if is_cluster
        else SingleBroker(system, settings)
    )
    deployer = Deployer(service, broker)
    examiner = Examiner(service, dispatcher)
    investigator = Investigator(service, deployer, examiner, Reviewer(service, deployer, activity))
    watcher = Watcher(service, examiner)
    await watcher.resume()
    triggers = Triggers(service, activity, examiner, investigator, watcher)
    await triggers.baselines.resume()
    requests = GraphRequests(service, deployer, triggers)

    async def erase(_: Erasure) -> Receipt:
        async with deployer.lock:
            await erase_quotes(service.redis)
        return Receipt()

    await service.answer(subjects.ERASE, erase, service.name)
    await service.answer(subjects.RESTORE, requests.on_restore, service.name)
    service.ready = lambda: deployer.has_settled
    service.every(BACKSTOP_SECONDS, requests.admit_keys)  # the gateway may stop before it asks
    await service.answer(subjects.ADMIT_KEYS, requests.admit_keys)
    tick = min(BACKSTOP_SECONDS, max(0.25, settings.edge_idle_seconds / 4))
    changed = await service.bus.notices(subjects.ROSTER_CHANGED)
    service.every(tick, requests.on_tick, changed, while_busy=0.25)
    await service.answer(subjects.LEASE, requests.on_lease)
    await service.answer(subjects.VET, triggers.on_vetting)
    await service.answer(subjects.ORDER, requests.on_order)
    await service.bus.subscribe(subjects.DENIED, requests.on_denial)
    service.consume(subjects.OBSERVED, triggers.on_sessions)
    service.consume(subjects.INVESTIGATION, triggers.on_investigation, at_once=16)
    if not settings.dormant:
        await follow(service, on_grades(service, triggers.on_graded), behind=MEMORY)
        changed = await service.bus.notices(subjects.ROSTER_CHANGED)
        service.every(BACKSTOP_SECONDS, triggers.follow_statuses, changed, while_busy=1)
