"""`separatrix predict`: score files with a stored version, with no server."""

import argparse
import sys
from itertools import chain
from pathlib import Path

import numpy as np

from separatrix_service.cli.files import (
    add_shared_arguments,
    options_of,
    progress_bar,
    sources_of,
    warn,
)
from separatrix_service.cli.results import refuse_to_replace, whole_or_absent
from separatrix_service.cluster import connected
from separatrix_service.limits import command_line_limits
from separatrix_service.options import PREDICT
from separatrix_service.scoring import score_partition, with_fixed_priors
from separatrix_service.store import Store
from separatrix_service.tables import Format, TableWriter, empty_table, format_of, partitions
from separatrix_service.versions import Version


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="A model's name, or name@version.")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="A .csv, .tsv, .parquet or .arrow file. Default: CSV on standard output.",
    )
    add_shared_arguments(parser, PREDICT)


def run(args: argparse.Namespace) -> None:
    options, sources = options_of(args, PREDICT), sources_of(args.data)
    refuse_to_replace(args.output, sources)
    format = format_of(None, args.output.name) if args.output else Format.CSV
    version = Version.load(Store(args.store, create=False), args.ref)
    hints = version.scoring_hints(options.own)
    counts, done = np.zeros(len(version.model.classes) + 1, int), 0

    with connected(args.cluster) as cluster, whole_or_absent(args.output) as file:
        pieces = partitions(
            sources,
            options.own,
            command_line_limits(),
            hints,
            cluster.split_bytes if cluster else None,
        )
        options, notices = with_fixed_priors(pieces, version, options)
        if cluster:
            batches = cluster.map_in_order(score_partition, pieces, version, options)
        else:
            batches = chain.from_iterable(
                score_partition(piece, version, options) for piece in pieces
            )
        first_of_each, size = (
            {notice.code: notice for notice in notices},
            sum(p.size for p in pieces),
        )
        with TableWriter(file, format) as writer, progress_bar() as progress:
            for batch in batches:
                writer.write(batch.columns)
                counts += np.bincount(batch.decided % len(counts), minlength=len(counts))
                first_of_each = {notice.code: notice for notice in batch.warnings} | first_of_each
                progress(min(1, (done := done + batch.source_bytes) / size), "scoring")
        if not counts.any():
            raise empty_table()

    names = [*map(repr, version.model.classes), "undecided"]
    tally = ", ".join(f"{names[k]} {counts[k]:,}" for k in np.argsort(-counts)[:10] if counts[k])
    print(
        f"Scored {counts.sum():,} rows with {version.name}@{version.number}: {tally}",
        file=sys.stderr,
    )
    warn(first_of_each.values())
