"""`separatrix report`: write a version's statistical study, with no server."""

import argparse

from separatrix_service import scoring
from separatrix_service.cli.files import add_option_arguments, options_of
from separatrix_service.cli.results import add_output_argument, write_result
from separatrix_service.cli.stores import add_store_argument
from separatrix_service.options import ANALYSIS
from separatrix_service.store import Store
from separatrix_service.versions import Version


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="A model's name, or name@version.")
    add_output_argument(parser, required=True)
    add_store_argument(parser)
    add_option_arguments(parser, ANALYSIS)


def run(args: argparse.Namespace) -> None:
    decision, store = options_of(args, ANALYSIS).core, Store(args.store, create=False)
    version = Version.load(store, ref := str(store.resolve(args.ref)))
    write_result(
        args.output,
        lambda: scoring.analysis(version, decision),
        lambda: scoring.report(version, store.card(ref), decision),
    )
    print(f"Wrote the study of {ref} to {args.output}")
