"""`separatrix evaluate`: validate a stored version on labelled files, with no server."""

import argparse
from typing import Any, cast

from separatrix import Notice
from separatrix_service.cli.files import add_option_arguments, options_of, sources_of, warn
from separatrix_service.cli.results import (
    add_output_argument,
    figures,
    print_summary,
    refuse_to_replace,
    with_interval,
    write_result,
)
from separatrix_service.cli.stores import add_store_argument
from separatrix_service.limits import command_line_limits
from separatrix_service.scoring.evaluation import EVALUATE, evaluation
from separatrix_service.store import Store
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version
lazy from separatrix_service.report import render_evaluation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="A model's name, or name@version.")
    parser.add_argument("data", nargs="+", metavar="DATA", help="Files, or quoted globs.")
    add_output_argument(parser, required=False)
    add_store_argument(parser)
    add_option_arguments(parser, EVALUATE)


def run(args: argparse.Namespace) -> None:
    options, sources = options_of(args, EVALUATE), sources_of(args.data)
    refuse_to_replace(args.output, sources)
    version = Version.load(store := Store(args.store, create=False), args.ref)
    given = options.own.model_dump(exclude_unset=True) | options.core
    uploads = [Upload(source, (), given) for source in sources]
    answer, decision = evaluation(version, uploads, command_line_limits(), store)
    ref = version.ref
    if args.output:
        card = cast(Any, store.card(ref))
        write_result(args.output, lambda: answer, lambda: render_evaluation(card, answer, decision))
    at = ", at the priors in force" if "priors" in decision else ""
    print_summary(f"Evaluated {ref} on {answer['rows']:,.0f} rows{at}", figures(answer))
    if comparison := answer.get("comparison"):
        print_summary(f"{ref} minus {comparison['against']}", _differences(comparison))
    warn(Notice(**warning) for warning in answer["warnings"])


def _differences(comparison: dict[str, Any]) -> dict[str, str]:
    lines = {
        name: with_interval(found["difference"], found["interval"], "+.3f")
        for name in ("accuracy", "log_loss")
        if (found := comparison[name])["difference"] is not None
    }
    return lines | {"agreement": f"{comparison['agreement']:.1%}"}
