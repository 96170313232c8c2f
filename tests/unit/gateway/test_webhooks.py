"""Which pools send their results to the operator's receivers."""

from unittest.mock import Mock

import pytest

from evomesh.config.settings import Settings
from evomesh_compare.variables import SCRATCH
from evomesh_gateway.webhooks import start_webhooks

WEBHOOKS = {"crm": {"url": "http://127.0.0.1/crm", "secret_env": "CRM_SECRET"}}


@pytest.mark.parametrize(("changes", "senders"), [({}, 1), (SCRATCH, 0), ({"dormant": True}, 0)])
def test_only_a_live_pool_sends_its_results(changes, senders):
    service = Mock(settings=Settings(webhooks=WEBHOOKS, **changes))
    start_webhooks(service, Mock())
    assert service.every.call_count == senders
