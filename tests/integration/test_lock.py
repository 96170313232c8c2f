import os
import shutil
import subprocess
import sys

import pytest

from tests.support.manual import ROOT

PLATFORMS = ["x86_64-apple-darwin", "aarch64-apple-darwin"]
PLATFORMS += ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28"]


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH")
@pytest.mark.parametrize("platform", PLATFORMS)
def test_lock_installs_without_a_compiler(platform, tmp_path):
    command = ["uv", "sync", "--frozen", "--dry-run", "--offline", "--python", sys.executable]
    command += ["--python-platform", platform, "--no-build", "--no-install-project"]
    command += ["--no-install-package", "nkeys"]  # pure Python, but published as source only
    where = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "new"), "MACOSX_DEPLOYMENT_TARGET": "13.0"}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | where, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "+ onnxruntime==" in done.stderr  # a marker that is never true would pass too
