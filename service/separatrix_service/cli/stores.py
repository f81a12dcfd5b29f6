"""What the commands that open a store share."""

import argparse
import os
import sys
from collections.abc import Iterable

from separatrix_service.errors import ConflictError
from separatrix_service.store import Outcome


def add_store_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        default=os.environ.get("SEPARATRIX_STORE") or "models",
        help="A folder, or s3://bucket/prefix. Default: SEPARATRIX_STORE, or models.",
    )


def tell(outcomes: Iterable[Outcome], done: str) -> None:
    """Print each fault and repair as it is met, and then the totals. A fault fails the command."""
    models = versions = faults = 0
    for outcome in outcomes:
        for repair in outcome.repairs:
            print(repair)
        for fault in outcome.faults:
            print(fault, file=sys.stderr)
        models += bool(outcome.versions)
        versions += outcome.versions
        faults += len(outcome.faults)
    print(f"{done} {counted(versions, 'version')} of {counted(models, 'model')}.")
    if faults:
        raise ConflictError("store_damaged", f"Found {counted(faults, 'fault')}, listed above.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
