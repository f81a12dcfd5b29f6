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
from separatrix_service.cluster import connected
from separatrix_service.limits import command_line_limits
from separatrix_service.options import TRAIN
from separatrix_service.store import Card, Origin, Store
from separatrix_service.training import add_version, describing, fit_tables

SCHEMES = {"loo": "leave-one-out", "kfold": "{folds}-fold", "holdout": "holdout"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The model's name.")
    add_shared_arguments(parser, TRAIN)


def run(args: argparse.Namespace) -> None:
    options, sources, store = options_of(args, TRAIN), sources_of(args.data), Store(args.store)
    store.repeated(args.name, None)  # Refuses an unusable name before any work is done.
    with (
        describing(sources) as described,
        connected(args.cluster) as cluster,
        progress_bar() as progress,
    ):
        version = fit_tables(sources, options, command_line_limits(), progress, cluster)
        data = described(version.rows)
    card = add_version(store, args.name, version, options, Origin("train"), data=data)
    print(f"Stored {args.name}@{card['version']} in {args.store}\n{_summary(card)}")
    warn(Notice(**warning) for warning in card["warnings"])


def _summary(card: Card) -> str:
    options, validation = card["options"], card["validation"]
    tuned = {"pooling": options["pooling"] % 1, "shrinkage": options["shrinkage"]}
    tuned["temperature"] = card["temperature"] * (card["temperature"] != 1)
    lines = {
        "method": ", ".join([card["method"], *(f"{k} {v:.3g}" for k, v in tuned.items() if v)]),
        "rows": f"{sum(card['class_counts'].values()):,.0f}",
        "classes": f"{len(card['classes']):,}: {listed(card['classes'], 5)}",
        "features": f"{len(card['features']):,}: {listed(card['features'], 5)}",
    }
    if validation:
        names = [name for name in ("accuracy", "auc", "log_loss") if validation[name] is not None]
        figures = ", ".join(f"{name} {validation[name]:.3f}" for name in names)
        lines["validation"] = f"{SCHEMES[validation['method']].format_map(validation)}: {figures}"
    return "\n".join(f"  {name:<11}{text}" for name, text in lines.items())
