"""A job's versions, and the form in which an admin tries a change and applies it."""

from evomesh.errors import Conflict, UserError
from evomesh.job import Job, JobDefinition
from evomesh_dashboard.controls import (
    Press,
    action,
    card,
    confirm,
    field,
    layout,
    on_press,
    text_area,
)
from evomesh_dashboard.definitions import as_texts, edited
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Markup, Refresh, live
from evomesh_dashboard.rendering import render


class VersionsView:
    def __init__(self, gateway: Gateway, name: str, on_change: Refresh) -> None:
        self._api, self._is_admin = gateway.api, gateway.is_admin
        self._name, self._on_change = name, on_change
        self._job: Job | None = None  # that the form began with
        with layout("pair tops" if gateway.is_admin else "stack"):
            with layout("stack") as self._editor, card("Edit the job"), layout("form"):
                self._boxes = {
                    "instruction": text_area("Instruction"),
                    "choices": text_area("Labels, one a line", "billing = Charges and invoices"),
                    "schema": text_area("Schema"),
                    "max_error": field("Error bound, in %", "Optional: among the trusted answers"),
                }
                with layout("beside"):
                    action("Try the change", self._try)
                    action("Apply it", self._apply, "outline")
                self._verdict = Markup().classes("live")
            with layout("stack") as history, card("Versions", "the newest first"):
                self._refresh = live(30, self._describe)
        self._editor.visible = False  # until it is filled, which would undo any typing
        for box in self._boxes.values():
            box.on_value_change(lambda: self._verdict.set_content(""))
        on_press(history, self._roll_back)

    async def _describe(self) -> str:
        if self._job is None:
            self._fill(await self._api.job(self._name))
        versions = await self._api.job_versions(self._name)
        texts = {one.version: as_texts(one.definition) for one in versions}
        return render("jobs/versions", versions=sorted(texts.items()), is_admin=self._is_admin)

    def _fill(self, job: Job) -> None:
        self._job, self._editor.visible = job, self._is_admin
        for name, text in as_texts(job).items():
            self._boxes[name].value = text
        self._boxes["schema"].visible = job.json_schema is not None
        self._boxes["choices"].visible = job.json_schema is None

    def _texts(self) -> dict[str, str]:
        return {name: box.value or "" for name, box in self._boxes.items()}

    async def _draft(self) -> JobDefinition:
        job = await self._api.job(self._name)
        if self._job is None or job.version != self._job.version:
            raise Conflict(f"The job now has version {job.version}. Reload the page to edit that.")
        if self._texts() == as_texts(job):
            raise UserError("Change something first.")
        return edited(job.definition, self._texts())

    async def _try(self) -> None:
        texts, draft, trial = self._texts(), await self._draft(), None
        self._verdict.content = render("jobs/trial", trial=None)
        try:
            trial = await self._api.try_job(self._name, draft)
        finally:
            is_current = trial and texts == self._texts()
            self._verdict.content = render("jobs/trial", trial=trial) if is_current else ""

    async def _apply(self) -> str:
        return self._changed(await self._api.apply_job(self._name, await self._draft()))

    async def _roll_back(self, press: Press) -> str | None:
        if not await confirm(f"Apply version {press.number} again?", "Return to it"):
            return None
        return self._changed(await self._api.roll_back_job(self._name, press.number))

    def _changed(self, job: Job) -> str:
        self._fill(job)
        self._verdict.content = ""
        self._refresh()
        self._on_change()
        return f"{job.name} now has version {job.version}."
