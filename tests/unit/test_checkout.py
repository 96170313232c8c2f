"""A clone must hold the same files on any system."""

import filecmp
import subprocess

import pytest

from tests.support.manual import ROOT


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no clone")
def test_checkout_with_the_defaults_of_windows_is_the_same(tmp_path):
    def check_out(name, *options):
        command = ["git", *options, "checkout-index", "--all", f"--prefix={tmp_path / name}/"]
        subprocess.run(command, cwd=ROOT, check=True)
        return tmp_path / name

    unix = check_out("unix", "-c", "core.symlinks=true", "-c", "core.autocrlf=false")
    windows = check_out("windows", "-c", "core.symlinks=false", "-c", "core.autocrlf=true")
    files = [path.relative_to(windows) for path in windows.rglob("*") if path.is_file()]
    _, different, unreadable = filecmp.cmpfiles(unix, windows, files, shallow=False)
    assert files
    assert different + unreadable == []
