"""One task: what it asked, its result and its feedback, and all that its team said."""

from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import Press, card, confirm, layout, on_press
from evomesh_dashboard.corrections import feedback_from, fields_of
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Markup, live
from evomesh_dashboard.rendering import render
from evomesh_dashboard.turns import as_turns


class TaskView:
    def __init__(self, gateway: Gateway, address: Address) -> None:
        self._api, self._caller, self._name = gateway.api, gateway.caller, address.subject
        self._sent = 0  # counting them empties the form after each
        with layout("task") as page:
            with layout("stack asking"), card("Task", self._name):
                self._refresh = live(1, self._describe)
            with layout("stack judging-side") as side:
                with card("Result"):
                    self._result = Markup()
                with layout("stack") as self._feedback, card("Feedback"):
                    self._history, self._form = Markup(), Markup()
            with layout("stack talking") as talk, card("Conversation"):
                self._conversation = Markup()
        self._known = (side, talk)
        side.visible = talk.visible = False
        on_press(page, self._press)

    async def _describe(self) -> str:
        task = await self._api.details(self._name)
        trace = [] if task.expired else await self._api.trace(task.id)
        speakers = list(dict.fromkeys((*task.result.team, *(entry.agent for entry in trace))))
        shown = {"task": task, "result": task.result, "caller": self._caller}
        self._result.content = render("tasks/result", **shown)
        self._history.content = render("tasks/feedback", **shown)
        self._form.content = render("tasks/form", **shown, fields=fields_of(task), sent=self._sent)
        self._conversation.content = render(
            "tasks/conversation", **shown, turns=as_turns(trace), speakers=speakers
        )
        for part in self._known:
            part.visible = True
        self._feedback.visible = task.result.status == "done"
        return render("tasks/asked", task=task)

    async def _press(self, press: Press) -> str | None:
        receipt = None
        if press.act == "retry":
            await self._api.retry(self._name)
        elif press.act == "undo":
            await self._api.undo_feedback(self._name, press.number)
            receipt = "The feedback is undone."
        elif await self._give_feedback(press):
            receipt = "The feedback is stored."
        self._refresh()
        return receipt

    async def _give_feedback(self, press: Press) -> bool:
        task = await self._api.details(self._name)  # somebody else may have given some just now
        feedback = feedback_from(press, task)
        if earlier := task.latest_feedback:
            giver = f" from {earlier.given_by}" if earlier.given_by else ""
            said = (
                f", which gave the answer {earlier.references[0]:.200}"
                if earlier.references
                else ""
            )
            said += ", and its comment" if earlier.comment else ""
            if not await confirm(f"This replaces the feedback{giver}{said}.", "Replace it"):
                return False
        await self._api.feedback(task.id, feedback)
        self._sent += 1
        return True
