"""The review queue: one answer at a time, each judged with a key."""

from typing import NamedTuple

from evomesh.api.review import MOST_SKIPPED, QueueFilter, TaskDetails
from evomesh.errors import NotFound
from evomesh.task import Feedback
from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import Press, card, layout, list_filter, on_press
from evomesh_dashboard.corrections import feedback_from, fields_of
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live
from evomesh_dashboard.rendering import render
from evomesh_dashboard.views.suspects import SuspectsView


class ReviewStep(NamedTuple):
    """An answer that has had its turn."""

    task: TaskDetails
    feedback: Feedback | None = None  # None: none was sent
    remark: str = "Skipped"


class ReviewView:
    def __init__(self, gateway: Gateway, address: Address) -> None:
        self._api, self._caller = gateway.api, gateway.caller
        self._queue: list[TaskDetails] = []
        self._steps: list[ReviewStep] = []
        self._waiting: dict[str, int] = {}
        with layout("stack review") as page, card("Review", "the most useful first") as corner:
            with corner:
                self._niche = list_filter(address, "niche", "Niche")
            self._refresh = live(5, self._describe)
        self._niche.on_value_change(self._start_over)
        on_press(page, self._press)
        SuspectsView(gateway, self._niche)

    async def _describe(self) -> str:
        """The markup changes only with the answer on show, so what is being typed stays."""
        chosen = self._niche.value
        if not self._queue:
            skipped = [step.task.uid for step in self._steps if step.feedback is None]
            wanted = QueueFilter(niche=chosen, skip=tuple(skipped[-MOST_SKIPPED:]))
            queue = await self._api.review_queue(wanted)
            if not self._queue and chosen == self._niche.value:  # both may have changed meanwhile
                self._queue = list(queue.tasks)
            self._waiting = dict(queue.waiting)
            self._niche.offer(sorted(queue.waiting))
        task = next(iter(self._queue), None)
        return render(
            "tasks/review",
            task=task,
            fields=task and fields_of(task),
            waiting=sum(count for niche, count in self._waiting.items() if chosen in (None, niche)),
            reviewed=sum(step.feedback is not None for step in self._steps),
            last=self._steps[-1] if self._steps else None,
        )

    def _start_over(self) -> None:
        self._queue.clear()
        self._refresh()

    async def _press(self, press: Press) -> None:
        if press.act == "undo":
            await self._undo()
        elif self._queue and press.about == (task := self._queue[0]).uid:  # or it was never seen
            self._steps.append(
                ReviewStep(task) if press.act == "skip" else await self._judge(task, press)
            )
            self._queue = [one for one in self._queue if one.uid != task.uid]
        self._refresh()

    async def _judge(self, task: TaskDetails, press: Press) -> ReviewStep:
        feedback = feedback_from(press, task)
        try:
            if other := (await self._api.details(task.uid)).latest_feedback:
                return ReviewStep(
                    task, remark=f"Not stored, since {other.given_by or 'another'} came first"
                )
            await self._api.feedback(task.id, feedback)
        except NotFound:
            return ReviewStep(task, remark="Not stored, since the task is no longer kept")
        self._count(task, -1)
        return ReviewStep(task, feedback)

    async def _undo(self) -> None:
        if not self._steps:
            return
        task, sent, _ = self._steps[-1]
        if sent:
            given = (await self._api.details(task.uid)).feedback
            own = (g for g in given if g.given_by == self._caller.name and g.state != "undone")
            if piece := next(own, None):
                await self._api.undo_feedback(task.uid, piece.number)
            self._count(task, +1)
        self._steps.pop()
        self._queue = [task, *(one for one in self._queue if one.uid != task.uid)]

    def _count(self, task: TaskDetails, change: int) -> None:
        niche = task.result.niche or ""
        self._waiting[niche] = self._waiting.get(niche, 0) + change
