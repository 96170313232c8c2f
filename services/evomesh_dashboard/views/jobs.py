"""Each job's accuracy, the share of its answers that is trusted, its money and its mistakes."""

from evomesh_dashboard.address import Address
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live
from evomesh_dashboard.rendering import render


def show(gateway: Gateway, _: Address) -> None:
    async def describe() -> str:
        return render("learning/jobs", jobs=await gateway.api.jobs())

    live(30, describe)
