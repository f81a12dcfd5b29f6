"""`separatrix serve`: run the service under uvicorn."""

import argparse
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError
lazy import uvicorn
lazy from starlette.types import ASGIApp
lazy from threadpoolctl import threadpool_limits
lazy from uvicorn.supervisors import Multiprocess

from separatrix import SeparatrixError
from separatrix_service.allocator import keep_freed_memory
from separatrix_service.errors import ConflictError, DiskFullError
from separatrix_service.jobs.process import BLAS_THREAD_VARIABLES
from separatrix_service.limits import MIB
from separatrix_service.logs import configure_logging
from separatrix_service.settings import Settings
from separatrix_service.store import Store
lazy from separatrix_service.http.app import create_app
lazy from separatrix_service.http.protocol import Connection

_SECRETS = ("api_key", "predict_key")  # Other users of a machine can read a command line.
_KEEP_ALIVE_SECONDS = 75  # Longer than the 60 of common proxies, so that they hang up first.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each option is also a variable, such as SEPARATRIX_PORT. "
        "Keys come from SEPARATRIX_API_KEY and SEPARATRIX_PREDICT_KEY, or from files."
    )
    # Or `--api-key SECRET` would be taken for `--api-key-file SECRET`.
    parser.allow_abbrev = False
    names = sorted(Settings.model_fields, key=lambda name: name.startswith("max_"))
    for name in (name for name in names if name not in _SECRETS):
        field = Settings.model_fields[name]
        flag = "--" + name.replace("_", "-")
        if field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=field.description)
        else:
            default = "" if field.default in (None, (), "") else f" Default: {field.default}."
            metavar = name.rpartition("_")[2].upper()
            parser.add_argument(flag, metavar=metavar, help=f"{field.description}{default}")


def run(args: argparse.Namespace) -> None:
    """Serve until a signal says to stop. Unusable settings raise a `SeparatrixError`."""
    settings = _settings(args)
    configure_logging(settings.log_level)
    store = Store(settings.store)
    with suppress(ConflictError, DiskFullError), store.scratch():
        pass  # That swept up after any crash. A read-only or full store can still be served.
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    configure = partial(
        uvicorn.Config,
        factory=True,
        workers=settings.workers,
        http=cast(Any, partial(Connection, settings)),
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.unready_seconds,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,  # Parsing a large body holds the GIL for seconds.
    )
    with _listen(settings) as listener, suppress(KeyboardInterrupt):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        print(f"Separatrix is listening on {url} (try {url}/docs)", flush=True)
        if settings.workers == 1:
            # uvicorn raises the signal again once it has drained, and that is a clean exit.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            uvicorn.Server(configure(partial(_application, settings))).run([listener])
        else:
            with tempfile.TemporaryDirectory(prefix="separatrix-metrics-") as folder:
                worker = partial(_application, settings, Path(folder))
                _supervise(configure(worker), listener)


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    class Supervisor(Multiprocess):
        def terminate_all(self) -> None:
            listener.close()  # Or it would take connections that no worker is left to answer.
            super().terminate_all()

    Supervisor(config, [listener]).run()


def _settings(args: argparse.Namespace) -> Settings:
    given = {name: getattr(args, name, None) for name in Settings.model_fields}
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        message = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise SeparatrixError("invalid_setting", message) from None


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SeparatrixError(
            "cannot_listen", f"{error.strerror}. Choose another --host or --port."
        ) from None


def _application(settings: Settings, shared_folder: Path | None = None) -> ASGIApp:
    if shared_folder:  # This is one of several workers, in a new process.
        configure_logging(settings.log_level)
        threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    keep_freed_memory(8 * MIB)  # Copying a body as it grows would hold up the loop.
    sys.setswitchinterval(1e-4)  # The loop waits this long for a busy thread, at each system call.
    app = create_app(settings, shared_folder)
    threadpool_limits(1)  # Idle BLAS threads spin, on the cores that other requests need.
    return app


def _stop_with_supervisor() -> None:
    """Or after a `kill -9` the workers would hold the port for ever."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGKILL)
