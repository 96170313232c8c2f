"""When a stored fit may be used."""

import pytest

from evomesh_memory.advisor.jobs.fit_cache import FitCache, Revision, StoredFit, stamp_of
from tests.support.database import open_evidence

FIT = StoredFit("weights", {"a": Revision(grade=5, changed=6)})


@pytest.mark.parametrize(
    ("cases", "holds"),
    [
        ({"a": Revision(5, 6), "b": Revision(7, 8)}, True),
        ({"a": Revision(9, 10)}, True),
        ({"a": Revision(3, 10)}, False),
        ({"b": Revision(7, 8)}, False),
    ],
)
def test_fit_holds_until_one_of_its_grades_is_taken_back(cases, holds):
    assert FIT.holds_for(cases) == holds


def test_fit_is_ignored_by_another_database_or_embedder_and_not_stored_after_a_forget(tmp_path):
    with open_evidence(tmp_path / "a") as ours, open_evidence(tmp_path / "b") as theirs:
        cache, stamp = FitCache(), ours.read(stamp_of, "embedder")
        file, other = (ours.read(cache.file_of, tenant, "job") for tenant in ("t", "u"))
        for one in (file, other):
            cache.save(one, stamp, FIT)
        assert cache.load(file, stamp) == FIT
        assert cache.load(file, ours.read(stamp_of, "another")) is None
        assert cache.load(file, theirs.read(stamp_of, "embedder")) is None

        ours.read(cache.erase, "t", 7)
        cache.save(file, stamp, FIT)  # it was being fitted meanwhile
        assert (file.exists(), other.exists()) == (False, True)
