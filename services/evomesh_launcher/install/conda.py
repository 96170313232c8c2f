"""Installs one conda-forge package, as `python -m evomesh_launcher.install.conda SPEC PREFIX`.

It runs as a process of its own because rattler's native threads cannot be cancelled by Ctrl-C,
and can crash an interpreter that is shutting down.
"""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from evomesh.errors import UserError
from evomesh.local_files.cache_dir import announce, sole_writer

COMPLETION_FILE = ".complete"


def is_installed(prefix: Path) -> bool:
    return (prefix / COMPLETION_FILE).exists()


def install(spec: str, prefix: Path) -> None:
    """Installs into the prefix. The child's progress is shown; its output is why it failed."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, spec, prefix],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if not is_installed(prefix):
        raise UserError(
            child.stdout.strip()
            or f"Installing {spec} stopped with status {child.returncode}; run the command again."
        )


async def _solve_and_link(spec: str, prefix: Path) -> None:
    import rattler
    from rattler import exceptions

    downloads = prefix.parent / "downloads"
    try:
        packages = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(downloads / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(package.size or 0 for package in packages) / 1e6
        announce(f"Downloading {len(packages)} packages ({megabytes:.0f} MB) into {prefix}")
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except exceptions.SolverError as error:
        raise UserError(
            f"conda-forge has no '{spec}' for this machine; install it yourself, on PATH."
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"Could not get '{spec}' from conda-forge ({cause}); "
            "check the network and the free disk space, or install it yourself, on PATH."
        ) from error


def _install_once(spec: str, prefix: Path) -> None:
    with sole_writer(prefix):
        if is_installed(prefix):
            return
        # A prefix cannot be built elsewhere and renamed: its path is written into its files.
        shutil.rmtree(prefix, ignore_errors=True)
        announce(f"Looking up '{spec}' on conda-forge (first start only)")
        asyncio.run(_solve_and_link(spec, prefix))
        (prefix / COMPLETION_FILE).touch()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _install_once(sys.argv[1], Path(sys.argv[2]))
    except UserError as failure:
        print(failure, flush=True)
        os._exit(1)
    os._exit(0)
