"""Only the engine reaches into its kernels.

import-linter has the same rule, but it knows only .py files. It reads neither Cython nor stubs, and it overlooks
Python that imports a name from a compiled module. So this test reads all of those.
"""

import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "service"
ENGINE = SOURCE / "tokenserve" / "engine"
IMPORT = re.compile(r"^[ \t]*(?:from +(\S+) +)?c?import +(\([^)]*\)|.*)", re.MULTILINE)


def imports_kernels(code, package):
    for module, names in IMPORT.findall(code):
        prefix = resolve_name(module, package) + "." if module else ""
        for name in re.findall(r"[\w.*]+", names):
            if f"{prefix}{name}.".startswith("tokenserve.engine.kernels."):
                return True
    return False


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from tokenserve.engine.kernels.base.memory cimport Pages", True),
        ("from tokenserve.engine.kernels.chain.stage import Stage", True),
        ("cimport tokenserve.engine.kernels.base.memory as memory", True),
        ("from ...engine.kernels.base cimport memory", True),
        ("from tokenserve.engine import (\n    Encoder,\n    kernels,\n)", True),
        ("from tokenserve.engine.kernel_api cimport Pages", False),
        ("from .counting cimport WordCounts", False),
    ],
)
def test_each_way_of_importing_is_seen(code, expected):
    assert imports_kernels(code, "tokenserve.training.kernels") == expected


def test_code_outside_the_engine_uses_its_fronts():
    files = [path for suffix in ("py", "pyi", "pyx", "pxd", "pxi") for path in SOURCE.rglob(f"*.{suffix}")]
    packages = {path: ".".join(path.parent.relative_to(SOURCE).parts) for path in files if ENGINE not in path.parents}
    assert packages
    assert [path for path, package in packages.items() if imports_kernels(path.read_text("utf-8"), package)] == []
