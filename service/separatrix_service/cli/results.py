"""How commands give their results: a few lines for people, and files that are whole or absent."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from separatrix import SeparatrixError
from separatrix_service.tables import Source


def add_output_argument(parser: argparse.ArgumentParser, *, required: bool) -> None:
    def page_or_json(text: str) -> Path:
        if (path := Path(text)).suffix.lower() not in (".html", ".json"):
            raise argparse.ArgumentTypeError(f"{text!r} must end in .html or .json")
        return path

    about = "An .html file for a page, or a .json file for its figures."
    parser.add_argument(
        "-o", "--output", type=page_or_json, required=required, metavar="FILE", help=about
    )


def refuse_to_replace(output: Path | None, inputs: list[Source]) -> None:
    if output and output.resolve() in [source.data for source in inputs]:
        raise SeparatrixError("output_is_input", "The output would replace an input. Rename it.")


def write_result(path: Path, result: Callable[[], Any], page: Callable[[], str]) -> None:
    with whole_or_absent(path) as file:
        if path.suffix.lower() == ".html":
            file.write(page().encode())
        else:
            layout = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
            file.write(orjson.dumps(result(), option=layout))


@contextmanager
def whole_or_absent(path: Path | None) -> Iterator[BinaryIO]:
    """The file appears, or replaces an older one, only once all of it is written."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if not path.parent.is_dir():
        raise NotADirectoryError(f"There is no folder {path.parent}. Make it first.")
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def print_summary(title: str, lines: dict[str, str]) -> None:
    print(title, *(f"  {name:<12}{text}" for name, text in lines.items()), sep="\n")


def figures(metrics: dict[str, Any]) -> dict[str, str]:
    """The headline metrics, each with its interval if it has one."""
    lines = {}
    for name in ("accuracy", "auc", "log_loss"):
        if metrics[name] is not None:
            lines[name] = with_interval(metrics[name], metrics["intervals"].get(name))
    return lines


def with_interval(value: float, limits: Any, form: str = ".3f") -> str:
    if not limits or None in limits:
        return f"{value:{form}}"
    return f"{value:{form}} (95%: {limits[0]:{form}} to {limits[1]:{form}})"
