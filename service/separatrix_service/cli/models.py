"""`separatrix models`: list the models, or one model's versions."""

import argparse
import sys

from separatrix_service.cli.stores import add_store_argument
from separatrix_service.store import Card, Store
from separatrix_service.versions import brief

FIGURES = ("accuracy", "auc", "log_loss")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="List this model's versions.")
    add_store_argument(parser)


def run(args: argparse.Namespace) -> None:
    store, every = Store(args.store, create=False), sys.maxsize
    page = store.models(0, every) if args.name is None else store.versions(args.name, 0, every)
    if not page.items:
        print(f"There are no models in {args.store}.")
        return
    entries = [brief(card, store) for card in page.items]
    rows = [["name", "version", "active", "created", "method", *FIGURES, "defaults"]]
    rows += map(_cells, entries)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    for entry in entries:
        if "error" in entry:
            print(entry["error"]["detail"], file=sys.stderr)


def _cells(entry: Card) -> list[str]:
    figures = [entry.get("validation", {}).get(name) for name in FIGURES]
    return [
        entry["name"],
        str(entry["version"] or "-"),
        "yes" if entry["active"] else "no",
        entry.get("created", "-").replace("+00:00", "Z"),
        entry.get("method", "damaged"),
        *("-" if figure is None else f"{figure:.3f}" for figure in figures),
        ", ".join(entry.get("decision", ())) or "-",
    ]
