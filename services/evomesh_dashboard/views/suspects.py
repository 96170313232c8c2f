"""The loaded labels that look wrong, each of which a person keeps or changes."""

from evomesh.api.cases import CaseFilter, CaseView
from evomesh_dashboard.controls import Picker, Press, layout, on_press
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live
from evomesh_dashboard.rendering import render

SHOWN = 10


class SuspectsView:
    def __init__(self, gateway: Gateway, niche: Picker) -> None:
        self._api, self._niche = gateway.api, niche
        self._shown: dict[str, CaseView] = {}
        with layout("suspects") as box:
            self._refresh = live(30, self._describe)
        niche.on_value_change(self._refresh)
        on_press(box, self._press)

    async def _describe(self) -> str:
        page = await self._api.cases(CaseFilter(suspect=True, niche=self._niche.value, limit=SHOWN))
        self._shown = {case.uid: case for case in page.cases}
        self._niche.offer(case.niche for case in page.cases)
        return render("tasks/suspects", page=page)

    async def _press(self, press: Press) -> str | None:
        if case := self._shown.get(press.about):
            label = {"keep": case.label, "change": case.likelier}.get(press.act)
            if press.act == "other":
                label = list(case.task.choices)[press.number]
            await self._api.relabel(case.uid, label)
            self._shown.pop(case.uid, None)
        self._refresh()
        return f"The case {case.id} has the label {label}." if case else None
