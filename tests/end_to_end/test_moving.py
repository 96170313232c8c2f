"""A home stays with its database, until a backup moves it."""

from tests.support.local_pool import LocalWorkplace
from tests.support.pools import assert_one_sentence


def test_a_used_home_refuses_another_database_until_it_is_moved(tmp_path, new_database):
    place = LocalWorkplace(tmp_path, learning=False)
    place.output("learn", place.write_tasks([{"id": "one", "prompt": "Sky?", "reference": "blue"}]))
    place.output("backup", "pool.gz")
    place.env["EVOMESH_DATABASE_URL"] = new_database()
    assert_one_sentence(place.call("cases"), "another database", "backup --restore FILE")
    place.output("backup", "--restore", "pool.gz")
    assert "Sky?" in place.output("cases")
