"""Builds the compiled modules. Everything else about the package is in pyproject.toml.

There are two kinds. A kernel is a .pyx file. A Python module that every short request passes through is compiled as it
stands if it has a .pxd file beside it, which gives the C types of its attributes and of its busiest methods.
"""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCE = Path("service")
HEADERS = SOURCE / "tokenserve" / "engine" / "kernels" / "base"
JOBS = os.cpu_count() or 1

# Fused multiply-add would round scores differently from the reference libraries.
KERNEL_FLAGS = ["-Wno-sign-compare", "-ffp-contract=off"]
KERNEL_DIRECTIVES = {"boundscheck": False, "wraparound": False, "cdivision": True, "binding": False}
# These modules have no long loops, so what slows them is the amount of code that a request passes through.
PYTHON_FLAGS = ["-O2", "-fno-plt"]
# The annotations of a Python module are for mypy. Cython would make stricter checks of them, and refuse subclasses.
PYTHON_DIRECTIVES = {"annotation_typing": False}


def compiled(paths: list[Path], flags: list[str], directives: dict[str, bool]) -> list[Extension]:
    extensions = [
        Extension(
            ".".join(path.relative_to(SOURCE).with_suffix("").parts),
            [str(path)],
            include_dirs=[str(HEADERS)],
            depends=[str(header) for header in HEADERS.glob("*.h")],
            extra_compile_args=["-g0", "-Wno-unused-function", "-fno-strict-aliasing", *flags],
        )
        for path in sorted(paths)
    ]
    return cythonize(
        extensions,
        build_dir="build/cython",
        include_path=[str(SOURCE)],
        compiler_directives={"language_level": 3, "auto_pickle": False, **directives},
    )


kernels = list(SOURCE.rglob("*.pyx"))
typed_modules = [path for path in SOURCE.rglob("*.py") if path.with_suffix(".pxd").exists()]
# The sanitizers are for the kernels, and their build is slow enough without the rest.
if "-fsanitize" in os.environ.get("CFLAGS", ""):
    typed_modules = []

setup(
    packages=[*find_packages(str(SOURCE)), "tokenserve.vocabularies"],
    ext_modules=[
        *compiled(kernels, KERNEL_FLAGS, KERNEL_DIRECTIVES),
        *compiled(typed_modules, PYTHON_FLAGS, PYTHON_DIRECTIVES),
    ],
    options={"build_ext": {"parallel": JOBS}},
)
