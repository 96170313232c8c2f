import pytest

from evomesh.errors import UserError
from evomesh_launcher.attach import settings_of_existing_pool


def test_home_is_known_by_its_stamp_so_that_its_ports_can_be_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOMESH_HOME", str(tmp_path))
    with pytest.raises(UserError, match="run `evomesh up` first"):
        settings_of_existing_pool()
    (tmp_path / "format").write_text("1\n")
    assert settings_of_existing_pool().folder.root == tmp_path
