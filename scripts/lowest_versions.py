"""Prints a pin at its lower bound for each requirement in pyproject.toml: the build's, the package's and the extras'.

Pins are used in place of a resolver's "lowest" mode, which moves to a later version in silence when bounds conflict.
"""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def lowest(requirement: Requirement) -> str:
    bounds = [each.version for each in requirement.specifier if each.operator in (">=", "==", "~=")]
    if len(bounds) != 1:
        sys.exit(f"{requirement} should have one lower bound")
    return f"{requirement.name}=={bounds[0]}"


def main() -> None:
    document = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    project = document["project"]
    groups = [document["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()]
    for requirement in (Requirement(line) for group in groups for line in group):
        if requirement.marker and not requirement.marker.evaluate():
            print(f"Not checked on this Python: {requirement}", file=sys.stderr)
        elif requirement.name != project["name"]:
            print(lowest(requirement))


if __name__ == "__main__":
    main()
