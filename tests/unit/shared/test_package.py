import subprocess
import sys

import pytest

import evomesh
from evomesh.config.settings import load_settings
from evomesh.errors import UserError


def test_exports_cost_nothing_until_they_are_used():
    script = "import evomesh, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pydantic" not in loaded
    assert all(getattr(evomesh, name).__name__ == name for name in evomesh.__all__)
    assert not hasattr(evomesh, "Tusk")


def test_memory_starts_without_the_libraries_that_only_fitting_needs():
    script = "import evomesh_memory.service, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy", "sklearn"} & {*loaded}


def test_keywords_win_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "evomesh.toml").write_text("[limits]\nqueue = 1\nday_tokens = 1\ntool_calls = 1")
    monkeypatch.setenv("EVOMESH_LIMITS__QUEUE", "2")
    monkeypatch.setenv("EVOMESH_LIMITS__DAY_TOKENS", "2")
    limits = load_settings(limits={"queue": 3}).limits
    assert (limits.queue, limits.day_tokens, limits.tool_calls) == (3, 2, 1)
    with pytest.raises(UserError, match=r"the keywords.*agnets"):
        evomesh.local(agnets=3)
