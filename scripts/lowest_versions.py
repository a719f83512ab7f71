"""Prints a pin at its lower bound for each requirement in pyproject.toml: the build's, the package's and the extras'.

Pins are used in place of a resolver's "lowest" mode, which moves to a later version in silence when bounds conflict.
"""

import re
import sys
import tomllib
from pathlib import Path

document = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
project = document["project"]
for group in (
    document["build-system"]["requires"],
    project["dependencies"],
    *project["optional-dependencies"].values(),
):
    for requirement in group:
        if bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement):
            print(f"{bound[1]}=={bound[2]}")
        elif not requirement.startswith(project["name"]):
            sys.exit(f"{requirement} should start with a lower bound")
