"""Compose starts on the volumes that release 0.1 left, with no step by hand."""

import json

import pytest

from tests.support.compose.project import compose_config
from tests.support.compose.stack import rehearse
from tests.support.format1.story import SETTINGS, unpack
from tests.support.pools import free_port
from tests.support.scripts import models_toml

pytestmark = pytest.mark.timeout(900)  # the first run downloads programs

NEEDED = ("init", "model", "nats", "redis", "gateway", "memory")


def test_old_volumes_are_upgraded_and_then_backed_up(tmp_path, own_model):
    old = unpack(tmp_path / "released") / "idle"
    said = json.loads(old.with_suffix(".json").read_text())
    for folder in ("home/secrets/gateway", "project"):
        (tmp_path / folder).mkdir(parents=True)
    (old / "format").rename(tmp_path / "home/format")
    (tmp_path / "home/token").symlink_to("secrets/gateway/token")
    volumes = {name: old / name for name in ("redis", "jetstream", "snapshots")}
    url = f"http://host.docker.internal:{own_model.port}/v1"
    embedding = f'embedding = {{model = "words", base_url = "{url}"}}\n'
    ports = f"EVOMESH_PORT={free_port()}\nEVOMESH_NATS_PORT={free_port()}\n"
    files = {
        ".env": f"{ports}EVOMESH_CONFIG=./evomesh.toml",
        "evomesh.toml": SETTINGS + embedding + models_toml(url, scripted=5),
    }
    config = compose_config(tmp_path / "project", files)
    config["services"] = {name: config["services"][name] for name in NEEDED}
    with rehearse(config, [own_model.port], volumes | {"home": tmp_path / "home"}) as containers:

        def output(name, command):
            done = containers[name].run("sh", "-c", command)
            assert done.returncode == 0, done.stderr
            return done.stdout

        listed = json.loads(output("gateway", "evomesh snapshots --json"))
        assert [one["name"] for one in listed] == [one["name"] for one in said["snapshots"]]
        assert (output("init", "cat format"), output("memory", "ls snapshots")) == ("4\n", "")
        assert "Refunds are billing." in output("gateway", "evomesh backup - | gunzip")
