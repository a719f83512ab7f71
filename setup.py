"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCE = Path("service")
HEADERS = SOURCE / "tokenserve" / "engine" / "kernels" / "base"
JOBS = os.cpu_count() or 1

extensions = [
    Extension(
        ".".join(path.relative_to(SOURCE).with_suffix("").parts),
        [str(path)],
        include_dirs=[str(HEADERS)],
        depends=[str(header) for header in HEADERS.glob("*.h")],
        # Fused multiply-add would round scores differently from the reference libraries.
        extra_compile_args=[
            "-g0",
            "-Wno-sign-compare",
            "-Wno-unused-function",
            "-ffp-contract=off",
            "-fno-strict-aliasing",
        ],
    )
    for path in sorted(SOURCE.rglob("*.pyx"))
]

setup(
    packages=[*find_packages(str(SOURCE)), "tokenserve.vocabularies"],
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=[str(SOURCE)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    ),
    options={"build_ext": {"parallel": JOBS}},
)
