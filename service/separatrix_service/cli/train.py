"""`separatrix train`: add a version to the store, with no server."""

import argparse

from separatrix import Notice, listed
from separatrix_service.cli.files import (
    add_shared_arguments,
    options_of,
    progress_bar,
    sources_of,
    warn,
)
from separatrix_service.cli.results import figures, print_summary
from separatrix_service.cluster import connected
from separatrix_service.limits import command_line_limits
from separatrix_service.options import TRAIN
from separatrix_service.provenance import describing
from separatrix_service.store import Card, Origin, Store
from separatrix_service.training import add_version, fit_tables
from separatrix_service.versions import decision_of

HASHED_BYTES = 2**30
"""Hashing is slower than training, and would draw all of a cluster's data through this machine."""
SCHEMES = {"loo": "leave-one-out", "kfold": "{folds}-fold", "holdout": "holdout"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The model's name.")
    add_shared_arguments(parser, TRAIN)


def run(args: argparse.Namespace) -> None:
    options, sources, store = options_of(args, TRAIN), sources_of(args.data), Store(args.store)
    store.repeated(args.name, None)  # Refuses an unusable name before any work is done.
    with (
        describing(sources, HASHED_BYTES) as described,
        connected(args.cluster) as cluster,
        progress_bar() as progress,
    ):
        version = fit_tables(sources, options, command_line_limits(), progress, cluster)
        data = described(version.rows)
    card = add_version(store, args.name, version, options, Origin("train"), data=data)
    state = "" if options.own.activate else ", not active"
    print_summary(f"Stored {args.name}@{card['version']} in {args.store}{state}", _summary(card))
    warn(Notice(**warning) for warning in card["warnings"])


def _summary(card: Card) -> dict[str, str]:
    options, members = card["options"], card.get("members") or ()
    if len(members) > 1:
        details = [f"{member['method']} {member['weight']:.0%}" for member in members]
    else:
        tuned = {"pooling": (options["pooling"] or 0) % 1, "shrinkage": options["shrinkage"]}
        details = [f"{name} {value:.3g}" for name, value in tuned.items() if value]
    features = card.get("selected") or card["features"]
    lines = {
        "method": card["method"] + (f" ({', '.join(details)})" if details else ""),
        "rows": f"{sum(card['class_counts'].values()):,.0f}",
        "classes": f"{len(card['classes']):,}: {listed(card['classes'], 5)}",
        "features": f"{len(features):,}: {listed(features, 5)}",
    }
    if card.get("holds_rows"):
        lines["holds"] = "training rows, so guard an export as you would the data"
    if decision := decision_of(card):
        lines["defaults"] = ", ".join(f"{name} {value}" for name, value in decision.items())
    if not (validation := card["validation"]):
        return lines | {"validation": "none"}
    scheme = SCHEMES.get(validation["method"], validation["method"]).format_map(validation)
    scheme += ", at the stored priors" if "priors" in decision else ""
    return lines | {"validation": scheme} | figures(validation)
