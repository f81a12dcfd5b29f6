"""`python -m benchmarks [SUITE ...]` prints each suite's results as a Markdown table."""

import argparse
from importlib import import_module

SUITES = (
    "library",
    "serving",
    "validation",
    "quality",
    "monitor",
    "uploads",
    "report",
    "scaling",
    "isolation",
    "soak",
    "growth",
    "interfaces",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
chosen = parser.parse_args().suites or SUITES
if unknown := set(chosen) - set(SUITES):
    parser.error(f"no suite is called {', '.join(unknown)}")
for suite in chosen:
    print(f"\n## {suite}\n", flush=True)
    import_module(f"benchmarks.{suite}").main()
