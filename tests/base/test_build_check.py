"""A clone refuses to run on compiled modules that were built from other sources."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tokenserve.base import build_check

KERNEL = "tokenserve/engine/kernels/encoder"

pytestmark = pytest.mark.skipif(not build_check.RECORD.exists(), reason="tokenserve was not built in a clone")


@pytest.fixture
def source(tmp_path):
    """A copy of this clone's sources, with the record of their build."""
    left_out = shutil.ignore_patterns("*.so", "__pycache__", "static")
    (tmp_path / "setup.py").touch()
    return Path(shutil.copytree(build_check.SOURCE, tmp_path / "service", ignore=left_out))


def import_error(source):
    command = [sys.executable, "-S", "-c", "import tokenserve"]
    return subprocess.run(command, cwd=source, env=os.environ | {"PYTHONPATH": ""}, capture_output=True).stderr.decode()


@pytest.mark.parametrize("suffix", [".pyx", ".pxd"])
def test_an_edit_stops_the_import_until_it_is_undone(source, suffix):
    path = source / (KERNEL + suffix)
    path.write_text((text := path.read_text()) + "\n")
    assert f"{path} has changed since it was compiled. Run `make compile`" in import_error(source)
    path.write_text(text)
    assert "make compile" not in import_error(source)


def test_a_deleted_source_stops_the_import(source):
    (path := source / f"{KERNEL}.pyx").unlink()
    assert f"{path} has been moved or deleted" in import_error(source)


def test_modules_of_unknown_origin_stop_the_import_in_a_clone_only(source):
    (source / build_check.RECORD.name).unlink()
    assert "has not been compiled" in import_error(source)
    (source.parent / "setup.py").unlink()
    assert "make compile" not in import_error(source)
