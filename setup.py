"""Builds the compiled modules. Everything else about the package is in pyproject.toml.

There are two kinds. A kernel is a .pyx file. A Python module that every short request, or every line of a log, passes
through is compiled as it stands if it has a .pxd file beside it. That gives the C types of its attributes and of its
busiest methods.

Each core takes one module at a time, has Cython translate it to C in build/cython, and compiles that. A module is
built again only if the content of its sources or the way to build it has changed.
"""

import gc
import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import Cython
from Cython.Build.Dependencies import create_dependency_tree, cythonize
from Cython.Compiler.Main import CompilationOptions, Context
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("service")
UNUSED_BY_SERVER = {SOURCE / "tokenserve/billing/logs", SOURCE / "tokenserve/accelerating"}
TRANSLATED = Path("build/cython")
HEADERS = sorted(SOURCE.rglob("*.h"))
INCLUDE_FOLDERS = sorted({str(header.parent) for header in HEADERS})
# Cython puts its own helper functions in this module, and not in each module that uses them.
SHARED_MODULE = "tokenserve.base.cython_helpers"
RECIPE = Path(__file__).read_text(), Cython.__version__
JOBS = os.cpu_count() or 1
build_check = runpy.run_path(str(SOURCE / "tokenserve/base/build_check.py"))

FLAGS = ["-g0", "-pipe", "-Wno-unused-function", "-Wno-sign-compare", "-fno-strict-aliasing", "-fno-plt"]
FLAGS += ["-DCYTHON_COMPRESS_STRINGS=0"]
GCC_FLAGS = [
    # Cython gives this mark to the long functions that run once, when a module is imported.
    '-DCYTHON_SMALL_CODE=__attribute__((cold, optimize("O0")))',
    # gcc collects its own garbage only once it has this many kilobytes.
    "--param=ggc-min-heapsize=400000",
]
DIRECTIVES = {"language_level": 3, "auto_pickle": False}


@dataclass(frozen=True, eq=False)
class Kind:
    directives: dict[str, bool]
    flags: list[str]
    headers: str  # gcc reads these once, and not for each module.


PYTHON_H = "#define PY_SSIZE_T_CLEAN\n#include <Python.h>\n"
INTRINSICS_H = "#ifdef __x86_64__\n#include <immintrin.h>\n#elif defined(__aarch64__)\n#include <arm_neon.h>\n#endif\n"
KERNEL = Kind(
    directives={"boundscheck": False, "wraparound": False, "cdivision": True, "binding": False},
    # Fused multiply-add would round scores differently from the reference libraries.
    flags=["-ffp-contract=off"],
    headers=PYTHON_H + INTRINSICS_H,
)
PYTHON = Kind(
    # The annotations are for mypy. Cython would make stricter checks of them, and refuse subclasses.
    directives={"annotation_typing": False},
    # These modules have no long loops, so what slows them is the amount of code that a request passes through.
    # Less optimization would build them a third sooner, but they would run 5 to 10% more instructions.
    flags=[] if "-O0" in os.environ.get("CFLAGS", "") else ["-O2"],
    headers=PYTHON_H,
)


def kind_of(module: Extension) -> Kind:
    return KERNEL if module.sources and module.sources[0].endswith(".pyx") else PYTHON


def find_modules() -> list[Extension]:
    """The largest come first, so that the cores finish together."""
    paths = list(SOURCE.rglob("*.pyx"))
    # The sanitizers are for the kernels, and their build is slow enough without the rest.
    if "-fsanitize" not in os.environ.get("CFLAGS", ""):
        paths += [path for path in SOURCE.rglob("*.py") if path.with_suffix(".pxd").exists()]
    # `make run` does not wait for the Python modules that a server never uses. Until built, they run as Python.
    unused = {path for path in paths if path.suffix == ".py" and UNUSED_BY_SERVER.intersection(path.parents)}
    if os.environ.get("SERVER_ONLY") and not any(any(path.parent.glob(f"{path.stem}.*.so")) for path in unused):
        paths = [path for path in paths if path not in unused]
    paths.sort(key=lambda path: (-path.stat().st_size, path))
    modules = [Extension(".".join(path.relative_to(SOURCE).with_suffix("").parts), [str(path)]) for path in paths]
    return [Extension(SHARED_MODULE, []), *modules]


def checksums_of_sources(module: Extension) -> dict[str, int]:
    """The module's own file, the .pxd files of ours that it reads, and the C headers."""
    tree = create_dependency_tree(Context.from_options(CompilationOptions(include_path=[str(SOURCE)])), quiet=True)
    paths = {Path(path).resolve() for source in module.sources for path in tree.all_dependencies(source)}
    root = SOURCE.resolve()
    ours = [path for path in sorted(paths | {header.resolve() for header in HEADERS}) if path.is_relative_to(root)]
    return {str(path.relative_to(root)): build_check["checksum"](path) for path in ours}


def digest(*values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()[:16]


def translate(module: Extension, checksums: dict[str, int], processes: Executor) -> Path:
    """Gives the module's C. That is the same for every Python, compiler and CPU, so all builds share it."""
    c_file = TRANSLATED / f"{module.name}-{digest(checksums, RECIPE)}.c"
    if not c_file.exists():
        for outdated in TRANSLATED.glob(f"{module.name}-*.c"):
            outdated.unlink()
        with TemporaryDirectory(dir=TRANSLATED) as folder:
            translation = processes.submit(
                cythonize,
                [module],
                build_dir=folder,
                include_path=[str(SOURCE), str(TRANSLATED)],
                compiler_directives=DIRECTIVES | kind_of(module).directives,
                shared_utility_qualified_name=SHARED_MODULE,
                quiet=True,
            )
            Path(translation.result()[0].sources[0]).replace(c_file)
    return c_file


class BuildModules(build_ext):
    def run(self) -> None:
        if self.inplace:
            self.build_lib, self.record_file = str(SOURCE), Path(build_check["RECORD"])
        else:
            self.record_file = Path(self.build_temp, "compiled.json")
        # The linker would otherwise compare times, and the record has already decided what to build.
        self.rebuild_all, self.force = self.force, True
        super().run()

    def copy_extensions_to_source(self) -> None:
        """An in-place build has written them there."""

    def build_extensions(self) -> None:
        self.remove_modules_without_source()
        recipe = digest(RECIPE, self.compiler.compiler_so, sys.version)
        wanted = {each.name: {"recipe": recipe, "sources": checksums_of_sources(each)} for each in self.extensions}
        record = json.loads(self.record_file.read_text()) if self.record_file.exists() else {}
        stale = [
            module
            for module in self.extensions
            if self.rebuild_all or record.get(module.name) != wanted[module.name] or not self.target(module).exists()
        ]
        # Until a module is built, the record says that it matches no source, in case the build is stopped.
        record = wanted | {each.name: {"sources": dict.fromkeys(wanted[each.name]["sources"])} for each in stale}
        self.write_record(record)
        try:
            for module in self.build(stale, {name: wanted[name]["sources"] for name in wanted}):
                record[module.name] = wanted[module.name]
        finally:
            self.write_record(record)

    def build(self, modules: list[Extension], checksums: dict[str, dict[str, int]]) -> Iterator[Extension]:
        """Yields the modules as they are finished."""
        # To cimport one of cpython's modules, Cython reads the package's own .pxd, which cimports forty more.
        # That would be half of its work, so it finds an empty one first.
        (TRANSLATED / "cpython").mkdir(parents=True, exist_ok=True)
        (TRANSLATED / "cpython/__init__.pxd").touch()
        # The processes are forked, because a new one would run setup() again. Cython makes many objects and little
        # garbage, so they seldom look for any.
        processes = ProcessPoolExecutor(JOBS, multiprocessing.get_context("fork"), gc.set_threshold, (500_000,))
        with TemporaryDirectory() as folder, processes, ThreadPoolExecutor(JOBS) as threads:
            processes.submit(int)  # The first task forks them all, which is not safe once there are threads.
            counts = Counter(map(kind_of, modules))
            flags = {kind: threads.submit(self.flags_for, kind, count, folder) for kind, count in counts.items()}

            def build_one(module: Extension) -> Extension:
                c_file = str(translate(module, checksums[module.name], processes))
                options = {"include_dirs": INCLUDE_FOLDERS, "extra_postargs": flags[kind_of(module)].result()}
                objects = self.compiler.compile([c_file], folder, **options)
                self.compiler.link_shared_object(objects, str(self.target(module)))
                return module

            yield from threads.map(build_one, modules)

    def flags_for(self, kind: Kind, modules: int, folder: str) -> list[str]:
        command, flags = self.compiler.compiler_so, FLAGS + kind.flags
        if b"Free Software Foundation" not in subprocess.run([*command, "--version"], capture_output=True).stdout:
            return flags
        flags += GCC_FLAGS
        if modules < 4:
            return flags
        # A precompiled header holds the flags that it was compiled with, so kinds cannot share one.
        header = Path(folder, f"{digest(flags)}.h")
        header.write_text(kind.headers)
        includes = [f"-I{include}" for include in self.include_dirs]
        subprocess.run([*command, *includes, *flags, "-c", header, "-o", f"{header}.gch"], check=True)
        return [*flags, "-include", str(header)]

    def remove_modules_without_source(self) -> None:
        """What an earlier build left would still be imported, or be packed into a wheel."""
        built, targets = Path(self.build_lib), set(map(self.target, self.extensions))
        for path in built.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")):
            if path not in targets:
                path.unlink()
        for path in built.rglob("*.py"):
            if path.parent != built / "tokenserve/vocabularies" and not (SOURCE / path.relative_to(built)).exists():
                path.unlink()

    def target(self, module: Extension) -> Path:
        return Path(self.get_ext_fullpath(module.name))

    def write_record(self, record: dict[str, dict]) -> None:
        self.record_file.parent.mkdir(parents=True, exist_ok=True)
        self.record_file.write_text(json.dumps(record))


setup(
    packages=[*find_packages(str(SOURCE)), "tokenserve.vocabularies"],
    ext_modules=find_modules(),
    cmdclass={"build_ext": BuildModules},
)
