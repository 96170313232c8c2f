"""`docker compose up --wait`, and `down` afterwards."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from evomesh_launcher.launcher import START_SECONDS
from tests.support.compose.container import Container, bubblewrap
from tests.support.compose.images import IMAGE_USER, give, stand_ins
from tests.support.compose.network import HOST, Network
from tests.support.pools import until

TOOLS = ("ip", "nsenter", "setpriv", "unshare", "wget")


@contextlib.contextmanager
def rehearse(config, host_ports=(), volumes=None):
    """Yields the containers by name. They can reach `host_ports`, and nothing else outside.

    `volumes` gives, by name, a folder whose content a volume already holds.
    """
    with contextlib.ExitStack() as cleanup:
        network = _network_or_skip(cleanup)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        images = stand_ins(scratch)
        for name, folder in (volumes or {}).items():
            volume = shutil.copytree(folder, scratch / "volumes" / name, symlinks=True)
            for path in (volume, *volume.rglob("*")):
                give(path, IMAGE_USER)
        for name, service in config["services"].items():
            network.attach(name)
            for port in service.get("ports", ()):
                network.publish((port["host_ip"], int(port["published"])), name, port["target"])
        for port in host_ports:
            network.admit(port)
        # Compose creates every container, init first, before it starts any.
        containers = {}
        for name in sorted(config["services"], key=lambda name: name != "init"):
            image = images[config["services"][name]["image"].partition(":")[0]]
            containers[name] = Container(name, config, image, network, scratch)
            cleanup.callback(_kill, containers[name])
        try:
            _start_in_order(containers)
        except AssertionError as failure:
            for name, container in containers.items():
                if container.process:
                    failure.add_note(f"--- {name}\n{container.log.read_text()[-2000:]}")
            raise
        yield containers


def _network_or_skip(cleanup):
    if sys.platform != "linux":
        pytest.skip("the compose rehearsal needs Linux namespaces")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        pytest.skip(f"the compose rehearsal needs {', '.join(missing)} on PATH")
    try:
        network = Network(cleanup)
        probe = [bubblewrap(), "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
        subprocess.run([*network.entry(HOST), *probe], check=True)
    except (PermissionError, subprocess.CalledProcessError) as refusal:
        pytest.skip(f"the compose rehearsal needs namespaces, which are refused here: {refusal}")
    return network


def _start_in_order(containers):
    reached = {}

    def advance():
        checking = True  # one failed health check a round, to leave the processor to the services
        for name, container in containers.items():
            if name in reached:
                continue
            needs = container.service.get("depends_on", {})
            needs = {n: need for n, need in needs.items() if need["required"] or n in containers}
            if container.process is None:
                if all(reached.get(other) == needs[other]["condition"] for other in needs):
                    container.start()
            elif (status := container.process.poll()) is not None:
                assert (status, container.service["restart"]) == (0, "no"), f"{name} stopped"
                reached[name] = "service_completed_successfully"
            elif checking and "test" in container.service["healthcheck"]:
                checking = container.healthy()
                if checking:
                    reached[name] = "service_healthy"
        return len(reached) == len(containers)

    until(advance, START_SECONDS)


def _kill(container):
    if container.process and container.process.poll() is None:
        # Its child is the first process of the container; the kernel ends the rest with it.
        for first in psutil.Process(container.process.pid).children() or [container.process]:
            first.kill()
        container.process.wait()
