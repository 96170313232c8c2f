"""The form for a new task."""

import secrets

from nicegui import ui

from evomesh.task import Task
from evomesh_dashboard.controls import FIELD, action, field, filled, layout
from evomesh_dashboard.gateway import Gateway


def new_task_form(gateway: Gateway) -> None:
    task_id = secrets.token_hex(8)  # so that sending the form twice makes one task

    async def submit() -> None:
        extras = filled(
            reference=reference, instruction=instruction, niche=niche, structure=structure
        )
        given = {"id": task_id, "prompt": prompt.value, "choices": split_choices(choices.value)}
        await gateway.api.submit(Task.model_validate(given | extras))
        ui.navigate.to(f"#/tasks/{task_id}")

    with layout("form"):
        prompt = ui.textarea("Prompt").props(f"{FIELD} rows=3")
        with layout("pair"):
            instruction = field("Instruction", "Optional: what to do with the prompt")
            choices = field("Choices", "Optional: billing, shipping, login")
            choices.tooltip("If a choice holds a comma, put | between the choices")
            reference = field("Right answer", "Optional. The pool learns from it.")
            niche = field("Niche", "Optional: the kind of task")
            structure = field("Structure", "Optional: voting, debate, generator-critic …")
            action("Submit", submit)


def split_choices(text: str | None) -> list[str]:
    listed = (text or "").split("|" if "|" in (text or "") else ",")
    return [choice.strip() for choice in listed if choice.strip()]
