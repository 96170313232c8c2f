"""The lessons: all of them, those that one agent holds, or one by its id."""

from evomesh_dashboard.address import Address
from evomesh_dashboard.controls import Press, card, confirm, layout, on_press, switch, text_filter
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import paged
from evomesh_dashboard.rendering import counted, render


def show(gateway: Gateway, address: Address) -> None:
    api, agent, one = gateway.api, address.subject or None, address.query.get("id")

    async def describe(length: int) -> tuple[str, int]:
        if one:
            found = [await api.lesson(one)]
        else:
            found = await api.lessons(
                search.value or "",
                agent,
                experiences=bool(cases.value),
                rejected=bool(rejected.value),
            )
        return render("learning/lessons", items=found[:length], caller=gateway.caller), len(found)

    async def delete(press: Press) -> str | None:
        lesson = await api.lesson(press.about)
        what = "this lesson" if lesson.text else "this case, with its task's grade and lessons"
        question = f"Delete {what}? The ungraded answers that drew on it will need review."
        if not await confirm(question, "Delete it"):
            return None
        gone = await api.delete_lesson(press.about)
        refresh()
        return f"Deleted {counted(len(gone), 'lesson')}."

    title = f"Lessons that {agent} holds" if agent else "Lesson" if one else "Lessons"
    with layout("stack") as page, card(title, one or "most used first") as corner:
        with corner:
            cases = switch(address, "experiences", "with experiences")
            rejected = switch(address, "rejected", "with rejected")
            search = text_filter(address, "search", "Search")
        corner.visible = not one
        refresh = paged(10, describe)
    cases.on_value_change(refresh)
    rejected.on_value_change(refresh)
    search.on_value_change(refresh)
    on_press(page, delete)
