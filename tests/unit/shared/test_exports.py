import json

import pytest

from evomesh.errors import UserError
from evomesh.export_formats import read_export

LESSON = {"uid": "0" * 16, "kind": "principle", "niche": "n", "text": "t", "holders": [], "time": 0}


def export(version=2, agent="a01", **more):
    agents = {agent: {"id": agent, "model": "m"}} if agent else {}
    return json.dumps({"evomesh_export": version, "roster": {"agents": agents}} | more)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(export()[:-9], "not an evomesh export", id="cut short"),
        pytest.param('{"prompt": "Hi"}', "not an evomesh export", id="other file"),
        pytest.param(export(version=4), "format 4", id="later format"),
        pytest.param(export(agent=None), "no agents", id="no agents"),
        pytest.param(export(agent="a.>"), "roster.agents", id="wildcard id"),
        pytest.param(export(lessons=[LESSON | {"case": "1"}]), "lacks", id="missing case"),
    ],
)
def test_bad_export_is_refused_with_its_cause(content, cause):
    with pytest.raises(UserError, match=cause):
        read_export(content)
