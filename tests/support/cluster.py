"""A user's own servers, with TLS: three NATS nodes, each under its warden, and a Redis."""

import contextlib
import json
import shutil
import ssl
import subprocess

import nats
import psutil
import trustme

from evomesh_launcher.install import programs
from tests.support.pools import Workplace, free_port, until

NODE = """
server_name: {name}
listen: 127.0.0.1:{port}
tls {{ cert_file: "{cert}", key_file: "{cert}" }}
cluster {{
  name: pool
  listen: 127.0.0.1:{route}
  routes: {routes}
  tls {{ cert_file: "{cert}", key_file: "{cert}", ca_file: "{ca}" }}
}}
"""


class Cluster:
    def __init__(self, place, cleanup):
        self._cleanup = cleanup
        self.ca, cert = place.folder / "ca.pem", place.folder / "server.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(cert)
        ports, routes = [free_port() for _ in range(3)], [free_port() for _ in range(3)]
        redis_port = free_port()
        self.urls = [f"tls://127.0.0.1:{port}" for port in ports]
        shared = {
            "nats_nodes": 3,
            "redis_url": f"rediss://127.0.0.1:{redis_port}",
            "tls__ca": self.ca,
        }
        place.env |= Workplace(place.folder, nats_url=",".join(self.urls), **shared).env
        place.output("serve", "init")

        tls = ["--port", 0, "--tls-port", redis_port, "--tls-auth-clients", "no"]
        tls += ["--tls-cert-file", cert, "--tls-key-file", cert]
        command = [programs.redis_server(), "redis.conf", *map(str, tls)]
        self._keep(subprocess.Popen(command, cwd=place.home / "redis", stdout=subprocess.DEVNULL))

        self.places, self.wardens = [], {}
        for number, (port, route) in enumerate(zip(ports, routes, strict=True)):
            node = Workplace(
                place.folder / f"node{number}",
                node_config="node.conf",
                health_port=free_port(),
                **shared,
            )
            for part in ("broker", "secrets/warden"):
                shutil.copytree(place.home / part, node.home / part)
            peers = json.dumps([f"nats://127.0.0.1:{other}" for other in routes])
            text = NODE.format(
                name=f"n{number}", port=port, route=route, routes=peers, cert=cert, ca=self.ca
            )
            (node.folder / "node.conf").write_text(text)
            self.places.append(node)
            self.start(number)

    def start(self, number):
        with (self.places[number].folder / "warden.log").open("a") as log:
            warden = self.places[number].start("serve", "warden", stdout=log, stderr=log)
        self.wardens[number] = self._keep(warden)

    def kill(self, number):
        """The machine dies: the warden and its node at once."""
        warden = psutil.Process(self.wardens[number].pid)
        warden.suspend()  # it goes last, so that none of them sees another die and exits by itself
        until(lambda: warden.status() == psutil.STATUS_STOPPED)
        for process in (*warden.children(recursive=True), warden):
            process.kill()
        self.wardens[number].wait()
        until(lambda: not self.places[number].processes())

    async def may_publish(self, number, seed, subject):
        """Asks this one node, and waits for it if it is still starting."""
        refusals = []

        async def on_error(error):
            refusals.append(str(error))

        client = await nats.connect(
            self.urls[number],
            nkeys_seed_str=seed,
            tls=ssl.create_default_context(cafile=self.ca),
            error_cb=on_error,
            reconnect_time_wait=0.01,
            max_reconnect_attempts=-1,
        )
        await client.publish(subject, b"")
        await client.flush()
        await client.flush()
        await client.close()
        return not any(subject in refusal for refusal in refusals)

    def _keep(self, process):
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        return process


@contextlib.contextmanager
def own_servers(place):
    with contextlib.ExitStack() as cleanup:
        yield Cluster(place, cleanup)
