import json

import pytest

from evomesh.admin.archive import read_archive
from evomesh.errors import UserError
from evomesh.storage import tables


def export(version=1, **agents):
    empty = {table.key: {} for table in tables.LEARNED}
    return json.dumps({"evomesh_export": version, "tables": empty | {"roster:agents": agents}})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (export()[:-9], "not an evomesh export"),
        ('{"prompt": "Hi"}', "not an evomesh export"),
        (export(version=2), "format 2"),
        ('{"evomesh_export": 1, "tables": {}}', "lacks the table"),
        (export(), "no agents"),
        (export(**{"a.>": {"id": "a.>", "model": "m"}}), "roster:agents is damaged"),
    ],
    ids=["cut short", "other file", "later format", "no tables", "no agents", "wildcard id"],
)
def test_bad_export_is_refused_with_its_cause(content, cause):
    with pytest.raises(UserError, match=cause):
        read_archive(content.encode())
