"""Each job's figures, and the form that makes a job of a labelled file."""

from nicegui import ui

from evomesh.errors import UserError
from evomesh.job import Job, JobDefinition
from evomesh.validation import check_job, validated
from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import action, card, field, filled, layout, text_area
from evomesh_dashboard.files.picker import FilePicker
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live
from evomesh_dashboard.rendering import render


def show(gateway: Gateway, _: Address) -> None:
    async def describe_names() -> str:
        return render("jobs/names", jobs=await gateway.api.named_jobs())

    async def describe() -> str:
        return render("learning/jobs", jobs=await gateway.api.jobs())

    async def toggle() -> None:
        form.visible = not form.visible

    with layout("stack") as form, card("New job", "from a file of messages and their labels"):
        if gateway.is_admin:
            _new_job_form(gateway)
    form.visible = False
    with card("Named jobs") as corner:
        with corner:
            action("New job", toggle, "outline").visible = gateway.is_admin
        live(30, describe_names)
    live(30, describe)


def _new_job_form(gateway: Gateway) -> None:
    async def create() -> str:
        api, wanted = gateway.api, (name.value or "").strip()
        question = {"choices": picker.labels, **filled(instruction=instruction)}
        check_job(wanted, definition := validated(JobDefinition, question))
        if any(job.name == wanted for job in await api.named_jobs()):
            raise UserError(f"There is a job named {wanted} already. Its page takes more examples.")
        # Every row is checked first, so that a bad file leaves no job behind.
        job = Job(**dict(definition), name=wanted, version=1, niche_in_use=None)
        examples = await picker.examples(job)
        await api.apply_job(wanted, definition)
        receipt = await picker.store(api, examples)
        ui.navigate.to(f"#/jobs/{wanted}")
        return receipt

    with layout("form"):
        picker = FilePicker()
        name = field("Name", "Such as triage, with no spaces")
        instruction = text_area("Instruction", "Such as: Route this ticket to the right team.")
        action("Create the job", create)
