"""The agents service's handlers."""

from functools import partial

from evomesh.bus import subjects
from evomesh.runtime.service import Service
from evomesh_agents.host import Host
from evomesh_agents.memory.heritage import hand_down
from evomesh_agents.memory.reuse import is_covered
from evomesh_agents.memory.store import MemoryStore
from evomesh_agents.memory.teaching import Teacher
from evomesh_agents.memory.withdrawal import withdraw_lessons


async def start(service: Service) -> None:
    memory = MemoryStore(service)
    teacher = Teacher(service, memory)
    service.erasing = lambda _: memory.turn
    await service.answer(subjects.ADD_LESSON, teacher.add)
    await service.answer(subjects.DELETE_LESSON, teacher.delete)
    if service.settings.dormant:
        return
    host = Host(service, memory)
    service.closing.push_async_callback(host.close)
    service.ready = lambda: host.ready
    service.spawn(host.open())
    service.consume(subjects.TEACH, teacher.on_teaching)
    await service.answer(subjects.COVERED, partial(is_covered, memory))
    service.consume(subjects.RETRACT, partial(withdraw_lessons, memory))
    await service.answer(subjects.INHERIT, partial(hand_down, memory, host.models), service.name)
