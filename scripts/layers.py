"""Checks that src includes and imports only along its layers, and that no form is named outside its folder."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# A folder may use itself and those before it.
LAYERS = "io resp config cluster rules parts engine forms multikey cache upkeep insight session migrate app".split()
# Any other folder in src/forms is a form.
SHARED_BY_FORMS = {"fields", "locking", "splitting", "stores"}
REGISTRY = Path("forms/registry.cpp")


def form_of(path: Path) -> str | None:
    is_form = path.parts[0] == "forms" and len(path.parts) > 2 and path.parts[1] not in SHARED_BY_FORMS
    return path.parts[1] if is_form else None


def used_by(text: str) -> list[Path]:
    imports = [name for line in re.findall(r"^-- imports: (.*)", text, re.M) for name in line.split()]
    return [Path(name) for name in [*re.findall(r'^#include "(.*/.*)"', text, re.M), *imports]]


def faults_in(path: Path) -> list[str]:
    if path.parts[0] not in LAYERS:
        return [f"{path.parts[0]} is no layer; add it to scripts/layers.py"]
    faults = []
    for used in used_by((SOURCE / path).read_text()):
        if used.parts[0] not in LAYERS[: LAYERS.index(path.parts[0]) + 1]:
            faults.append(f"uses {used}, which is in a later layer")
        elif form_of(used) not in (None, form_of(path)) and path != REGISTRY:
            faults.append(f"uses {used}; reach a form through its interface")
    return faults


def main() -> int:
    paths = sorted(path.relative_to(SOURCE) for kind in ("cpp", "hpp", "lua") for path in SOURCE.rglob(f"*.{kind}"))
    faults = [f"src/{path}: {fault}" for path in paths for fault in faults_in(path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
