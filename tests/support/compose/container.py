"""One service of a compose file, confined by bubblewrap as Docker would confine it."""

import os
import shutil
import subprocess
from pathlib import Path

from evomesh_launcher.install.programs import conda_program
from tests.support.compose.images import give
from tests.support.compose.network import HOST

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")


def bubblewrap():
    return shutil.which("bwrap") or conda_program("bubblewrap", "bwrap")


class Container:
    def __init__(self, name, config, image, network, scratch):
        self.service = config["services"][name]
        self.log = scratch / f"{name}.log"
        self.process = None
        self._image = image
        self._configs = config["configs"]
        self._volumes = scratch / "volumes"
        self._entry = network.entry(name)
        self._hosts = scratch / f"{name}.hosts"
        names = network.addresses | {"localhost": "127.0.0.1"}
        for extra in self.service.get("extra_hosts", ()):
            host, address = extra.split("=")
            names[host] = address.replace("host-gateway", HOST)
        self._hosts.write_text("".join(f"{address} {host}\n" for host, address in names.items()))
        self._hosts.chmod(0o644)
        for mount in self.service["volumes"]:
            self._fill(mount)

    def start(self):
        command = [*(self.service["entrypoint"] or ()), *self.service["command"]]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._confined(command), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def run(self, *command, stdin=""):
        """As `docker compose exec -T`, but with a /tmp and a process table of its own."""
        return subprocess.run(self._confined(command), input=stdin, capture_output=True, text=True)

    def healthy(self):
        kind, *test = self.service["healthcheck"]["test"]
        return self.run(*{"CMD": test, "CMD-SHELL": ["sh", "-c", *test]}[kind]).returncode == 0

    def _fill(self, mount):
        """Docker's rule: while a volume is empty, each new container's image gives it an owner."""
        volume, target = self._volumes / mount["source"], Path(mount["target"])
        volume.mkdir(parents=True, exist_ok=True)
        if mount["volume"].get("nocopy") or any(volume.iterdir()):
            return
        for folder, copy in self._image.folders.items():
            if target.is_relative_to(folder) and (
                (source := copy / target.relative_to(folder)).exists()
            ):
                shutil.copytree(source, volume, symlinks=True, dirs_exist_ok=True)
                for path in (volume, *volume.rglob("*")):
                    give(path, source.stat().st_uid)

    def _confined(self, command):
        environment = self._image.environment | self.service.get("environment", {})
        workdir = self.service.get("working_dir", self._image.workdir)
        options = ["--unshare-pid", "--die-with-parent", "--chdir", workdir, "--clearenv"]
        for name, value in environment.items():
            options += ["--setenv", name, value]
        user, group = self.service["user"].split(":")
        if os.geteuid() == 0:
            become = ["setpriv", "--reuid", user, "--regid", group, "--clear-groups"]
            become += ["--inh-caps=-all", "--bounding-set=-all"]
        else:
            become = []
            options += ["--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL"]
        return [*self._entry, bubblewrap(), *options, *self._mounts(), *become, *command]

    def _mounts(self):
        mounts = ["--dev", "/dev", "--proc", "/proc"]

        def bind(kind, source, target):
            # Or bubblewrap would make the parents for root alone.
            for parent in reversed(Path(target).parents[:-1]):
                mounts.extend(["--dir", parent])
            mounts.extend([kind, source, target])

        for folder in ("/dev/shm", *self.service.get("tmpfs", ())):  # Docker always gives the first
            mounts += ["--perms", "1777", "--tmpfs", folder]
        for folder in (*SYSTEM_FOLDERS, *self._image.programs):
            bind("--ro-bind-try", folder, folder)
        bind("--ro-bind", self._hosts, "/etc/hosts")
        for folder, copy in self._image.folders.items():
            bind("--ro-bind", copy, folder)
        for mount in sorted(self.service["volumes"], key=lambda mount: mount["target"]):
            kind = "--ro-bind" if mount.get("read_only") else "--bind"
            bind(kind, self._volumes / mount["source"], mount["target"])
        for config in self.service.get("configs", ()):
            file = self._configs[config["source"]]["file"]
            bind("--dev-bind" if file == os.devnull else "--ro-bind", file, f"/{config['source']}")
        return [*mounts, "--remount-ro", "/"]
