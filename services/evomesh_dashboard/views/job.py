"""One named job: its figures, a message or a file to put through it, and its definition."""

from pathlib import PurePath

from nicegui import ui

from evomesh.task import Result, Task
from evomesh_dashboard.address import Address
from evomesh_dashboard.charts.trend import accuracy_chart, spending_chart
from evomesh_dashboard.controls import Press, action, card, layout, on_press, text_area
from evomesh_dashboard.files.picker import FilePicker
from evomesh_dashboard.files.running import FileRun
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Chart, Markup, live
from evomesh_dashboard.rendering import render
from evomesh_dashboard.views.job_versions import VersionsView


class JobView:
    def __init__(self, gateway: Gateway, address: Address) -> None:
        self._gateway, self._api, self._name = gateway, gateway.api, address.subject
        self._tried: Result | None = None  # of the latest message
        self._refresh = live(15, self._describe)
        with layout("stack") as self._known:
            with layout("pair tops"):
                with card("Try a message"), layout("form"):
                    self._message = text_area("Message")
                    action("Answer it", self._try)
                    self._show_answer = live(1, self._describe_answer)
                with card("Run a file"), layout("form run") as box:
                    self._picker = FilePicker()
                    with layout("beside"):
                        action("Answer the rows", self._run)
                        action("Store as examples", self._learn, "outline")
                    self._show_run = live(1, self._describe_run)
            with layout("pair") as self._trends:
                with card("Accuracy", "in a fair sample"):
                    self._accuracy = Chart("accuracy")
                    self._ungraded = Markup(render("learning/ungraded"))
                with card("Cost", "without failed tasks and learning"):
                    self._spending = Chart("tokens")
            VersionsView(gateway, self._name, self._refresh)
        self._known.visible = False
        on_press(box, self._press)

    async def _describe(self) -> str:
        job, report = await self._api.job(self._name), await self._api.job_report(self._name)
        progress = await self._api.progress(self._name)
        self._known.visible, self._trends.visible = True, progress.all.tasks > 0
        self._ungraded.visible = not progress.all.sampled
        self._accuracy.show(accuracy_chart(progress, None))
        self._spending.show(spending_chart(progress, None))
        return render("jobs/report", job=job, report=report)

    async def _try(self) -> None:
        task = Task(prompt=self._message.value or "", job=self._name)
        self._tried = await self._api.submit(task, wait=1)
        self._show_answer()

    async def _describe_answer(self) -> str:
        if (tried := self._tried) and not tried.final:
            latest = await self._api.result(tried.id)
            if tried is self._tried:  # or another message has been sent since
                self._tried = latest
        return render("jobs/answer", result=self._tried) if self._tried else ""

    async def _run(self) -> None:
        job = await self._api.job(self._name)
        file, rows = self._picker.table.file, await self._picker.rows(job)
        if earlier := self._gateway.runs.get(self._name):
            earlier.stop()
        self._gateway.runs[self._name] = FileRun(self._api, file, rows)
        self._show_run()

    async def _learn(self) -> str:
        examples = await self._picker.examples(await self._api.job(self._name))
        return await self._picker.store(self._api, examples)

    async def _describe_run(self) -> str:
        return render("jobs/run", run=self._gateway.runs.get(self._name))

    async def _press(self, press: Press) -> None:
        if run := self._gateway.runs.get(self._name):
            if press.act == "stop":
                run.stop()
            else:
                name = f"{PurePath(run.name).stem}-answers.csv"
                ui.download.content(run.as_csv(), name, "text/csv")
