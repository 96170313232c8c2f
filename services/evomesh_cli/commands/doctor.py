"""Carries out `doctor`."""

import asyncio
from collections.abc import AsyncIterator

from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.structures.registry import structure_named
from evomesh_cli.doctor import language, machine, models
from evomesh_cli.doctor.finding import DoctorFinding, wrong
from evomesh_cli.options import AsJson
from evomesh_cli.output.terminal import print_json, say

STYLES = {"ok": "", "note": "yellow", "wrong": "bold red"}


def doctor(as_json: AsJson = False) -> None:
    async def gather() -> list[DoctorFinding]:
        findings = []
        async for finding in examine():
            findings.append(finding)
            if not as_json:  # at once, since a slow model can take minutes
                say(
                    f"{finding.verdict:7}{finding.check:14}{finding.detail}",
                    STYLES[finding.verdict],
                )
        return findings

    findings = asyncio.run(gather())
    healthy = all(finding.verdict != "wrong" for finding in findings)
    if as_json:
        print_json({"healthy": healthy, "findings": findings})
    if not healthy:
        raise SystemExit(1)


async def examine() -> AsyncIterator[DoctorFinding]:
    try:
        settings = load_settings()
        if settings.structure:
            structure_named(settings.structure)
    except UserError as error:
        yield wrong("settings", str(error))
        return
    yield await machine.check_ports(settings)
    for finding in (*machine.check_programs(settings), *machine.check_disk(settings)):
        yield finding
    yield machine.check_sandbox()
    for check in (models.check_embedding, language.check_language, models.check_models):
        for finding in await check(settings):
            yield finding
