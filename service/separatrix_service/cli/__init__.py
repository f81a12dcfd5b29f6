"""The `separatrix` command."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

lazy import separatrix
lazy from separatrix_service.allocator import keep_freed_memory
lazy from separatrix_service.errors import BusyError, ConflictError, DiskFullError

COMMANDS = {
    "serve": "Run the HTTP service.",
    "train": "Train a new version on files of any size.",
    "predict": "Score files of any size.",
    "evaluate": "Validate a version on labelled files, perhaps against another.",
    "models": "List the models, or one model's versions.",
    "report": "Write a version's statistical study.",
    "copy": "Copy a store, even while it is in use: back it up, restore it or move it.",
    "check": "Verify every checksum in a store, and rebuild lost state files.",
}
FAILED, INVALID, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # Collecting at exit would take a seventh of a short command's time.
    parser = argparse.ArgumentParser(prog="separatrix", description="Discriminant analysis.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command")
    try:
        for name, about in COMMANDS.items():
            command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
            if name in arguments[:1]:  # Only the command in use is imported.
                module = import_module(f"{__name__}.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        return _run(parser, parser.parse_args(arguments))
    except KeyboardInterrupt:
        print("Interrupted; nothing was left half written.", file=sys.stderr)
        return INTERRUPTED


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.version:
        print(separatrix.__version__)
        return 0
    if args.command is None:
        parser.error("name a command: " + ", ".join(COMMANDS))
    if args.command != "serve":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        keep_freed_memory()
    try:
        args.run(args)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (separatrix.SeparatrixError, OSError) as error:
        print(f"separatrix: {error}", file=sys.stderr)
        not_the_input = isinstance(error, OSError | BusyError | ConflictError | DiskFullError)
        return FAILED if not_the_input else INVALID
    return 0
