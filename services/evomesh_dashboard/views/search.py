"""The search of all tasks."""

from datetime import date, datetime, time, timedelta

from pydantic import ValidationError

from evomesh.api.review import TaskFilter
from evomesh.errors import UserError, explain
from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import action, card, layout, list_filter, text_filter
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live
from evomesh_dashboard.rendering import render
from evomesh_dashboard.views.new_task import new_task_form


def show(gateway: Gateway, address: Address) -> None:
    async def describe() -> str:
        page = await gateway.api.search(read_filter(address.query))
        return render("tasks/found", page=page, query=address.query, caller=gateway.caller)

    def search_again() -> None:
        address.remember(before=None)
        refresh()

    async def toggle() -> None:
        form.visible = not form.visible

    with layout("stack") as form, card("New task"):
        new_task_form(gateway)
    form.visible = False
    with card("Tasks", "the newest first") as corner:
        with corner:
            action("New task", toggle, "outline")
        with layout("filters"):
            filters = (
                text_filter(address, "text", "Id or words").classes("words-filter"),
                text_filter(address, "niche", "In the niche"),
                text_filter(address, "label", "With the label"),
                status := list_filter(address, "status", "Status"),
                text_filter(address, "since", "From", "date"),
                text_filter(address, "until", "To", "date"),
            )
            status.offer(("open", "done", "failed", "needs review", "corrected"))
        # A search may read every task, so only the plain list keeps itself current.
        refresh = live(2, describe, is_due=lambda: not any(address.query.values()))
    for one in filters:
        one.on_value_change(search_again)


def read_filter(query: dict[str, str]) -> TaskFilter:
    """Takes dates as whole days in the server's zone, in which the page shows its times."""
    given: dict[str, object] = {n: query[n] for n in TaskFilter.model_fields if query.get(n)}
    if given.get("status") == "needs review":
        given["status"] = "review"
    try:
        for name, later in (("since", 0), ("until", 1)):
            if name in given:
                day = date.fromisoformat(query[name]) + timedelta(days=later)
                given[name] = datetime.combine(day, time()).astimezone()
        return TaskFilter.model_validate(given)
    except ValidationError as error:
        raise UserError(explain(error)) from error
    except (ValueError, OverflowError) as error:
        raise UserError("A date is written as 2027-01-31.") from error
