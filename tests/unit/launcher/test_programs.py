import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evomesh.errors import UserError
from evomesh_launcher.install import conda, programs

# Stands in for rattler in the installing process, so that no test here uses the network.
RATTLER = """
import os, types

class exceptions:
    class SolverError(Exception): pass
    class GatewayError(Exception): pass
    class InstallerError(Exception): pass
    class IoError(Exception): pass

Gateway = lambda *args, **options: None
VirtualPackage = types.SimpleNamespace(detect=list)

async def solve(channels, specs, **options):
    if specs == ["absent"]:
        raise exceptions.SolverError("no candidates")
    if specs == ["unreachable"]:
        raise exceptions.GatewayError("connection refused\\n\\nCaused by: more detail")
    return []

async def install(packages, prefix, **options):
    with open(os.path.join(os.path.dirname(__file__), "installs"), "a") as log:
        log.write("install\\n")
    (prefix / "bin").mkdir(parents=True)
    if "CRASH" in os.environ:
        os._exit(9)
    for name in ("tool", "redis-server", "llama-server"):
        (prefix / "bin" / name).touch()
"""


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    (tmp_path / "rattler.py").write_text(RATTLER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'first'}:{tmp_path / 'second'}")


def program_saying(words, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{words}'\n")
    path.chmod(0o755)
    return path


def installs(tmp_path):
    return len((tmp_path / "installs").read_text().split())


@pytest.mark.parametrize(
    ("find", "name", "old", "recent"),
    [
        (programs.nats_server, "nats-server", "nats-server: v2.12.5", "nats-server: v2.12.10"),
        (programs.redis_server, "redis-server", "Redis server v=6.2.14", "Redis server v=7.0.0"),
        (programs.llama_server, "llama-server", "--jinja", " ".join(programs.LLAMA_OPTIONS)),
    ],
)
def test_first_suitable_program_on_path_is_used(tmp_path, find, name, old, recent):
    too_old = program_saying(old, tmp_path / "first" / name)
    assert find() != too_old
    suitable = program_saying(recent, tmp_path / "second" / name)
    assert find() == suitable


def test_program_that_cannot_run_is_passed_over(tmp_path):
    broken = program_saying("", tmp_path / "first" / "nats-server")
    broken.write_bytes(b"\x7fELF for another machine")
    assert programs.nats_server() != broken


def test_packaged_nats_server_is_found_without_path():
    assert b"v2.15.1" in subprocess.check_output([programs.nats_server(), "--version"])


def test_packaged_nats_server_with_unknown_digest_is_refused_even_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    monkeypatch.setattr(programs, "NATS_SHA256", {})
    with pytest.raises(UserError, match="unknown SHA-256"):
        programs.nats_server()


def test_concurrent_and_later_calls_share_one_install(tmp_path, capfd):
    with ThreadPoolExecutor() as pool:
        paths = set(pool.map(lambda _: programs.conda_program("tool >=1", "tool"), range(3)))
    assert paths == {programs.conda_program("tool >=1", "tool")}
    assert paths.pop().is_relative_to(tmp_path / "cache" / "evomesh")
    assert installs(tmp_path) == 1
    shown = capfd.readouterr()
    assert "Downloading" in shown.err
    assert shown.out == ""


def test_interrupted_install_starts_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("CRASH", "1")
    with pytest.raises(UserError, match="run the command again"):
        programs.conda_program("tool", "tool")
    assert not conda.is_installed(programs.conda_prefix("tool"))
    monkeypatch.delenv("CRASH")
    assert programs.conda_program("tool", "tool").exists()


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("absent", "has no 'absent' for this machine"),
        ("unreachable", r"\(connection refused\); check the network"),
        ("tool", "holds no other"),
    ],
)
def test_failed_install_names_its_cause(spec, cause):
    with pytest.raises(UserError, match=cause):
        programs.conda_program(spec, "other")


def test_unwritable_cache_names_the_setting(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    with pytest.raises(UserError, match="XDG_CACHE_HOME"):
        programs.conda_program("tool", "tool")
