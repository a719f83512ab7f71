"""The guard would pass whatever happened if both sides ran the same code."""

from pathlib import Path

from tests.release.versions import NEW, OLD, RELEASE_VENV, ROOT

PRINT_LOCATION = "import json, tokenserve; print(json.dumps(tokenserve.__file__))"


def test_the_release_cannot_import_the_working_tree():
    source = ROOT / "service"
    location = OLD.python_output("-c", PRINT_LOCATION, env={"PYTHONPATH": str(source)}, cwd=source)
    assert Path(location).resolve().is_relative_to(RELEASE_VENV.resolve())


def test_the_new_version_is_the_working_tree(tmp_path):
    location = NEW.python_output("-c", PRINT_LOCATION, cwd=tmp_path)
    assert Path(location).resolve().is_relative_to(ROOT / "service")
