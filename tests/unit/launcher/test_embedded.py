import errno
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from evomesh.errors import UserError
from evomesh.local_files import hub
from evomesh_launcher.install import programs
from evomesh_launcher.local_model import conversion, cpus, embedded


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    server = tmp_path / "llama-server"
    server.write_text(f"#!/bin/sh\necho '{' '.join(programs.LLAMA_OPTIONS)}'\n")
    server.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def downloads(monkeypatch):
    folders = []

    def from_hub(repository, revision, names, folder, remedy):
        folder.mkdir(exist_ok=True)
        folders.append(folder)

    monkeypatch.setattr(hub, "from_hub", from_hub)
    monkeypatch.setattr(conversion, "convert", lambda source, target: target.write_bytes(b"GGUF"))
    return folders


def model_in(command):
    return Path(command[command.index("--model") + 1])


def test_own_file_is_served_with_no_download(tmp_path, monkeypatch, downloads):
    (tmp_path / "own.gguf").write_bytes(b"GGUF")
    monkeypatch.chdir(tmp_path)
    assert model_in(embedded.prepare(Path("own.gguf"))) == tmp_path / "own.gguf"
    assert downloads == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.gguf", "No such file"), (".", "Is a directory"), ("llama-server", "not a GGUF")],
)
def test_unusable_own_file_names_the_cause_and_the_setting(tmp_path, name, cause):
    with pytest.raises(UserError, match=f"{cause}.*EVOMESH_GGUF"):
        embedded.prepare(tmp_path / name)


def test_concurrent_and_later_starts_share_one_download(downloads, capsys):
    with ThreadPoolExecutor() as pool:
        models = {model_in(command) for command in pool.map(embedded.prepare, [None] * 3)}
    assert models == {model_in(embedded.prepare(None))}
    assert [folder.exists() for folder in downloads] == [False]
    shown = capsys.readouterr()
    assert "Downloading" in shown.err
    assert shown.out == ""


def test_warm_start_loads_neither_the_downloader_nor_the_converter(downloads):
    embedded.prepare(None)
    script = (
        "import sys, evomesh_launcher.local_model.embedded as e; e.prepare(None)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"huggingface_hub", "gguf"}.isdisjoint(loaded)


def test_full_disk_leaves_no_half_model(downloads, monkeypatch, tmp_path):
    def fill_disk(source, target):
        target.write_bytes(b"GG")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(conversion, "convert", fill_disk)
    with pytest.raises(UserError, match=r"No space left.*XDG_CACHE_HOME"):
        embedded.prepare(None)
    assert list(tmp_path.rglob("*.gguf")) == []


def test_unreachable_hub_says_how_to_do_without_it(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        with pytest.raises(UserError, match=r"Could not download .*refused.*EVOMESH_MODEL"):
            embedded.prepare(None)


def test_rotary_halves_are_interleaved_within_each_head():
    rows = np.arange(8, dtype=np.float32).reshape(8, 1)
    interleaved = conversion.interleave_rotary_halves(rows, heads=2)
    assert interleaved.ravel().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines a process this way")
@pytest.mark.parametrize(
    ("usable", "quota", "allowance"),
    [(16, "max 100000", None), (4, "max 100000", 4), (16, "150000 100000", 2)],
)
def test_threads_follow_the_limit_on_the_process(tmp_path, monkeypatch, usable, quota, allowance):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(cpus, "QUOTA_FILE", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(usable)))
    assert cpus.cpu_allowance() == allowance
