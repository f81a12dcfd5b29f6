"""`separatrix check`: verify a store, and rebuild what can be rebuilt."""

import argparse

from separatrix_service.cli.stores import add_store_argument, tell
from separatrix_service.store import Store, check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repair",
        action="store_true",
        help="Rebuild state files that are missing, damaged or behind. No version is removed.",
    )
    add_store_argument(parser)


def run(args: argparse.Namespace) -> None:
    tell(check(Store(args.store, create=False), repair=args.repair), "Verified")
