"""`separatrix copy`: back up, restore or move a store."""

import argparse

from separatrix import SeparatrixError
from separatrix_service.cli.stores import tell
from separatrix_service.store import Store, copy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="The store to read.")
    parser.add_argument(
        "destination", metavar="DESTINATION", help="The store to add to. It loses no version."
    )


def run(args: argparse.Namespace) -> None:
    source, destination = Store(args.source, create=False), Store(args.destination)
    if source.root == destination.root:
        raise SeparatrixError("same_store", "The two stores are the same. Name another.")
    tell(copy(source, destination), "Copied")
