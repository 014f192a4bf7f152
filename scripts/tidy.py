"""Runs clang-tidy on the given files, skipping those that have passed with the same inputs.

A pass is remembered as an empty file in the user's cache directory. Its name is a hash of the tool's
version and settings, the compiler flags, the source and every project header that it includes. No
path of the checkout goes into it, so all clones share their passes.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keyfan" / "tidy"


def fingerprint(source: Path, entry: dict[str, str], tool_version: str) -> str:
    command = shlex.split(entry["command"])
    flags = command[: command.index("-o")]
    rule = subprocess.run([*flags, "-MM", source], cwd=entry["directory"], capture_output=True, text=True)
    headers = [Path(entry["directory"], name) for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    settings = [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]

    digest = hashlib.sha256(f"{tool_version}{flags}{source}{rule.stderr}".replace(str(ROOT), "").encode())
    for path in [source, *headers, *settings]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True, help="the clang-tidy program")
    parser.add_argument("--build", required=True, type=Path, help="the directory of compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path, help="a header stands for the source of the same name")
    options = parser.parse_args()

    database = json.loads((options.build / "compile_commands.json").read_text())
    entries = {Path(entry["file"]).resolve(): entry for entry in database}
    sources = sorted({file.resolve().with_suffix(".cpp") for file in options.files} & entries.keys())
    tool_version = subprocess.check_output([options.tool, "--version"], text=True)
    PASSES.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        record = PASSES / fingerprint(source, entries[source], tool_version)
        if record.exists():
            return True
        result = subprocess.run([options.tool, "--quiet", "-p", options.build, source], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        record.touch()
        return True

    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(check, sources)).count(False)
    print(f"clang-tidy: {len(sources) - failures} of {len(sources)} files pass")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
