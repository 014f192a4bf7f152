"""Measures keyfan on processes of its own. docs/reference/performance.md describes each suite's method."""

import argparse
import os
import shutil
import signal
import sys
from pathlib import Path

import allocations
import autopilot
import clients
import cliffs
import costs
import databases
import gain
import hot
import idle
import latency
import links
import memory
import moves
import overhead
import popularity
import scaling
import speed
import stalls
import transactions
from lab import Failure

# A suite is a module with NAMES, its scenarios, and run(names, options), which prints its tables.
SUITES = {
    "speed": speed,
    "latency": latency,
    "clients": clients,
    "overhead": overhead,
    "allocations": allocations,
    "hot": hot,
    "autopilot": autopilot,
    "popularity": popularity,
    "stalls": stalls,
    "links": links,
    "cliffs": cliffs,
    "gain": gain,
    "costs": costs,
    "idle": idle,
    "transactions": transactions,
    "databases": databases,
    "scaling": scaling,
    "memory": memory,
    "moves": moves,
}


def parse_options() -> argparse.Namespace:
    choices = "; ".join(f"{name} ({', '.join(suite.NAMES)})" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"or a whole suite: {choices}. Default: all")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    parser.add_argument("--operations", type=int, help="per sample (default: the suite's own)")
    parser.add_argument("--size", type=float, default=1.0, help="scales the numbers of keys and elements (default: 1)")
    parser.add_argument("--keyfan", type=Path, default=Path(__file__).resolve().parents[2] / "build" / "keyfan")
    parser.add_argument("--against", type=Path, metavar="KEYFAN", help="a second keyfan binary, run beside the peers")
    predixy = os.environ.get("PREDIXY") or None
    parser.add_argument("--predixy", type=Path, default=predixy, help="its binary, as one more peer (default: $PREDIXY)")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="also draw the results there, as SVG")
    options = parser.parse_args()
    if unknown := set(options.names).difference(SUITES, *(suite.NAMES for suite in SUITES.values())):
        parser.error(f"no scenario is called {', '.join(sorted(unknown))}; choose from {choices}")
    if options.rounds < 1 or (options.operations is not None and options.operations < 1):
        parser.error("--rounds and --operations must be positive")
    if not 0.001 <= options.size <= 10:
        parser.error("--size must be from 0.001 to 10")
    for name in ("keyfan", "against", "predixy"):
        if binary := getattr(options, name):
            if not (found := shutil.which(binary.absolute()) or shutil.which(binary)):
                parser.error(f"--{name}: {binary} is not a program")
            setattr(options, name, Path(found).resolve())
    return options


def main() -> None:
    options = parse_options()
    wanted = set(options.names or SUITES)
    for suite_name, suite in SUITES.items():
        if names := [name for name in suite.NAMES if wanted & {name, suite_name}]:
            suite.run(names, options)
            print(flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
