"""What `train` and `predict` share: files, flags, and the terminal."""

import argparse
import glob
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from tqdm import tqdm

from separatrix import Notice, Progress, SeparatrixError, listed
from separatrix_service.cli.stores import add_store_argument
from separatrix_service.options import Options, OptionSet
from separatrix_service.tables import Source, format_of


def add_shared_arguments(parser: argparse.ArgumentParser, accepted: OptionSet[Any]) -> None:
    parser.allow_abbrev = False
    parser.add_argument("data", nargs="+", metavar="DATA", help="Files, or quoted globs.")
    add_store_argument(parser)
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="A Dask scheduler, or `local` to start one."
    )
    add_option_arguments(parser, accepted)


def add_option_arguments(parser: argparse.ArgumentParser, accepted: OptionSet[Any]) -> None:
    for name, field in accepted.fields.items():
        several = accepted.takes_several(name)
        parser.add_argument(
            *dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]),
            dest=f"option_{name}",
            action="extend",
            nargs="+" if several else 1,
            metavar="CLASS:VALUE" if name in ("priors", "threshold") else "VALUE",
            help=(field.description or "").replace("%", "%%"),
        )


def options_of[Own: BaseModel](args: argparse.Namespace, accepted: OptionSet[Own]) -> Options[Own]:
    given = {name: getattr(args, f"option_{name}") or () for name in accepted.fields}
    return accepted.parse([(name, text) for name, texts in given.items() for text in texts])


def sources_of(patterns: Iterable[str]) -> list[Source]:
    """Each file once, in the order given; a glob's files in the order of their names."""
    found: dict[Path, Source] = {}
    for pattern in patterns:
        names = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not (files := [name for name in names if Path(name).is_file()]):
            raise SeparatrixError(
                "no_such_file",
                f"No file matches {listed([pattern])}. Name files, or a glob such as 'data/*.csv'.",
            )
        for name in files:
            path = Path(name).resolve()
            found.setdefault(path, Source(path, format_of(None, name), name))
    return list(found.values())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown only on a terminal."""
    shape = "{desc:<11}{percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    tqdm.set_lock(threading.RLock())  # Its own lock would start a process to watch over it.
    with tqdm(total=1.0, bar_format=shape, disable=None, leave=False) as bar:

        def show(share: float, stage: str) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)

        yield show


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        print(f"warning: {notice.message}", file=sys.stderr)
