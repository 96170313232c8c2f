from evomesh.admin.archive import Archive, read_archive
from evomesh.admin.erasing import erased_archive
from evomesh.admin.forgetting import Forgetting
from evomesh.embeddings.vectors import pack
from evomesh.messages.monitoring import QUOTE
from evomesh.records import Agent, AgentStatus, Competence, Isolation, Niche, Profile, TaskRef
from evomesh.storage import tables

SECRET, OTHER = TaskRef(task="secret", tags=("digest",)), TaskRef(task="other")
BLANK = Archive(evomesh_export=1, tables={table.key: {} for table in tables.LEARNED}).with_rows(
    tables.AGENTS, {"a01": Agent(id="a01", model="m")}
)


def erased(archive):
    after = erased_archive(archive, Forgetting(tags={"digest"}))
    return read_archive(after.model_dump_json().encode())


def with_niche(tasks, *sources):
    examples = tuple(source.task for source in sources)
    niche = Niche(
        centre=pack("m", [1]), weight=1, tasks=tasks, examples=examples, sources=sources, named=True
    )
    profile = Profile(niches={"name": Competence(value=1, tasks=tasks)})
    return BLANK.with_rows(tables.NICHES, {"name": niche}).with_rows(
        tables.PROFILES, {"a01": profile}
    )


def test_niche_loses_the_example_and_the_centre_made_from_it():
    niche = erased(with_niche(2, SECRET, OTHER)).rows(tables.NICHES)["name"]
    assert (niche.examples, niche.sources, niche.centre.data) == (("other",), (OTHER,), "")


def test_niche_goes_whole_only_if_it_knew_no_other_task():
    assert '"name"' not in erased(with_niche(1, SECRET)).model_dump_json()
    assert erased(with_niche(500, SECRET)).rows(tables.PROFILES)["a01"].niches["name"].tasks == 500


def test_persona_goes_from_agents_that_have_left_too():
    agent = Agent(
        id="a02", model="m", persona="You know a secret.", persona_sources=(OTHER, SECRET)
    )
    archive = BLANK.with_rows(tables.DEPARTED, {"a02": agent})
    assert erased(archive).rows(tables.DEPARTED)["a02"].persona == ""


def test_grounds_for_an_isolation_lose_the_error_that_they_quote():
    isolation = Isolation(fault="errors", reason=f"It failed.{QUOTE}secret", since=0, next_try=0)
    archive = BLANK.with_rows(tables.AGENT_STATUSES, {"a01": AgentStatus(isolation=isolation)})
    assert erased(archive).rows(tables.AGENT_STATUSES)["a01"].isolation.reason == "It failed."


def test_tag_spares_a_task_that_only_shares_an_id_with_a_tagged_one():
    namesake = TaskRef(task=SECRET.task)
    assert erased(with_niche(2, SECRET, namesake)).rows(tables.NICHES)["name"].sources == (
        namesake,
    )
