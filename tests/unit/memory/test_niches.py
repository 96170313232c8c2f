import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.config.method import NicheSettings
from evomesh.embeddings.vectors import cosine, pack
from evomesh_memory.ledger.niches.assign import absorb, assign_niche

EAST, NORTH = pack("m", [1, 0]), pack("m", [0, 1])
KNOWN = {"east": absorb(None, EAST, "shape", named=True)}


def test_task_joins_a_near_niche_or_one_with_its_choices_and_else_opens_one():
    assert assign_niche(pack("m", [1, 3]), None, KNOWN, NicheSettings()) == "east"  # cosine 0.32
    assert assign_niche(NORTH, "shape", KNOWN, NicheSettings()) == "east"
    assert assign_niche(NORTH, None, KNOWN, NicheSettings()) == "niche-1"


def test_centre_is_the_direction_of_the_sum_of_its_tasks():
    niche = absorb(
        absorb(KNOWN["east"], NORTH, None, named=True),
        NORTH,
        None,
        named=True,
    )
    assert cosine(niche.centre, EAST) == pytest.approx(5**-0.5, abs=1e-3)


@given(st.lists(st.lists(st.integers(-3, 3), min_size=8, max_size=8), max_size=30))
def test_niches_are_bounded_in_number(points):
    niches = {}
    for vector in (pack("m", point) for point in points):
        name = assign_niche(vector, None, niches, NicheSettings(most=3))
        niches[name] = absorb(niches.get(name), vector, None, named=False)
    assert len(niches) <= 3
