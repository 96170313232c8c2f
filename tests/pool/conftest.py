from dataclasses import fields

import pytest

from evomesh.config.timing import Pauses, timing

HURRY = 5


@pytest.fixture(scope="module", autouse=True)
def hurried():
    """These pools pause less and sync nothing. Those of tests/end_to_end run as users' do."""
    with pytest.MonkeyPatch.context() as patch:
        for pause in fields(Pauses):
            patch.setattr(timing, pause.name, pause.default / HURRY)
        patch.setattr(timing, "syncs", False)
        patch.setattr("os.fsync", lambda _: None)
        yield
