import importlib.metadata
import runpy
import subprocess

import pytest
from conftest import ROOT

import dynainfer

builder = runpy.run_path(ROOT / "python/build_wheel.py")


@pytest.mark.parametrize(
    ("described", "version"),
    [
        ("v1.2.3", "1.2.3"),
        ("v1.2.3-rc.1", "1.2.3rc1"),
        ("v1.2.3-4-gabc1234-dirty", "1.2.3+4.gabc1234.dirty"),
        ("67d729f", "0+67d729f"),
        ("", "0"),
    ],
)
def test_versions(described, version):
    assert builder["python_version"](described) == version


def test_the_wheel_is_whole():
    assert importlib.metadata.version("dynainfer") == dynainfer.__version__
    files = {path.name: path for path in importlib.metadata.files("dynainfer")}
    assert {"py.typed", "LICENSE", "THIRD-PARTY-LICENSES"} <= files.keys()
    assert builder["digest"](files["_process.py"].read_binary()) == files["_process.py"].hash.value
    assert "kernels" in subprocess.check_output(["dynainfer", "--version"], text=True)
