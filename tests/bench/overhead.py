"""What many rules, a second thread, or being scraped add to the CPU of a GET that passes through."""

from argparse import Namespace
from dataclasses import replace

from variants import PLAIN_GET, compare

# The keys that are read match none of these, but begin as they do, so the search for a rule cannot end at once.
RULES = ", ".join(f"{{name: r{n}, match: 'key:{n:04}:*', strategy: bucketed_hash, split_at: 0}}" for n in range(1000))
VARIANT = replace(PLAIN_GET, baseline=PLAIN_GET.name, target=1.1)
SCENARIOS = [
    replace(VARIANT, name="1000-rules", proxy="ruled", rule=RULES, split_key="key:0999:probe"),
    replace(VARIANT, name="two-threads", proxy="on two cores", threads=2, cores=2),
    replace(VARIANT, name="two-threads-one-core", proxy="on one core", threads=2),
    replace(VARIANT, name="metrics", proxy="scraped", scraped=True, target=1.02),
]
NAMES = [scenario.name for scenario in SCENARIOS]


def run(names: list[str], options: Namespace) -> None:
    compare([PLAIN_GET, *(scenario for scenario in SCENARIOS if scenario.name in names)], options)
