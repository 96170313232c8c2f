"""What the lifecycle reads of memory as grades come in."""

import pytest
from sqlalchemy import event

from evomesh.messages.memory import OverviewQuery
from evomesh_memory.ledger.lessons.inheritance import overview
from tests.support.database import open_evidence


@pytest.mark.parametrize(("settings", "of_d"), [({}, 1), ({"preset": "paper"}, 0)])
def test_cases_are_counted_only_on_request(tmp_path, settings, of_d):
    with open_evidence(tmp_path, **settings) as evidence:
        evidence.answer("first", team="abc", reference="x")
        query, sent = OverviewQuery(tenant="default"), []
        counted = evidence.read(overview, query.replace(counts_cases=True), "ad")
        assert counted.cases == {"a": 1, "d": of_d}
        event.listen(evidence.database.engine, "before_execute", lambda _, q, *__: sent.append(q))
        assert evidence.read(overview, query, "ad") == counted.replace(cases={})
    assert sent
    assert not any("count(" in str(one) for one in sent)
