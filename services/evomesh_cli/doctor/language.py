"""Checks that the default embedder can read the pool's tasks."""

from collections.abc import Sequence

from evomesh.api.cases import CaseFilter
from evomesh.client import Client
from evomesh.config.settings import Settings
from evomesh.embeddings.language import seems_foreign
from evomesh.errors import Unavailable, UserError
from evomesh_cli.doctor.finding import DoctorFinding, note, ok
from evomesh_launcher.attach import RECORD_SERVICES, reach_pool

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 100
CHARACTERS = 1000
FOREIGN_SHARE = 0.1


async def check_language(settings: Settings) -> list[DoctorFinding]:
    has_tasks = settings.gateway_url or settings.database_url or settings.folder.database.exists()
    if settings.embedding or not settings.learning or not has_tasks:
        return []
    try:
        dormant = settings.model_copy(update={"dormant": True})
        async with reach_pool(dormant, RECORD_SERVICES) as client:
            texts = await _latest_prompts(client)
    except (Unavailable, UserError) as error:
        return [note("language", f"Not checked: {error}")]
    return [judge_language(texts)] if texts else []


def judge_language(texts: Sequence[str]) -> DoctorFinding:
    foreign = sum(map(seems_foreign, texts))
    if foreign < FOREIGN_SHARE * len(texts):
        return ok("language", "The latest tasks are in English, as the default embedder needs.")
    return note(
        "language",
        f"{foreign} of the latest {len(texts)} tasks and cases seem not to be in English, which is "
        f"all that the default embedder reads well. Name a multilingual one under [embedding], "
        f"such as {MULTILINGUAL}.",
    )


async def _latest_prompts(client: Client) -> list[str]:
    tasks = await client.prompts([one.id for one in await client.tasks(limit=SAMPLE)], CHARACTERS)
    cases = (await client.cases(CaseFilter(limit=SAMPLE))).cases
    prompts = {one.id: one.task.prompt[:CHARACTERS] for one in cases}
    return list((prompts | {name: one.prompt for name, one in tasks.items()}).values())
